use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::identity::Identity;
use super::inbox_watch::InboxWatch;
use super::lease::{ClockReading, Lease};
use super::spool::Spools;
use super::vitals::Vitals;
use crate::client::Client;
use crate::error::Result;
use crate::model::{Moment, Node, Queue, RecordId, Route};
use crate::repository::{Repository, Txn};
use crate::rules::{ClusterState, membership, route};
use crate::store::Lock;

/// This node, as its loops, runs and services see it.
pub(crate) struct Host {
    pub id: Uuid,
    pub name: Arc<str>,
    pub repository: Repository,
    /// One for all who call from this node, so that they can share commits.
    pub client: Client,
    pub lease: Lease,
    pub identity: Identity,
    /// The node claims no more.
    pub stopping: CancellationToken,
    /// A test kit keeps it from claiming.
    pub held: AtomicBool,
    /// A run has progress or output to store.
    pub reported: Notify,
    pub inbox: InboxWatch,
    pub spools: Spools,
    pub vitals: Vitals,
}

impl Host {
    /// This node's record, unless it must not claim: because it has been declared dead, may be
    /// soon, or is on record with other declarations than those that its handlers go by.
    pub fn as_claimant<'a>(&self, cluster: &'a ClusterState) -> Option<&'a Node> {
        let stored = cluster.node(self.id).filter(|_| !self.lease.secure_for().is_zero());
        stored.filter(|stored| self.identity.is_declared_by(stored))
    }

    /// Whether it may claim runs: not before its start-up work is done, nor once it is stopping.
    pub fn is_open(&self) -> bool {
        !self.stopping.is_cancelled()
            && !self.held.load(Relaxed)
            && self.vitals.starting.lock().is_none()
    }

    /// Whether this node will itself look at a queue, so that no other need be woken for it.
    pub fn serves(&self, queue: &Queue, cluster: &ClusterState) -> bool {
        let route = Route::of(queue).zip(cluster.node(self.id));
        self.is_open() && route.is_some_and(|(route, me)| route::serves(me, &route, cluster))
    }

    /// Locks this node's record in order to rewrite it, and reads the store's clock.
    pub async fn lock_own_record(&self, txn: &mut Txn<'_>) -> Result<ClockReading> {
        let (id, sent) = (RecordId::node(self.id), self.lease.uptime());
        txn.load(vec![id.clone()], Lock::Wait).await?;
        if membership::was_declared_dead(&txn.records, &id, self.lease.age()) {
            self.lease.end_term();
        }
        Ok(ClockReading { sent, received: self.lease.uptime(), at: txn.records.now })
    }

    /// A record of this node as of a check-in at `now`.
    pub fn stamped(&self, node: Node, now: Moment) -> Node {
        let skew_ms =
            (Timestamp::now().as_microsecond() - self.repository.clock.now().micros()) / 1000;
        let moved_triggers = self.vitals.moved_triggers.lock().clone();
        Node { gone: None, checked_in: now, misread: None, skew_ms, moved_triggers, ..node }
    }
}
