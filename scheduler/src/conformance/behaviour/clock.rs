//! A store whose clock can be set.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::watch;
use uuid::Uuid;

use crate::store::{
    Access, Changes, Flags, Found, InboxRow, JobStore, Lock, Page, PageQuery, Place, Presence,
    Queue, QueueRange, Record, RecordId, Scan, StoreResult, Transaction, Wake, async_trait,
};

/// What all handles on one store share.
pub(super) struct SharedClock {
    /// What it shows when it is first read.
    origin: Timestamp,
    offset: Mutex<Option<SignedDuration>>,
    /// Tells nodes to look at the queues.
    pub(super) alarm: watch::Sender<()>,
    commits_begun: AtomicU64,
    commits_ended: AtomicU64,
}

impl SharedClock {
    pub(super) fn new(origin: Timestamp) -> Arc<Self> {
        let (offset, alarm, commits_begun, commits_ended) = Default::default();
        Arc::new(Self { origin, offset, alarm, commits_begun, commits_ended })
    }

    pub(super) fn step(&self, by: SignedDuration) {
        *self.offset.lock().as_mut().expect("it has been read") += by;
    }

    /// How many commits there have been, unless one is under way.
    pub(super) fn commits(&self) -> Option<u64> {
        let ended = self.commits_ended.load(SeqCst);
        (self.commits_begun.load(SeqCst) == ended).then_some(ended)
    }

    fn shift<T>(&self, Found { now, items }: Found<T>) -> Found<T> {
        let offset = *self.offset.lock().get_or_insert_with(|| self.origin.duration_since(now));
        Found { now: now + offset, items }
    }
}

/// A store, a presence or a transaction that reads the time off a [`Clock`].
pub(super) struct Shifted<T>(pub(super) T, pub(super) Arc<SharedClock>);

#[async_trait]
impl JobStore for Shifted<Arc<dyn JobStore>> {
    async fn begin(&self, namespace: &str, access: Access) -> StoreResult<Box<dyn Transaction>> {
        Ok(Box::new(Shifted(self.0.begin(namespace, access).await?, self.1.clone())))
    }

    async fn attend(&self, namespace: &str, node: Uuid) -> StoreResult<Box<dyn Presence>> {
        let alarm = tokio::sync::Mutex::new(self.1.alarm.subscribe());
        let presence = self.0.attend(namespace, node).await?;
        Ok(Box::new(Shifted(Attending { presence, alarm }, self.1.clone())))
    }

    fn has_inbox(&self) -> bool {
        self.0.has_inbox()
    }

    fn prefers_optimistic(&self) -> bool {
        self.0.prefers_optimistic()
    }
}

struct Attending {
    presence: Box<dyn Presence>,
    alarm: tokio::sync::Mutex<watch::Receiver<()>>,
}

#[async_trait]
impl Presence for Shifted<Attending> {
    async fn begin(&self) -> StoreResult<Box<dyn Transaction>> {
        Ok(Box::new(Shifted(self.0.presence.begin().await?, self.1.clone())))
    }

    fn is_exact(&self) -> bool {
        self.0.presence.is_exact()
    }

    async fn attends(&self, node: Uuid) -> StoreResult<bool> {
        self.0.presence.attends(node).await
    }

    async fn woken(&self) -> Wake {
        let mut alarm = self.0.alarm.lock().await;
        tokio::select! {
            wake = self.0.presence.woken() => wake,
            _ = alarm.changed() => Wake::Look,
        }
    }
}

#[async_trait]
impl Transaction for Shifted<Box<dyn Transaction>> {
    async fn get(&mut self, ids: &[RecordId], lock: Lock) -> StoreResult<Found<Record>> {
        Ok(self.1.shift(self.0.get(ids, lock).await?))
    }

    async fn scan(&mut self, scan: &Scan, limit: usize) -> StoreResult<Found<Record>> {
        Ok(self.1.shift(self.0.scan(scan, limit).await?))
    }

    async fn count(&mut self, scan: &Scan) -> StoreResult<Vec<(Flags, u64)>> {
        self.0.count(scan).await
    }

    async fn queue(&mut self, range: &QueueRange, lock: Lock) -> StoreResult<Found<Record>> {
        Ok(self.1.shift(self.0.queue(range, lock).await?))
    }

    async fn fronts(&mut self, queues: &[Queue], limit: usize) -> StoreResult<Vec<Record>> {
        self.0.fronts(queues, limit).await
    }

    async fn queue_len(&mut self, range: &QueueRange) -> StoreResult<u64> {
        self.0.queue_len(range).await
    }

    async fn heads(&mut self) -> StoreResult<Found<Place>> {
        Ok(self.1.shift(self.0.heads().await?))
    }

    async fn pages(&mut self, query: &PageQuery) -> StoreResult<Vec<Page>> {
        self.0.pages(query).await
    }

    async fn history_sizes(&mut self, now: Timestamp) -> StoreResult<Vec<(i64, u64)>> {
        self.0.history_sizes(now).await
    }

    async fn inbox(&mut self, limit: usize, lock: Lock) -> StoreResult<Vec<InboxRow>> {
        self.0.inbox(limit, lock).await
    }

    async fn commit(self: Box<Self>, changes: &Changes) -> StoreResult<()> {
        self.1.commits_begun.fetch_add(1, SeqCst);
        let _counted = Committing(self.1);
        self.0.commit(changes).await
    }
}

/// Counts a commit as ended, also if its future is dropped.
struct Committing(Arc<SharedClock>);

impl Drop for Committing {
    fn drop(&mut self) {
        self.0.commits_ended.fetch_add(1, SeqCst);
    }
}
