//! The store as one process sees it: over a network that may be slow, cut or lossy.

use std::sync::Arc;
use std::time::Duration;

use campanile::Timestamp;
use campanile::store::{
    Access, Changes, Flags, Found, InboxRow, JobStore, Lock, Page, PageQuery, Place, Presence,
    QueueRange, Record, RecordId, Scan, Space, StoreError, StoreResult, Transaction, Wake,
    async_trait,
};
use tokio::time::sleep;
use uuid::Uuid;

use super::process::Millis;
use super::server::{Landing, Server, SessionId, at_once, written};
use super::world::{Host, World};
use super::{Sabotage, inbox};
use crate::history::FaultKind;

/// How long a call waits for an answer.
const DEADLINE: Millis = 10_000;
/// How long the server lets a call wait for a lock.
const LOCK_TIMEOUT: Millis = 3000;

pub(super) async fn wait(millis: Millis) {
    sleep(Duration::from_millis(millis)).await;
}

fn unavailable<T>(why: &str) -> StoreResult<T> {
    Err(StoreError::Unavailable(why.into()))
}

#[async_trait]
impl JobStore for Host {
    async fn begin(&self, _: &str, _: Access) -> StoreResult<Box<dyn Transaction>> {
        Ok(Box::new(Session { host: self.clone(), id: self.world().rng.u64(..), open: false }))
    }

    async fn attend(&self, _: &str, node: Uuid) -> StoreResult<Box<dyn Presence>> {
        self.travel().await?;
        self.world().hosts[self.index].node = Some(node);
        Ok(Box::new(Attendance(self.clone())))
    }

    fn has_inbox(&self) -> bool {
        true
    }

    fn prefers_optimistic(&self) -> bool {
        // Leaves the seeds with the quickest calls to play nodes that always lock.
        !self.workload.one_host && self.workload.latency > 1
    }
}

impl Host {
    /// Takes a call to the server, and returns the time of its arrival.
    async fn travel(&self) -> StoreResult<Millis> {
        let sent = self.pace.now();
        let latency = {
            let mut world = self.world();
            world.calls += 1;
            let slow = world.hosts[self.index].has(FaultKind::Slowness, sent);
            let own = world.rng.u64(1..=if slow { 1200 } else { self.workload.latency });
            let (round_trip, slow_until) = world.slow;
            if sent < slow_until { own.max(round_trip) } else { own }
        };
        wait(latency).await;
        let now = self.step().await;
        let (cut_until, refused) = {
            let world = &mut *self.world();
            let host = &mut world.hosts[self.index];
            if now < world.down_until {
                return unavailable("the store is down");
            } else if !host.has(FaultKind::Partition, now) {
                host.heard_from = now;
                return Ok(now);
            }
            (host.suffers[&FaultKind::Partition], host.refused)
        };
        if !refused {
            wait(DEADLINE.min(cut_until - now + 1000)).await;
        }
        unavailable("the store cannot be reached")
    }

    /// A point within a call, at which a fault that lies in wait may strike.
    async fn step(&self) -> Millis {
        self.pace.in_step().await;
        let struck = {
            let host = &mut self.world().hosts[self.index];
            let struck = host.fuse == Some(0);
            host.fuse = host.fuse.and_then(|steps| steps.checked_sub(1));
            host.struck |= struck;
            struck
        };
        if struck {
            self.pace.halt().await;
        }
        let now = self.pace.now();
        self.world().advance(now);
        now
    }
}

struct Session {
    host: Host,
    id: SessionId,
    /// Whether the server has held locks for it.
    open: bool,
}

impl Session {
    /// Makes a call, which the server tries until it no longer returns `None` for want of a lock.
    async fn call<T>(
        &mut self,
        locks: bool,
        mut serve: impl FnMut(&mut World, SessionId) -> Option<StoreResult<T>> + Send,
    ) -> StoreResult<T> {
        let arrived = self.host.travel().await?;
        let mut now = arrived;
        loop {
            {
                let world = &mut *self.host.world();
                if self.open && !world.server.touch(self.id, now) {
                    return unavailable("the server has ended the session");
                }
                self.open = self.open || locks && world.server.open(self.id, now);
                if let Some(answer) = (self.open || !locks).then(|| serve(world, self.id)).flatten()
                {
                    world.server.stop_waiting(self.id);
                    return answer;
                }
            }
            if now - arrived >= LOCK_TIMEOUT {
                self.host.trace(format_args!("gave up waiting for a lock"));
                return Err(StoreError::Conflict);
            }
            wait(2 + (now - arrived) / 2).await;
            now = self.host.step().await;
        }
    }

    async fn read<T>(
        &mut self,
        read: impl Fn(&mut dyn Transaction) -> StoreResult<T> + Send + Sync,
    ) -> StoreResult<T> {
        self.call(false, |world, _| Some(read(&mut *world.server.reader()))).await
    }

    /// Sends a commit whose fate the client is not to learn.
    async fn commit_in_doubt(&mut self, changes: &Changes, fault: FaultKind) -> StoreResult<()> {
        let now = self.host.pace.now();
        self.host.world().fault(fault, Some(self.host.index), now, now);
        match fault {
            FaultKind::LostReply => drop(self.commit_now(changes).await),
            FaultKind::LateCommit => {
                let now = self.host.travel().await?;
                let world = &mut *self.host.world();
                if !self.open || world.server.touch(self.id, now) {
                    let (at, changes) = (now + world.rng.u64(1..7000), changes.clone());
                    world.server.land(self.id, Landing { at, changes, verdict: Arc::default() });
                    self.open = false;
                }
            }
            _ => {}
        }
        let patience = self.host.world().rng.choice([1, 1, 300, DEADLINE]).unwrap_or_default();
        wait(patience).await;
        Err(StoreError::InDoubt("no answer".into()))
    }

    /// As in SQL, what it expects is checked some time before what it writes can be seen.
    async fn commit_now(&mut self, changes: &Changes) -> StoreResult<()> {
        let (host, verdict) = (self.host.clone(), Arc::default());
        let serve = |world: &mut World, id| {
            if !world.server.meets(changes) {
                return Some(Err(StoreError::Conflict));
            }
            let lock = if changes.impatient { Server::lock } else { Server::lock_or_queue };
            if !written(changes).all(|row| lock(&mut world.server, id, row)) {
                return changes.impatient.then_some(Err(StoreError::Conflict));
            }
            let now = host.pace.now();
            if world.rng.u8(..4) > 0 {
                world.server.close(id, now);
                let applied = world.server.apply(changes);
                return Some(
                    applied.map(|()| world.committed(now, Some(host.index), changes)).map(|()| 0),
                );
            }
            let flush = world.rng.u64(1..=2 * host.workload.latency);
            let changes = Changes { expect: Vec::new(), ..changes.clone() };
            world
                .server
                .land(id, Landing { at: now + flush, changes, verdict: Arc::clone(&verdict) });
            Some(Ok(flush))
        };
        let flush = self.call(true, serve).await?;
        self.open = false;
        if flush == 0 {
            host.step().await;
            return Ok(());
        }
        wait(flush).await;
        host.step().await;
        verdict.get().cloned().unwrap_or(Err(StoreError::InDoubt("the store went down".into())))
    }
}

#[async_trait]
impl Transaction for Session {
    async fn get(&mut self, ids: &[RecordId], lock: Lock) -> StoreResult<Found<Record>> {
        self.call(lock != Lock::None, |world, id| {
            let mut found = at_once(world.server.reader().get(ids, Lock::None)).ok()?;
            found.items.sort_by(|a, b| a.id.cmp(&b.id));
            let server = &mut world.server;
            match lock {
                Lock::None => {}
                Lock::Skip => found.items.retain(|it| server.lock(id, &it.id)),
                Lock::Wait => {
                    found.items.iter().all(|it| server.lock_or_queue(id, &it.id)).then_some(())?
                }
            }
            Some(Ok(found))
        })
        .await
    }

    async fn queue(&mut self, range: &QueueRange, lock: Lock) -> StoreResult<Found<Record>> {
        assert_ne!(lock, Lock::Wait, "the simulation has no such read of a queue");
        self.call(lock != Lock::None, |world, id| {
            let all = QueueRange { limit: usize::MAX, ..range.clone() };
            let Found { now, items } =
                at_once(world.server.reader().queue(&all, Lock::None)).ok()?;
            let free = |record: &Record| lock == Lock::None || world.server.lock(id, &record.id);
            Some(Ok(Found {
                now,
                items: items.into_iter().filter(free).take(range.limit).collect(),
            }))
        })
        .await
    }

    async fn scan(&mut self, scan: &Scan, limit: usize) -> StoreResult<Found<Record>> {
        let is_hidden = {
            let world = self.host.world();
            let own = |node: Uuid| scan.prefix.starts_with(&node.to_string());
            world.sabotage == Some(Sabotage::HideOwnClaims)
                && world.hosts[self.host.index].node.is_some_and(own)
        };
        let mut found = self.read(|store| at_once(store.scan(scan, limit))).await?;
        found.items.retain(|_| !is_hidden);
        Ok(found)
    }

    async fn count(&mut self, scan: &Scan) -> StoreResult<Vec<(Flags, u64)>> {
        self.read(|store| at_once(store.count(scan))).await
    }

    async fn queue_len(&mut self, range: &QueueRange) -> StoreResult<u64> {
        self.read(|store| at_once(store.queue_len(range))).await
    }

    async fn heads(&mut self) -> StoreResult<Found<Place>> {
        self.read(|store| at_once(store.heads())).await
    }

    async fn pages(&mut self, query: &PageQuery) -> StoreResult<Vec<Page>> {
        self.read(|store| at_once(store.pages(query))).await
    }

    async fn history_sizes(&mut self, now: Timestamp) -> StoreResult<Vec<(i64, u64)>> {
        self.read(|store| at_once(store.history_sizes(now))).await
    }

    async fn inbox(&mut self, limit: usize, lock: Lock) -> StoreResult<Vec<InboxRow>> {
        self.call(lock != Lock::None, |world, id| {
            let all = at_once(world.server.reader().scan(&Scan::of(inbox::space()), 1000)).ok()?;
            let free = |row: &&Record| lock == Lock::None || world.server.lock(id, &row.id);
            Some(Ok(all.items.iter().filter(free).take(limit).map(inbox::row).collect()))
        })
        .await
    }

    async fn commit(mut self: Box<Self>, changes: &Changes) -> StoreResult<()> {
        let changes = &*inbox::in_records(changes);
        let (fault, sabotage) = {
            let (now, world) = (self.host.pace.now(), &mut *self.host.world());
            let lossy = world.hosts[self.host.index].has(FaultKind::LostReply, now);
            let faults = [FaultKind::LostReply, FaultKind::LostCommit, FaultKind::LateCommit];
            let fault = (lossy && world.rng.u8(..3) == 0).then(|| faults[world.rng.usize(..3)]);
            (fault, world.sabotage.filter(|_| world.rng.bool()))
        };
        let inserts = |space| changes.insert.iter().any(|record| record.id.space == space);
        match (fault, sabotage) {
            (_, Some(Sabotage::ForgetClaims)) if inserts(Space::CLAIM) => Ok(()),
            (_, Some(Sabotage::ForgetHolders)) if inserts(Space::GATE) => {
                let mut changes = changes.clone();
                changes.insert.retain(|record| record.id.space != Space::GATE);
                self.commit_now(&changes).await
            }
            (Some(fault), _) => self.commit_in_doubt(changes, fault).await,
            (None, _) => self.commit_now(changes).await,
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.open {
            let (now, mut world) = (self.host.pace.now(), self.host.world());
            // Word of it may not get through, and the locks then last until the server gives up.
            if !world.hosts[self.host.index].has(FaultKind::Partition, now) {
                world.server.close(self.id, now);
            }
        }
    }
}

struct Attendance(Host);

#[async_trait]
impl Presence for Attendance {
    async fn begin(&self) -> StoreResult<Box<dyn Transaction>> {
        self.0.begin("", Access::Write).await
    }

    fn is_exact(&self) -> bool {
        self.0.workload.one_host || self.0.world().sabotage == Some(Sabotage::NeverFence)
    }

    async fn attends(&self, node: Uuid) -> StoreResult<bool> {
        let now = self.0.pace.in_step().await;
        let lease = 2 * self.0.workload.check_in;
        let is_heard = |at: Millis| self.0.workload.one_host || now < at + lease;
        Ok(self.0.world().hosts.iter().any(|h| h.node == Some(node) && is_heard(h.heard_from)))
    }

    async fn woken(&self) -> Wake {
        let filled = self.0.world().hosts[self.0.index].mailbox.filled.clone();
        loop {
            let (places, look_at) = {
                let mailbox = &mut self.0.world().hosts[self.0.index].mailbox;
                (std::mem::take(&mut mailbox.places), mailbox.look_at.take())
            };
            if let Some(at) = look_at {
                wait(at.saturating_sub(self.0.pace.now())).await;
                return Wake::Look;
            } else if !places.is_empty() {
                return Wake::At(places);
            }
            filled.notified().await;
        }
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        self.0.world().hosts[self.0.index].node = None;
    }
}
