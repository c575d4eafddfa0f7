//! The in-memory store for campanile: for tests, and for schedules that may end with their process.

mod history;
mod namespace;
mod presence;
mod records;
mod transaction;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use campanile::schedule::IntoInstant;
use campanile::store::{
    Access, JobStore, Presence, StoreError, StoreResult, Transaction, async_trait,
};
use campanile::testing::{Clock, TestKit};
use campanile::{Builder, Scheduler};
use jiff::Timestamp;
use parking_lot::Mutex;
use uuid::Uuid;

use namespace::Namespace;
use presence::RamPresence;
use transaction::RamTransaction;

/// A store in this process's memory. Clones share their contents, so several nodes can use one.
///
/// Given the same calls and the same clock it gives the same answers, in the same order.
///
/// ```
/// use campanile_store_ram::RamStore;
///
/// let store = RamStore::new().with_capacity(10_000);
/// ```
#[derive(Clone)]
pub struct RamStore {
    shared: Arc<Shared>,
    capacity: usize,
    clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

#[derive(Default)]
struct Shared {
    namespaces: Mutex<BTreeMap<String, Arc<Namespace>>>,
    pending: AtomicUsize,
}

impl RamStore {
    /// An empty store on the system's clock, with room for a million enqueued jobs.
    pub fn new() -> Self {
        Self { shared: Arc::default(), capacity: 1_000_000, clock: Arc::new(Timestamp::now) }
    }

    /// Sets how many enqueued jobs that have not ended it holds, over all namespaces.
    ///
    /// Enqueueing more fails with [`StoreError::Full`]; nothing else is ever refused. Clones made
    /// before this call keep their own limit.
    #[must_use]
    pub fn with_capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// Sets the clock that decides what is due. Clones made before this call keep their own.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// A node for a test, on an empty store whose clock shows `now` until the test moves it.
    /// `set_up` adds the handlers and triggers; let it be the function that the program uses.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use campanile::{Context, Job, JobResult, Trigger};
    /// # use campanile_store_ram::RamStore;
    /// # #[derive(serde::Serialize, serde::Deserialize)]
    /// # struct Backup;
    /// # impl Job for Backup { const KIND: &str = "backup"; }
    /// # async fn backup(_: Backup, _: Context) -> JobResult { Ok(()) }
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> campanile::Result<()> {
    /// let kit = RamStore::test_kit("2027-03-01T00:00:00Z", (), |node| {
    ///     node.handle(backup).declare(Trigger::cron("nightly", "0 2 * * *", Backup))
    /// })
    /// .await?;
    /// kit.advance(Duration::from_hours(31 * 24)).await;
    /// assert_eq!(kit.runs().len(), 31);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn test_kit<S: Send + Sync + 'static>(
        now: impl IntoInstant,
        state: S,
        set_up: impl FnOnce(Builder<S>) -> Builder<S>,
    ) -> campanile::Result<TestKit> {
        let clock = Clock::at(now)?;
        let shown = clock.clone();
        let store = Self::new().with_clock(move || shown.now());
        TestKit::start(set_up(Scheduler::builder(store, state)), clock).await
    }

    fn namespace(&self, name: &str) -> Arc<Namespace> {
        let mut namespaces = self.shared.namespaces.lock();
        match namespaces.get(name) {
            Some(namespace) => namespace.clone(),
            None => namespaces.entry(name.into()).or_default().clone(),
        }
    }

    fn now(&self) -> StoreResult<Timestamp> {
        Timestamp::from_microsecond((self.clock)().as_microsecond())
            .map_err(|error| StoreError::Refused(format!("the clock is out of range: {error}")))
    }

    /// Notes a change in the number of pending records, unless it is `limited` and they do not fit.
    fn count_pending(&self, growth: isize, limited: bool) -> StoreResult<()> {
        let counted =
            self.shared.pending.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |old| {
                Some(old.saturating_add_signed(growth))
                    .filter(|new| !limited || *new <= self.capacity.max(old))
            });
        counted.map(drop).map_err(|_| StoreError::Full { capacity: self.capacity })
    }
}

impl Default for RamStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for RamStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RamStore").field("capacity", &self.capacity).finish_non_exhaustive()
    }
}

#[async_trait]
impl JobStore for RamStore {
    async fn begin(&self, namespace: &str, access: Access) -> StoreResult<Box<dyn Transaction>> {
        Ok(Box::new(RamTransaction::new(self.clone(), self.namespace(namespace), access)))
    }

    async fn attend(&self, namespace: &str, node: Uuid) -> StoreResult<Box<dyn Presence>> {
        Ok(Box::new(RamPresence::new(self.clone(), self.namespace(namespace), node)))
    }

    async fn attends(&self, namespace: &str, node: Uuid) -> StoreResult<Option<bool>> {
        Ok(Some(self.namespace(namespace).attendance.includes(node)))
    }

    fn can_enlist(&self) -> bool {
        false
    }
}
