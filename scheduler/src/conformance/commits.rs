//! A commit writes all of its changes or none.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use super::Fixture;
use super::fixture::{persist, race, won};
use super::samples::*;
use crate::store::{Changes, Lock, PageQuery, Record, Scan, Space, StoreError, Version};

/// Stores something for each kind of change to work on, and returns one change of each kind.
async fn one_of_each(store: &Fixture) -> Changes {
    let [deleted, expected, updated, _] = store
        .insert([
            queued("deleted", "r", 1),
            record("expected"),
            queued("updated", "r", 2),
            record("z"),
        ])
        .await;
    store.commit(&adding(&[page(1, 0), page(2, 0)])).await;
    Changes {
        expect: vec![(id("absent"), None), (expected.id, Some(expected.version))],
        insert: vec![queued("inserted", "r", 3)],
        update: vec![update(&updated, &next(&updated))],
        delete: vec![(deleted.id, deleted.version)],
        remove_from_inbox: Vec::new(),
        remove_pages: vec![page(1, 0).id],
        add_pages: vec![page(3, 0)],
        wake: vec![place("r", 3)],
        impatient: false,
    }
}

/// Each way to `spoil` a good commit must make it conflict and leave no trace, with or without
/// locks. The record `z` is at version 1, and `zz` does not exist.
async fn assert_conflicts(store: Fixture, spoilers: &[fn(&mut Changes)]) {
    let good = one_of_each(&store).await;
    let everything = Scan::of(Space::JOB);
    let records = store.scan(&everything, 100).await;
    for spoil in spoilers {
        let mut spoiled = good.clone();
        spoil(&mut spoiled);
        assert_eq!(store.try_commit(&spoiled).await, Err(StoreError::Conflict));
        assert_eq!(store.holder(&records).await.commit(&spoiled).await, Err(StoreError::Conflict));
        assert_same(&store.scan(&everything, 100).await, &records);
        assert_eq!(keys(&store.queue(&whole("r")).await), ["deleted", "updated"]);
        assert_eq!(store.pages(&PageQuery::newest(10)).await, [page(2, 0), page(1, 0)]);
        assert_eq!(store.reader().await.history_len(latest()).await, Ok(2));
    }
    store.commit(&good).await;
}

pub async fn every_kind_of_change_goes_in_one_commit(store: Fixture) {
    store.commit(&one_of_each(&store).await).await;
    let expected = [
        record("expected"),
        queued("inserted", "r", 3),
        next(&queued("updated", "r", 2)),
        record("z"),
    ];
    assert_same(&store.peer().scan(&Scan::of(Space::JOB), 100).await, &expected);
    assert_eq!(store.peer().pages(&PageQuery::newest(10)).await, [page(3, 0), page(2, 0)]);
}

pub async fn an_empty_commit_succeeds(store: Fixture) {
    assert_eq!(store.try_commit(&Changes::default()).await, Ok(()));
}

pub async fn an_unmet_expectation_conflicts(store: Fixture) {
    let spoilers: [fn(&mut Changes); 3] = [
        |changes| changes.expect.push((id("z"), Some(Version(2)))),
        |changes| changes.expect.push((id("z"), None)),
        |changes| changes.expect.push((id("zz"), Some(Version(0)))),
    ];
    assert_conflicts(store, &spoilers).await;
}

pub async fn expectations_are_checked_when_nothing_is_written(store: Fixture) {
    store.insert([record("a")]).await;
    let expecting = |version| Changes { expect: vec![(id("a"), version)], ..Changes::default() };
    assert_eq!(store.try_commit(&expecting(Some(Version(1)))).await, Ok(()));
    assert_eq!(store.try_commit(&expecting(None)).await, Err(StoreError::Conflict));
}

pub async fn inserting_a_taken_key_conflicts(store: Fixture) {
    let spoilers: [fn(&mut Changes); 2] = [
        |changes| changes.insert.push(record("z")),
        |changes| changes.insert.push(next(&record("z"))),
    ];
    assert_conflicts(store, &spoilers).await;
}

pub async fn updating_another_version_or_nothing_conflicts(store: Fixture) {
    let spoilers: [fn(&mut Changes); 2] = [
        |changes| changes.update.push(update(&next(&record("z")), &record("z"))),
        |changes| changes.update.push(update(&record("zz"), &next(&record("zz")))),
    ];
    assert_conflicts(store, &spoilers).await;
}

pub async fn deleting_another_version_or_nothing_conflicts(store: Fixture) {
    let spoilers: [fn(&mut Changes); 2] = [
        |changes| changes.delete.push((id("z"), Version(2))),
        |changes| changes.delete.push((id("zz"), Version(1))),
    ];
    assert_conflicts(store, &spoilers).await;
}

pub async fn removing_a_missing_page_conflicts(store: Fixture) {
    assert_conflicts(store, &[|changes| changes.remove_pages.push(page(2, 1).id)]).await;
}

pub async fn adding_a_page_under_a_taken_id_conflicts(store: Fixture) {
    assert_conflicts(store, &[|changes| changes.add_pages.push(page(2, 0))]).await;
}

pub async fn one_of_racing_commits_wins(store: Fixture) {
    for round in 0..5 {
        let (records, pages) = ([record(&round.to_string())], [page(round, 0)]);
        store.commit(&adding(&pages)).await;
        let updated = records.each_ref().map(next);
        let steps =
            [inserting(&records), updating(&records, next), deleting(&updated), removing(&pages)];
        for changes in steps {
            let outcomes = race(&store, |rival| {
                let changes = changes.clone();
                async move { won(rival.try_commit(&changes).await) }
            });
            assert_eq!(outcomes.await.iter().flatten().count(), 1, "winners of {changes:?}");
        }
    }
}

pub async fn a_read_never_sees_half_a_commit(store: Fixture) {
    let mut pair = store.insert([record("a"), record_in(Space::SETTINGS, "b")]).await;
    let (asked, peer) = (ids(&pair), store.peer());
    let writing = tokio::spawn(async move {
        for _ in 0..50 {
            let respecify = |old: &Record| {
                let spec = format!("spec {}", old.version.0);
                Record { body: body(spec.as_bytes(), &noise(16)), ..next(old) }
            };
            peer.commit(&updating(&pair, respecify)).await;
            pair = pair.each_ref().map(respecify);
        }
    });
    while !writing.is_finished() {
        let found = store.get(&asked).await;
        assert_eq!(found[0].version, found[1].version);
        for record in found.iter().filter(|record| record.version != Version(1)) {
            assert_eq!(record.body.spec(), format!("spec {}", record.version.0 - 1).as_bytes());
        }
        tokio::task::yield_now().await;
    }
    writing.await.unwrap();
}

pub async fn a_transaction_dropped_at_any_point_writes_all_or_nothing(store: Fixture) {
    for polls in 1..=100 {
        let old = store.insert([record(&format!("a{polls}"))]).await;
        let new = [record(&format!("b{polls}"))];
        let changes = Changes { insert: new.to_vec(), ..updating(&old, next) };
        let attempt = async { store.holder(&old).await.commit(&changes).await.unwrap() };
        let finished = poll_at_most(polls, attempt).await;

        let (locked, both) = (ids(&old), ids(&[old[0].clone(), new[0].clone()]));
        persist(|| store.lock(&locked, Lock::Wait)).await;
        let found = store.peer().get(&both).await;
        if finished || found.len() == 2 {
            assert_same(&found, &[next(&old[0]), new[0].clone()]);
        } else {
            assert_same(&found, &old);
        }
        // A connection that was left inside a transaction would lose this write.
        store.assert_holds(&store.insert([record(&format!("c{polls}"))]).await).await;
        if finished {
            break;
        }
    }
}

/// Drops `future` after so many polls, and tells whether it had finished.
async fn poll_at_most(mut polls: usize, future: impl Future<Output = ()>) -> bool {
    let mut future = pin!(future);
    poll_fn(|context| {
        polls -= 1;
        match future.as_mut().poll(context) {
            Poll::Pending if polls > 0 => Poll::Pending,
            poll => Poll::Ready(poll.is_ready()),
        }
    })
    .await
}
