use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use campanile::store::{
    Access, Changes, Flags, Found, Lock, Page, PageQuery, Place, QueueRange, Record, RecordId,
    Scan, StoreError, StoreResult, Transaction, async_trait,
};
use jiff::Timestamp;
use tokio::sync::OwnedMutexGuard;
use tokio::time::timeout;

use crate::environment::Environment;
use crate::namespace::Namespace;
use crate::records::Records;

/// How long a transaction waits for its turn to write before it reports a conflict.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct RamTransaction {
    environment: Environment,
    namespace: Arc<Namespace>,
    access: Access,
    turn: Option<OwnedMutexGuard<()>>,
}

impl RamTransaction {
    pub(crate) fn new(environment: Environment, namespace: Arc<Namespace>, access: Access) -> Self {
        Self { environment, namespace, access, turn: None }
    }

    /// Becomes the namespace's one writer, until this transaction ends.
    async fn take_turn(&mut self) -> StoreResult<()> {
        if self.access == Access::Read {
            return Err(StoreError::Refused("a reading transaction cannot lock or commit".into()));
        }
        if self.turn.is_none() {
            let turn = timeout(LOCK_TIMEOUT, self.namespace.writer.clone().lock_owned()).await;
            self.turn = Some(turn.map_err(|_| StoreError::Conflict)?);
        }
        Ok(())
    }

    /// tokio queues the next writer behind this task, where no other thread may take it. So this task
    /// goes to the queue that they may take from, which `yield_now` would not do. Without this,
    /// `bench/run burst` in memory is a fifth slower.
    async fn pass_turn(&mut self) {
        self.turn = None;
        let mut is_taken = self.namespace.writer.try_lock().is_err();
        poll_fn(|cx| match std::mem::take(&mut is_taken) {
            true => {
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            false => Poll::Ready(()),
        })
        .await;
    }

    fn write(&self, changes: &Changes) -> StoreResult<()> {
        let mut contents = self.namespace.contents.write();
        let checked = contents.records.check(changes)?;
        contents.history.check(changes)?;
        let inserts_pending = changes.insert.iter().any(|it| it.flags.contains(Flags::PENDING));
        self.environment.count_pending(checked.pending_growth, inserts_pending)?;
        contents.records.apply(checked);
        contents.history.apply(changes);
        Ok(())
    }

    async fn read<T>(
        &mut self,
        lock: Lock,
        read: impl FnOnce(&Records) -> Vec<T>,
    ) -> StoreResult<Found<T>> {
        if lock != Lock::None {
            self.take_turn().await?;
        }
        let items = read(&self.namespace.contents.read().records);
        Ok(Found { now: self.environment.now()?, items })
    }
}

#[async_trait]
impl Transaction for RamTransaction {
    async fn get(&mut self, ids: &[RecordId], lock: Lock) -> StoreResult<Found<Record>> {
        debug_assert!(ascending(ids), "ids must be sorted and free of repeats");
        self.read(lock, |records| records.get(ids)).await
    }

    async fn scan(&mut self, scan: &Scan, limit: usize) -> StoreResult<Found<Record>> {
        self.read(Lock::None, |records| records.scan(scan, limit)).await
    }

    async fn count(&mut self, scan: &Scan) -> StoreResult<Vec<(Flags, u64)>> {
        Ok(self.namespace.contents.read().records.count(scan))
    }

    async fn queue(&mut self, range: &QueueRange, lock: Lock) -> StoreResult<Found<Record>> {
        self.read(lock, |records| records.queue(range)).await
    }

    async fn queue_len(&mut self, range: &QueueRange) -> StoreResult<u64> {
        Ok(self.namespace.contents.read().records.queue_len(range))
    }

    async fn heads(&mut self) -> StoreResult<Found<Place>> {
        self.read(Lock::None, Records::heads).await
    }

    async fn pages(&mut self, query: &PageQuery) -> StoreResult<Vec<Page>> {
        Ok(self.namespace.contents.read().history.pages(query))
    }

    async fn history_sizes(&mut self, now: Timestamp) -> StoreResult<Vec<(i64, u64)>> {
        Ok(self.namespace.contents.read().history.released_sizes(now))
    }

    async fn commit(mut self: Box<Self>, changes: &Changes) -> StoreResult<()> {
        debug_assert!(is_well_formed(changes), "changes must be sorted and name no id twice");
        self.take_turn().await?;
        self.write(changes)?;
        self.namespace.attendance.announce(&changes.wake);
        self.pass_turn().await;
        Ok(())
    }
}

/// Other stores deadlock on disorder, so tests on this one should show it too.
fn is_well_formed(changes: &Changes) -> bool {
    let inserted = changes.insert.iter().map(|record| &record.id);
    let updated = changes.update.iter().map(|update| &update.record.id);
    let deleted = changes.delete.iter().map(|(id, _)| id);
    let mut written: Vec<_> =
        inserted.clone().chain(updated.clone()).chain(deleted.clone()).collect();
    written.sort();
    ascending(changes.expect.iter().map(|(id, _)| id))
        && inserted.is_sorted()
        && updated.is_sorted()
        && deleted.is_sorted()
        && ascending(written)
}

fn ascending<'a>(ids: impl IntoIterator<Item = &'a RecordId>) -> bool {
    ids.into_iter().is_sorted_by(|earlier, later| earlier < later)
}
