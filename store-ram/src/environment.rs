use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use campanile::store::{StoreError, StoreResult};
use jiff::Timestamp;

/// What a store's namespaces have in common: its clock, and its room for enqueued jobs.
#[derive(Clone)]
pub(crate) struct Environment {
    pub(crate) clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    pub(crate) capacity: usize,
    pub(crate) pending: Arc<AtomicUsize>,
}

impl Environment {
    pub(crate) fn now(&self) -> StoreResult<Timestamp> {
        Timestamp::from_microsecond((self.clock)().as_microsecond())
            .map_err(|error| StoreError::Refused(format!("the clock is out of range: {error}")))
    }

    /// Notes a change in the number of pending records, unless it is `limited` and they do not fit.
    pub(crate) fn count_pending(&self, growth: isize, limited: bool) -> StoreResult<()> {
        let counted = self.pending.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |old| {
            Some(old.saturating_add_signed(growth))
                .filter(|new| !limited || *new <= self.capacity.max(old))
        });
        counted.map(drop).map_err(|_| StoreError::Full { capacity: self.capacity })
    }
}
