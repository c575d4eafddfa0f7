//! Queues and their heads.

use jiff::Timestamp;

use super::Fixture;
use super::fixture::by_id;
use super::samples::*;
use crate::store::{Place, QueueRange, Record, Space};

pub async fn a_queue_is_read_earliest_first_whatever_the_space(store: Fixture) {
    let enqueued = Record { place: Some(place("r", 2)), ..record_in(Space::ENQUEUED, "a") };
    let records = store.insert([queued("c", "r", 1), enqueued, queued("b", "r", 3)]).await;
    store.insert([record("unqueued"), queued("elsewhere", "r2", 0)]).await;
    assert_same(&store.queue(&whole("r")).await, &records);
    assert_same(&store.queue(&whole("unknown")).await, &[]);
}

pub async fn bounds_are_inclusive_to_the_microsecond(store: Fixture) {
    let records = store.insert([0, 1, 2, 3].map(|n| queued(&n.to_string(), "r", n))).await;
    for (from, until, expected) in
        [(1, 2, 1..3), (2, 2, 2..3), (-5, 0, 0..1), (4, 9, 0..0), (2, 1, 0..0)]
    {
        let range = QueueRange { from: at(from), until: at(until), ..whole("r") };
        assert_same(&store.queue(&range).await, &records[expected]);
    }
}

pub async fn a_limit_keeps_the_earliest(store: Fixture) {
    let records =
        store.insert([queued("c", "r", 1), queued("b", "r", 2), queued("a", "r", 3)]).await;
    for limit in [0, 1, 2, 3, 4, usize::MAX] {
        let found = store.queue(&QueueRange { limit, ..whole("r") }).await;
        assert_same(&found, &records[..limit.min(3)]);
    }
}

pub async fn records_may_share_an_instant(store: Fixture) {
    let records = store.insert(["a", "b", "c"].map(|key| queued(key, "r", 1))).await;
    assert_same(&by_id(store.queue(&whole("r")).await), &records);
    assert_eq!(store.queue(&QueueRange { limit: 2, ..whole("r") }).await.len(), 2);
    assert_eq!(store.heads().await, [place("r", 1)]);
}

pub async fn any_instant_is_a_place(store: Fixture) {
    let before_1970 = Timestamp::from_microsecond(-1).unwrap();
    let instants = [earliest(), before_1970, Timestamp::UNIX_EPOCH, at(999_999), latest()];
    let placed = |at: Timestamp| Record {
        place: Some(Place { at, ..place("r", 0) }),
        ..record(&at.to_string())
    };
    let records = store.insert(instants.map(placed)).await;
    assert_same(&store.queue(&whole("r")).await, &records);
    let unbounded = QueueRange { from: Timestamp::MIN, until: Timestamp::MAX, ..whole("r") };
    assert_same(&store.queue(&unbounded).await, &records);
    assert_eq!(store.heads().await[0].at, earliest());
}

pub async fn an_update_moves_keeps_or_clears_a_place(store: Fixture) {
    let mut stored = store.insert([record("a")]).await;
    let places = [("r1", 5), ("r1", 9), ("r1", 9), ("r1", 2), ("r2", 2), ("w", 2)];
    for place in places.map(|(queue, at)| Some(place(queue, at))).into_iter().chain([None]) {
        let moved = [Record { place: place.clone(), ..next(&stored[0]) }];
        store.commit(&updating(&stored, |_| moved[0].clone())).await;
        for queue in ["r1", "r2", "w"] {
            let stands_here = place.as_ref().is_some_and(|place| &*place.queue.0 == queue);
            assert_same(&store.queue(&whole(queue)).await, if stands_here { &moved } else { &[] });
        }
        assert_eq!(store.heads().await, Vec::from_iter(place.filter(|it| it.queue.is_ready())));
        stored = moved;
    }
}

pub async fn queue_names_are_exact(store: Fixture) {
    let records: Vec<_> = AWKWARD_NAMES.iter().map(|name| queued(name, name, 1)).collect();
    let records = by_id(store.insert(records).await);
    for record in records.chunks(1) {
        assert_same(&store.queue(&whole(&record[0].id.key)).await, record);
    }
    let places = records.into_iter().filter_map(|record| record.place);
    assert_eq!(store.heads().await, Vec::from_iter(places.filter(|it| it.queue.is_ready())));
}

pub async fn heads_are_the_earliest_places_of_ready_queues(store: Fixture) {
    assert_eq!(store.heads().await, []);
    let first =
        store.insert([queued("a", "r", 7), queued("b", "r1", 2), queued("c", "r🔔", 4)]).await;
    store.insert([queued("d", "r", 8), queued("e", "r1", 3), record("f")]).await;
    store
        .insert(["q", "s", "R", "wr", ""].map(|queue| queued(&format!("in {queue}"), queue, 0)))
        .await;
    assert_eq!(store.heads().await, [place("r", 7), place("r1", 2), place("r🔔", 4)]);
    store.commit(&deleting(&first)).await;
    assert_eq!(store.heads().await, [place("r", 8), place("r1", 3)]);
}

pub async fn heads_cover_thousands_of_queues(store: Fixture) {
    let places: Vec<_> = (0..2_000).map(|n| place(&format!("r{n:04}"), n % 7)).collect();
    let standing = |place: &Place| Record { place: Some(place.clone()), ..record(&place.queue.0) };
    store.insert(places.iter().map(standing).collect::<Vec<_>>()).await;
    assert!(store.heads().await == places);
}
