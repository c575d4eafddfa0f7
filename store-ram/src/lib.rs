//! The in-memory store for campanile: for tests, and for schedules that may end with their process.

mod attendance;
mod environment;
mod history;
mod namespace;
mod presence;
mod records;
mod transaction;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use campanile::schedule::IntoInstant;
use campanile::store::{Access, JobStore, Presence, StoreResult, Transaction, async_trait};
use campanile::testing::{Clock, TestKit};
use campanile::{Builder, Scheduler};
use jiff::Timestamp;
use parking_lot::Mutex;
use uuid::Uuid;

use environment::Environment;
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
    namespaces: Arc<Mutex<BTreeMap<String, Arc<Namespace>>>>,
    environment: Environment,
}

impl RamStore {
    /// An empty store on the system's clock, with room for a million enqueued jobs.
    pub fn new() -> Self {
        let (pending, clock) = (Arc::default(), Arc::new(Timestamp::now));
        Self {
            namespaces: Arc::default(),
            environment: Environment { clock, capacity: 1_000_000, pending },
        }
    }

    /// Sets how many enqueued jobs that have not ended it holds, over all namespaces.
    ///
    /// Enqueueing more fails with [`StoreError::Full`](campanile::store::StoreError::Full); nothing else is ever refused. Clones made
    /// before this call keep their own limit.
    #[must_use]
    pub fn with_capacity(self, capacity: usize) -> Self {
        Self { environment: Environment { capacity, ..self.environment }, ..self }
    }

    /// Sets the clock that decides what is due. Clones made before this call keep their own.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { environment: Environment { clock: Arc::new(clock), ..self.environment }, ..self }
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
        let mut namespaces = self.namespaces.lock();
        match namespaces.get(name) {
            Some(namespace) => namespace.clone(),
            None => namespaces.entry(name.into()).or_default().clone(),
        }
    }
}

impl Default for RamStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for RamStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("RamStore")
            .field("capacity", &self.environment.capacity)
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl JobStore for RamStore {
    async fn begin(&self, namespace: &str, access: Access) -> StoreResult<Box<dyn Transaction>> {
        Ok(Box::new(RamTransaction::new(
            self.environment.clone(),
            self.namespace(namespace),
            access,
        )))
    }

    async fn attend(&self, namespace: &str, node: Uuid) -> StoreResult<Box<dyn Presence>> {
        Ok(Box::new(RamPresence::new(self.environment.clone(), self.namespace(namespace), node)))
    }

    async fn attends(&self, namespace: &str, node: Uuid) -> StoreResult<Option<bool>> {
        Ok(Some(self.namespace(namespace).attendance.includes(node)))
    }

    fn can_enlist(&self) -> bool {
        false
    }
}
