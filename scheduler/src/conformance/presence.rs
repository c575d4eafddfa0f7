//! A node's own line to the store.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio::task::JoinSet;
use tokio::time::timeout;
use uuid::Uuid;

use super::Fixture;
use super::fixture::linger;
use super::samples::*;
use crate::store::{Access, Changes, Lock, Place, Presence, Record, StoreError, StoreResult, Wake};

/// Locks and updates the record `a`, as a check-in does.
async fn check_in(presence: &dyn Presence) -> StoreResult<()> {
    let mut transaction = presence.begin().await?;
    let found = transaction.get(&[id("a")], Lock::Wait).await?.items;
    transaction.commit(&updating(&found, next)).await
}

pub async fn its_transactions_work_in_its_namespace_after_any_ending(store: Fixture) {
    let stored = store.insert([record("a")]).await;
    let presence = store.attend(Uuid::new_v4()).await;
    let conflicting = presence.begin().await.unwrap().commit(&inserting(&stored)).await;
    assert_eq!(conflicting, Err(StoreError::Conflict));
    presence.begin().await.unwrap().get(&ids(&stored), Lock::Wait).await.unwrap();
    check_in(&*presence).await.unwrap();
    store.assert_holds(&stored.each_ref().map(next)).await;
}

pub async fn open_transactions_do_not_starve_it(store: Fixture) {
    let stored = store.insert([record("a")]).await;
    let presence = store.attend(Uuid::new_v4()).await;
    let mut crowd = JoinSet::new();
    for _ in 0..40 {
        let store = store.clone();
        crowd.spawn(async move {
            let mut idler = store.begin(Access::Read).await?;
            idler.get(&[id("a")], Lock::None).await?;
            std::future::pending::<StoreResult<()>>().await
        });
    }
    linger().await;
    check_in(&*presence).await.unwrap();
    crowd.shutdown().await;
    store.assert_holds(&stored.each_ref().map(next)).await;
}

pub async fn liveness_is_exact_or_needs_no_other_runtime(store: Fixture) {
    let node = Uuid::new_v4();
    let presence = store.attend(node).await;
    if presence.is_exact() {
        attendance_is_the_truth(store, node, presence).await;
    } else {
        checks_in_while_the_runtime_is_blocked(store, presence).await;
    }
}

pub async fn one_who_is_no_node_sees_attendance_where_it_is_exact(store: Fixture) {
    let (node, onlooker) = (Uuid::new_v4(), store.peer());
    let presence = store.attend(node).await;
    let (here, gone) = (presence.is_exact().then_some(true), presence.is_exact().then_some(false));
    // Twice, as asking must not disturb the answer.
    for _ in 0..2 {
        assert_eq!(onlooker.attends(node).await, here);
        assert_eq!(onlooker.attends(Uuid::new_v4()).await, gone);
        assert_eq!(onlooker.within(Uuid::new_v4().simple().to_string()).attends(node).await, gone);
    }
    drop(presence);
    while onlooker.attends(node).await != gone {
        linger().await;
    }
}

async fn attendance_is_the_truth(store: Fixture, node: Uuid, presence: Box<dyn Presence>) {
    let watchers = [store.attend(Uuid::new_v4()).await, store.peer().attend(Uuid::new_v4()).await];
    assert_eq!(presence.attends(node).await, Ok(true));
    // Twice, as asking must not disturb the answer.
    for watcher in watchers.iter().chain(&watchers) {
        assert_eq!(watcher.attends(node).await, Ok(true));
        assert_eq!(watcher.attends(Uuid::new_v4()).await, Ok(false));
    }
    drop(presence);
    for watcher in watchers {
        // A process that is being spawned holds its parent's file locks for a moment.
        while watcher.attends(node).await.unwrap() {
            linger().await;
        }
    }
}

async fn checks_in_while_the_runtime_is_blocked(store: Fixture, presence: Box<dyn Presence>) {
    let stored = store.insert([record("a")]).await;
    let workers = Handle::current().metrics().num_workers();
    let barrier = Arc::new(Barrier::new(workers + 1));
    for _ in 0..workers {
        let barrier = barrier.clone();
        tokio::spawn(async move { (barrier.wait(), barrier.wait()) });
    }
    barrier.wait();
    let checking_in = std::thread::spawn(move || {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async move { timeout(super::DEADLINE / 2, check_in(&*presence)).await })
    });
    let outcome = checking_in.join();
    barrier.wait();
    assert_eq!(outcome.unwrap(), Ok(Ok(())));
    store.assert_holds(&stored.each_ref().map(next)).await;
}

/// Puts a new record at each place, and says so.
fn waking(places: &[Place]) -> Changes {
    let placed = |place: &Place| Record { place: Some(place.clone()), ..record(&place.queue.0) };
    Changes { wake: places.to_vec(), ..inserting(&Vec::from_iter(places.iter().map(placed))) }
}

/// Takes the wakes that are already due, so that a later one has a later cause.
async fn settle(presence: &dyn Presence) {
    for _ in 0..5 {
        if timeout(Duration::from_millis(100), presence.woken()).await.is_err() {
            break;
        }
    }
}

/// Waits until the node knows to look at all of `places`. It must hear of no others.
async fn hear(presence: &dyn Presence, places: &[Place]) {
    let mut unheard = places.to_vec();
    while !unheard.is_empty() {
        let wake = timeout(super::DEADLINE / 4, presence.woken()).await;
        let Wake::At(heard) = wake.expect("a wake should come") else { return };
        assert!(heard.iter().all(|place| places.contains(place)), "heard of {heard:?}");
        unheard.retain(|place| !heard.contains(place));
    }
}

pub async fn a_wake_reaches_every_waiting_node(store: Fixture) {
    let places = [place("r\x1f'\",: 🔔", 123_457), place("r", -1)];
    let mut nodes = JoinSet::new();
    for rival in [store.clone(), store.peer(), store.peer()] {
        let (presence, places) = (rival.attend(Uuid::new_v4()).await, places.clone());
        settle(&*presence).await;
        nodes.spawn(async move { hear(&*presence, &places).await });
    }
    linger().await;
    store.commit(&waking(&places)).await;
    nodes.join_all().await;
}

pub async fn wakes_between_two_calls_are_not_lost(store: Fixture) {
    let presence = store.attend(Uuid::new_v4()).await;
    settle(&*presence).await;
    let places = [place("r1", 1), place("r2", 2), place("r3", 3)];
    store.commit(&waking(&places[..1])).await;
    store.peer().commit(&waking(&places[1..2])).await;
    presence.begin().await.unwrap().commit(&waking(&places[2..])).await.unwrap();
    linger().await;
    hear(&*presence, &places).await;
}

pub async fn a_commit_that_writes_nothing_still_wakes(store: Fixture) {
    let presence = store.attend(Uuid::new_v4()).await;
    settle(&*presence).await;
    let places = [place("r", 1)];
    store.peer().commit(&Changes { wake: places.to_vec(), ..Changes::default() }).await;
    hear(&*presence, &places).await;
}

pub async fn a_wake_may_name_thousands_of_places(store: Fixture) {
    let presence = store.attend(Uuid::new_v4()).await;
    settle(&*presence).await;
    let places: Vec<_> = (0..2_000).map(|n| place(&format!("r{n:0100}"), n)).collect();
    store.peer().commit(&waking(&places)).await;
    hear(&*presence, &places).await;
}

pub async fn a_wake_names_no_place_of_another_namespace(store: Fixture) {
    let presence = store.attend(Uuid::new_v4()).await;
    settle(&*presence).await;
    store.within(format!("{}2", store.namespace)).commit(&waking(&[place("r", 1)])).await;
    store.commit(&waking(&[place("r", 2)])).await;
    hear(&*presence, &[place("r", 2)]).await;
}
