//! What all the transactions of one node or client have in common.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use tokio::time::Instant;

use super::clock::StoreClock;
use super::optimism::Optimism;
use crate::model::Moment;
use crate::rules::ClusterState;
use crate::store::JobStore;

pub(crate) struct Shared {
    pub store: Arc<dyn JobStore>,
    pub namespace: Arc<str>,
    pub clock: StoreClock,
    cluster: Mutex<Arc<ClusterState>>,
    /// A `watch` would wake its waiters in a random order, which no seed could replay.
    cluster_changed: Notify,
    pub(super) optimism: Mutex<Optimism>,
    rng: Mutex<fastrand::Rng>,
    serial: AtomicU64,
    /// The place in line of the last job with a key that was enqueued here.
    last_in_line: Mutex<Moment>,
}

impl Shared {
    pub fn new(store: Arc<dyn JobStore>, namespace: &str, seed: Option<u64>) -> Self {
        let seed = seed.unwrap_or_else(|| uuid::Uuid::new_v4().as_u64_pair().1);
        Self {
            store,
            namespace: namespace.into(),
            clock: StoreClock::new(),
            cluster: Mutex::default(),
            cluster_changed: Notify::new(),
            serial: fastrand::Rng::with_seed(!seed).u64(..1 << 59).into(),
            last_in_line: Mutex::default(),
            optimism: Mutex::default(),
            rng: Mutex::new(fastrand::Rng::with_seed(seed)),
        }
    }

    pub fn rng(&self) -> fastrand::Rng {
        self.rng.lock().fork()
    }

    /// Whether a transaction that may do without locks would.
    pub fn is_optimistic(&self) -> bool {
        self.store.prefers_optimistic() && self.optimism.lock().holds(Instant::now())
    }

    /// The first of `count` numbers that tell apart, in order, the jobs enqueued at one instant.
    pub fn serials(&self, count: usize) -> u64 {
        self.serial.fetch_add(count as u64, Relaxed)
    }

    /// How many microseconds after `now` a job has to stand in line, to follow all enqueued here before.
    pub fn sequence(&self, now: Moment) -> u32 {
        let last = &mut *self.last_in_line.lock();
        // More than a minute ahead, it is the clock that has been set back.
        let ahead = Some((*last + Moment::TICK).since(now))
            .filter(|it| it.as_secs() < 60)
            .unwrap_or_default();
        *last = now + ahead;
        ahead.as_micros() as u32
    }

    /// The cluster state as last read. A commit fails if it has changed since.
    pub fn cluster(&self) -> Arc<ClusterState> {
        self.cluster.lock().clone()
    }

    /// Ready once the cluster state has changed, counting from this call.
    pub fn cluster_change(&self) -> Notified<'_> {
        self.cluster_changed.notified()
    }

    /// Shares a cluster state that was read to replace `known`, unless a newer one has been meanwhile.
    pub(super) fn share_cluster(&self, cluster: &Arc<ClusterState>, known: &Arc<ClusterState>) {
        let mut shared = self.cluster.lock();
        if Arc::ptr_eq(&shared, known) || shared.settings.epoch < cluster.settings.epoch {
            *shared = cluster.clone();
            self.cluster_changed.notify_waiters();
        }
    }
}
