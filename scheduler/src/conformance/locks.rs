//! Locks keep writers apart. A store may lock more than it is asked to, up to everything, so no
//! case needs two transactions to hold locks at once.

use super::Fixture;
use super::fixture::{by_id, linger, persist, race, won};
use super::samples::*;
use crate::store::{
    Access, Changes, Lock, PageQuery, QueueRange, Record, Scan, Space, StoreError, StoreResult,
    Transaction, Version,
};

#[derive(Clone, Copy)]
enum Read {
    Get,
    Queue,
}

impl Read {
    /// Reads the first `count` of [`pair`].
    async fn first(
        self,
        count: usize,
        from: &mut dyn Transaction,
        lock: Lock,
    ) -> StoreResult<Vec<Record>> {
        let found = match self {
            Self::Get => from.get(&ids(&pair()[..count]), lock).await?,
            Self::Queue => from.queue(&QueueRange { limit: count, ..whole("r") }, lock).await?,
        };
        Ok(by_id(found.items))
    }
}

fn pair() -> [Record; 2] {
    [queued("a", "r", 1), queued("b", "r", 2)]
}

/// In each way that there is, locks `a` and updates it while a peer reads `a` and `b` with `lock`.
/// Hands `check` what the peer read, and the two records after the update.
async fn contend(store: Fixture, lock: Lock, check: fn(&[Record], &[Record])) {
    let mut stored = store.insert(pair()).await;
    for (hold, held_with) in [
        (Read::Get, Lock::Wait),
        (Read::Get, Lock::Skip),
        (Read::Queue, Lock::Wait),
        (Read::Queue, Lock::Skip),
    ] {
        for read in [Read::Get, Read::Queue] {
            let mut holder = store.writer().await;
            assert_same(&hold.first(1, &mut *holder, held_with).await.unwrap(), &stored[..1]);
            let peer = store.peer();
            let contender = tokio::spawn(async move {
                persist(|| async {
                    let mut contender = peer.begin(Access::Write).await?;
                    let found = read.first(2, &mut *contender, lock).await?;
                    contender.commit(&Changes::default()).await.map(|()| found)
                })
                .await
            });
            linger().await;
            holder.commit(&updating(&stored[..1], next)).await.unwrap();
            stored[0] = next(&stored[0]);
            check(&contender.await.unwrap(), &stored);
        }
    }
}

pub async fn a_waiting_read_sees_what_the_holder_wrote(store: Fixture) {
    contend(store, Lock::Wait, assert_same).await;
}

pub async fn a_skipping_read_leaves_out_only_what_is_held(store: Fixture) {
    contend(store, Lock::Skip, |found, stored| {
        assert_same(found, if found.len() == 2 { stored } else { &stored[1..] });
    })
    .await;
}

pub async fn a_waiting_read_sees_a_new_spec_and_misses_what_was_deleted(store: Fixture) {
    let stored = store.insert(pair()).await;
    let holder = store.holder(&stored).await;
    let (peer, both) = (store.peer(), ids(&stored));
    let waiter = tokio::spawn(async move { persist(|| peer.lock(&both, Lock::Wait)).await });
    linger().await;
    let new = Record { body: body(b"another spec", &noise(16)), ..next(&stored[1]) };
    let changes = Changes { update: vec![update(&stored[1], &new)], ..deleting(&stored[..1]) };
    holder.commit(&changes).await.unwrap();
    assert_same(&waiter.await.unwrap(), &[new]);
}

pub async fn a_commit_cannot_overwrite_what_another_holds(store: Fixture) {
    for (key, deletes) in [("updated", false), ("deleted", true)] {
        let stored = store.insert([record(key)]).await;
        let holder = store.holder(&stored).await;
        let peer = store.peer();
        let overwrite = |old: &Record| Record { version: Version(9), ..old.clone() };
        let changes = if deletes { deleting(&stored) } else { updating(&stored, overwrite) };
        let intruder = tokio::spawn(async move { peer.try_commit(&changes).await });
        linger().await;
        holder.commit(&updating(&stored, next)).await.unwrap();
        assert_eq!(intruder.await.unwrap(), Err(StoreError::Conflict));
        store.assert_holds(&stored.each_ref().map(next)).await;
    }
}

pub async fn an_expectation_is_met_by_a_record_that_another_holds(store: Fixture) {
    let stored = store.insert([record("a")]).await;
    let holder = store.holder(&stored).await;
    let peer = store.peer();
    let changes =
        Changes { expect: vec![(id("a"), Some(Version(1)))], ..inserting(&[record("b")]) };
    let expecting = tokio::spawn(async move { peer.try_commit(&changes).await });
    linger().await;
    drop(holder);
    assert_eq!(expecting.await.unwrap(), Ok(()));
}

pub async fn dropping_a_transaction_releases_its_locks(store: Fixture) {
    let stored = store.insert(pair()).await;
    // More often than a pool has connections.
    for rival in store.rivals().iter().cycle().take(60) {
        drop(rival.holder(&stored).await);
    }
    store.commit(&updating(&stored, next)).await;
}

pub async fn a_waiter_that_gives_up_leaves_nothing_locked(store: Fixture) {
    let stored = store.insert(pair()).await;
    let holder = store.holder(&stored[1..]).await;
    let (peer, both) = (store.peer(), ids(&stored));
    let waiter = tokio::spawn(async move { peer.lock(&both, Lock::Wait).await });
    linger().await;
    waiter.abort();
    drop(holder);
    let changes = updating(&stored, next);
    persist(|| store.try_commit(&changes)).await;
    store.assert_holds(&stored.each_ref().map(next)).await;
}

pub async fn unlocked_reads_do_not_wait_for_a_holder(store: Fixture) {
    let stored = store.insert(pair()).await;
    let holder = store.holder(&stored).await;
    for (rival, access) in
        [(store.clone(), Access::Read), (store.peer(), Access::Read), (store.peer(), Access::Write)]
    {
        let mut reader = rival.begin(access).await.unwrap();
        for read in [Read::Get, Read::Queue] {
            assert_same(&read.first(2, &mut *reader, Lock::None).await.unwrap(), &stored);
        }
        assert_same(&reader.scan(&Scan::of(Space::JOB), 10).await.unwrap().items, &stored);
        assert_eq!(reader.count(&Scan::of(Space::JOB)).await.unwrap().len(), 1);
        assert_eq!(reader.queue_len(&whole("r")).await, Ok(2));
        assert_eq!(reader.heads().await.unwrap().items, [place("r", 1)]);
        assert_eq!(reader.pages(&PageQuery::newest(1)).await, Ok(vec![]));
        assert_eq!(reader.history_len(latest()).await, Ok(0));
    }
    holder.commit(&updating(&stored, next)).await.unwrap();
}

pub async fn unlocked_reads_block_nobody_and_see_each_new_commit(store: Fixture) {
    let mut stored = store.insert(pair()).await;
    for access in [Access::Read, Access::Write] {
        let mut reader = store.begin(access).await.unwrap();
        for read in [Read::Get, Read::Queue, Read::Get] {
            assert_same(&read.first(2, &mut *reader, Lock::None).await.unwrap(), &stored);
            assert_same(&reader.scan(&Scan::of(Space::JOB), 10).await.unwrap().items, &stored);
            store.peer().commit(&updating(&stored, next)).await;
            stored = stored.each_ref().map(next);
        }
    }
}

pub async fn locks_taken_in_opposite_orders_end_in_a_conflict_at_worst(store: Fixture) {
    store.insert(pair()).await;
    let cross = async |store: Fixture, first, second| {
        let mut writer = store.begin(Access::Write).await?;
        writer.get(&[id(first)], Lock::Wait).await?;
        linger().await;
        writer.get(&[id(second)], Lock::Wait).await
    };
    let (one, other) = tokio::join!(cross(store.clone(), "a", "b"), cross(store.peer(), "b", "a"));
    won(one);
    won(other);
    store.commit(&updating(&pair(), next)).await;
}

pub async fn no_update_is_lost(store: Fixture) {
    store.insert([record("a")]).await;
    race(&store, |rival| async move {
        for lock in [Lock::None, Lock::Wait].repeat(10) {
            persist(|| async {
                let mut writer = rival.begin(Access::Write).await?;
                let found = writer.get(&[id("a")], lock).await?.items;
                tokio::task::yield_now().await;
                writer.commit(&updating(&found, next)).await
            })
            .await;
        }
    })
    .await;
    assert_eq!(store.get(&[id("a")]).await[0].version, Version(1 + 4 * 20));
}

pub async fn racing_claimers_never_get_the_same_record(store: Fixture) {
    let due: Vec<_> = (0..500).map(|n| queued(&format!("{n:03}"), "r", n % 50)).collect();
    let due = store.insert(due).await;
    let claims = race(&store, |rival| async move {
        let mut claimed = Vec::new();
        loop {
            let (claim, found) = persist(|| async {
                let mut claim = rival.begin(Access::Write).await?;
                let found = claim.queue(&QueueRange { limit: 7, ..whole("r") }, Lock::Skip).await?;
                Ok((claim, found.items))
            })
            .await;
            if found.is_empty() {
                return claimed;
            }
            tokio::task::yield_now().await;
            claimed.extend(found.iter().cloned());
            let taken = updating(&found, |old| Record { place: None, ..next(old) });
            claim.commit(&taken).await.expect("commit what is locked");
        }
    });
    assert_same(&by_id(claims.await.concat()), &due);
}
