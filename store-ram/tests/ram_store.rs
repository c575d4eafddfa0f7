//! What the in-memory store does beyond the conformance suite.

use std::sync::Arc;

use campanile::store::{
    Access, Body, Changes, Flags, JobStore, Lock, Place, Queue, Record, RecordId, Space,
    StoreError, StoreResult, Update, Version, Wake,
};
use campanile_store_ram::RamStore;
use jiff::Timestamp;
use uuid::Uuid;

fn record(key: &str, flags: Flags) -> Record {
    let (id, body) = (RecordId::new(Space::ENQUEUED, key), Body::decode(Space::ENQUEUED, b"", b""));
    Record { id, version: Version(1), place: None, flags, body }
}

fn inserting(keys: &[&str], flags: Flags) -> Changes {
    Changes { insert: keys.iter().map(|key| record(key, flags)).collect(), ..Changes::default() }
}

fn flagging(key: &str, flags: Flags) -> Changes {
    let update = Update { from: Version(1), record: record(key, flags), respecified: false };
    Changes { update: vec![update], ..Changes::default() }
}

async fn commit(store: &RamStore, namespace: &str, changes: Changes) -> StoreResult<()> {
    store.begin(namespace, Access::Write).await?.commit(&changes).await
}

#[tokio::test]
async fn capacity_refuses_whole_commits_over_all_namespaces_until_jobs_end() {
    let store = RamStore::new().with_capacity(2);
    let enqueue = async |keys| commit(&store, "two", inserting(keys, Flags::PENDING)).await;
    commit(&store, "one", inserting(&["a"], Flags::PENDING)).await.unwrap();
    assert_eq!(enqueue(&["b", "c"]).await, Err(StoreError::Full { capacity: 2 }));
    assert_eq!(enqueue(&["b"]).await, Ok(()));
    assert_eq!(enqueue(&["b"]).await, Err(StoreError::Conflict));

    commit(&store, "one", flagging("a", Flags::FINISHED)).await.unwrap();
    assert_eq!(enqueue(&["c"]).await, Ok(()));
    let delete = vec![(RecordId::new(Space::ENQUEUED, "b"), Version(1))];
    let swap = Changes { delete, ..inserting(&["d"], Flags::PENDING) };
    assert_eq!(commit(&store, "two", swap).await, Ok(()));
}

#[tokio::test]
async fn capacity_refuses_only_inserts_of_pending_records() {
    let store = RamStore::new().with_capacity(0);
    assert_eq!(commit(&store, "n", inserting(&["a"], Flags::JOB)).await, Ok(()));
    assert_eq!(commit(&store, "n", flagging("a", Flags::PENDING)).await, Ok(()));
    assert_eq!(commit(&store, "n", inserting(&["b"], Flags::JOB)).await, Ok(()));
}

#[tokio::test]
async fn a_given_clock_is_read_in_whole_microseconds() {
    let store = RamStore::new().with_clock(|| Timestamp::constant(5, 1_999));
    let found = store.begin("n", Access::Read).await.unwrap().heads().await.unwrap();
    assert_eq!(found.now, Timestamp::constant(5, 1_000));
}

#[tokio::test(start_paused = true)]
async fn a_lock_held_too_long_is_a_conflict() {
    let store = RamStore::new();
    let mut holder = store.begin("n", Access::Write).await.unwrap();
    holder.get(&[], Lock::Wait).await.unwrap();
    assert_eq!(commit(&store, "n", Changes::default()).await, Err(StoreError::Conflict));
    assert_eq!(commit(&store, "other", Changes::default()).await, Ok(()));
}

#[tokio::test]
async fn a_node_hears_places_until_it_falls_far_behind() {
    let store = RamStore::new();
    let presence = store.attend("n", Uuid::nil()).await.unwrap();
    let wake = vec![Place { queue: Queue(Arc::from("r")), at: Timestamp::UNIX_EPOCH }];
    let waking = Changes { wake: wake.clone(), ..Changes::default() };
    commit(&store, "n", waking.clone()).await.unwrap();
    assert_eq!(presence.woken().await, Wake::At(wake));
    for _ in 0..2_000 {
        commit(&store, "n", waking.clone()).await.unwrap();
    }
    assert_eq!(presence.woken().await, Wake::Look);
}
