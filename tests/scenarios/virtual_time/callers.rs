//! Calls that arrive together, and share a commit.

use std::collections::BTreeSet;

use campanile::conformance::behaviour::{HOUR, MINUTE, Quick};
use campanile::store::{Access, Flags, JobStore, Scan, Space, StoreError};
use campanile::{Client, Enqueue, Enqueued, Error, Result};
use futures_util::future::join_all;
use futures_util::poll;

use super::*;

const WRITE: Duration = Duration::from_millis(10);

/// A client whose writes take [`WRITE`].
async fn slow_client(stage: &Stage) -> (Client, Meddler) {
    slow_client_on(stage.store(), stage.client().namespace()).await
}

async fn slow_client_on(store: Arc<dyn JobStore>, namespace: &str) -> (Client, Meddler) {
    let line = Meddler::new(store).delaying(WRITE, WRITE);
    let client = Client::in_namespace(line.clone(), namespace).unwrap().seeded(1);
    client.now().await.unwrap();
    (client, line)
}

async fn together(client: &Client, calls: usize) -> Vec<Result<Enqueued>> {
    join_all((0..calls).map(|_| client.try_enqueue(Quick))).await
}

/// Asserts that these calls succeeded, and that their jobs are all that is stored.
async fn assert_stored(stage: &Stage, results: Vec<Result<Enqueued>>) {
    let mut keys = Vec::from_iter(results.into_iter().map(|it| it.unwrap().key.to_string()));
    keys.sort();
    assert_eq!(stage.keys(Space::ENQUEUED, Flags::empty()).await, keys);
}

#[tokio::test(start_paused = true)]
async fn a_lone_call_waits_for_nobody_and_a_hundred_take_three_commits() {
    let stage = Stage::new().await;
    let (client, line) = slow_client(&stage).await;
    let began = Instant::now();
    let mut results = together(&client, 1).await;
    assert_eq!(began.elapsed(), WRITE);
    results.extend(together(&client, 100).await);
    assert_eq!(line.commits(), 1 + 3);
    assert_stored(&stage, results).await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_call_fails_alone() {
    let stage = Stage::new().await;
    let (client, _) = slow_client(&stage).await;
    let bad = client.enqueue(Enqueue::new(Quick).on_failure("nobody"));
    let (mut results, bad, after) =
        tokio::join!(biased; together(&client, 5), bad, together(&client, 5));
    assert!(bad.unwrap_err().to_string().contains("nobody"));
    results.extend(after);
    assert_stored(&stage, results).await;
}

#[tokio::test(start_paused = true)]
async fn a_store_that_has_room_for_some_of_a_group_takes_those() {
    let (client, _) = slow_client_on(Arc::new(RamStore::new().with_capacity(6)), "small").await;
    let results = together(&client, 10).await;
    let is_full = |it: &&Result<_>| matches!(it, Err(Error::Store(StoreError::Full { .. })));
    assert_eq!((results.iter().flatten().count(), results.iter().filter(is_full).count()), (6, 4));
}

#[tokio::test(start_paused = true)]
async fn calls_that_are_stuck_hold_up_no_later_ones() {
    let stage = Stage::new().await;
    let (client, line) = slow_client(&stage).await;
    line.delay_writes(HOUR, HOUR);
    let mut stuck = Box::pin(together(&client, 2));
    assert!(poll!(&mut stuck).is_pending());
    line.delay_writes(WRITE, WRITE);
    let began = Instant::now();
    let results = together(&client, 10).await;
    assert!(began.elapsed() < 2 * WRITE);
    assert_stored(&stage, results).await;
}

#[tokio::test(start_paused = true)]
async fn a_group_goes_on_without_calls_that_are_dropped_or_not_polled() {
    let stage = Stage::new().await;
    let (client, _) = slow_client(&stage).await;
    let mut ahead = Box::pin(together(&client, 2));
    let [mut dropped, mut dropped_late, mut unpolled] =
        [(); 3].map(|()| Box::pin(client.enqueue(Quick)));
    assert!(poll!(&mut ahead).is_pending());
    for call in [&mut dropped, &mut dropped_late, &mut unpolled] {
        assert!(poll!(call).is_pending());
    }
    drop(dropped);
    let drop_during_the_commit = async {
        sleep(WRITE / 2).await;
        drop(dropped_late);
    };
    let (mut results, ()) = tokio::join!(together(&client, 10), drop_during_the_commit);
    results.extend(ahead.await.into_iter().chain([unpolled.await]));

    let acknowledged =
        BTreeSet::from_iter(results.into_iter().map(|it| it.unwrap().key.to_string()));
    let stored = BTreeSet::from_iter(stage.keys(Space::ENQUEUED, Flags::empty()).await);
    assert!(stored.is_superset(&acknowledged));
    assert_eq!((acknowledged.len(), stored.len()), (13, 14));
}

#[tokio::test(start_paused = true)]
async fn a_shared_commit_in_doubt_stores_each_job_and_action_once() {
    for operator in [None, Some("ada")] {
        let stage = Stage::new().await;
        let (client, line) = slow_client(&stage).await;
        let client = operator.map_or(client.clone(), |name| client.as_operator(name));
        let lose_the_groups_answer = async {
            sleep(WRITE).await;
            assert_eq!(line.commits(), 2);
            line.cut_after_commit();
            sleep(SECOND).await;
            assert_eq!(line.commits(), 3);
            line.cut(false);
        };
        let (results, ()) = tokio::join!(biased; together(&client, 20), lose_the_groups_answer);
        assert_eq!(line.commits(), 3);
        assert_stored(&stage, results).await;
        let actions = stage.keys(Space::ACTION, Flags::empty()).await;
        assert_eq!(actions.len(), operator.map_or(0, |_| 20));
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_actions_is_trimmed_in_one_round() {
    let stage = Stage::new().await;
    let operator = stage.client().seeded(1).as_operator("ada");
    for _ in 0..23_000 {
        operator.enqueue(Enqueue::new(Quick).delay(HOUR)).await.unwrap();
    }
    sleep(6 * MINUTE).await;
    let _host = stage.plain_host().await;
    sleep(6 * MINUTE).await;
    let mut reader = stage.store().begin(operator.namespace(), Access::Read).await.unwrap();
    assert_eq!(reader.count(&Scan::of(Space::ACTION)).await.unwrap(), [(Flags::empty(), 10_000)]);
}
