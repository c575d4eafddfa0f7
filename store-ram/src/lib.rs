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

use campanile::store::{
    Access, JobStore, Presence, StoreError, StoreResult, Transaction, async_trait,
};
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
}
