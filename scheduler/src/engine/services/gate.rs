//! Taking a singleton's gate, and knowing for how long it is safely held.

use std::time::Duration;

use tokio::time::sleep;

use crate::engine::core::{Core, RETRY, Trouble};
use crate::engine::lease::Lease;
use crate::error::Result;
use crate::model::RecordId;
use crate::rules::service;
use crate::store::Lock;

/// A held gate.
pub(super) struct Tenure {
    pub fencing_token: i64,
    /// The node's uptime before which no peer can have declared it dead.
    secure_until: Duration,
}

impl Tenure {
    /// How long ago it stopped being secure, if it has. A check-in that is only noticed after
    /// that does not help: the node may have been declared dead in between, and have rejoined.
    pub fn lapsed_for(&mut self, lease: &Lease) -> Option<Duration> {
        let renewed = secure_until(lease);
        let lapsed = lease.uptime().checked_sub(self.secure_until);
        if lapsed.is_none() {
            self.secure_until = renewed;
        }
        lapsed
    }
}

fn secure_until(lease: &Lease) -> Duration {
    lease.uptime().saturating_add(lease.secure_for())
}

/// Waits until this node holds the gate. `elsewhere` is called whenever it turns out not to.
pub(super) async fn acquire(core: &Core, name: &str, elsewhere: impl Fn()) -> Tenure {
    let (lease, mut trouble) = (&core.host.lease, Trouble::default());
    loop {
        let cluster_change = core.repository().cluster_change();
        let secure_until = secure_until(lease);
        if lease.secure_for().is_zero() {
            sleep(RETRY).await;
            continue;
        }
        let wants = !core.host.stopping.is_cancelled();
        match trouble.note("taking a service", settle(core, name, wants).await) {
            Some(Some(fencing_token)) if lease.uptime() < secure_until => {
                return Tenure { fencing_token, secure_until };
            }
            Some(None) => {
                elsewhere();
                cluster_change.await;
            }
            _ => sleep(RETRY).await,
        }
    }
}

/// Lets a peer have the gate, if this node holds it.
pub(super) async fn release(core: &Core, name: &str) {
    // If this fails, the next try to acquire it puts things right, or the node's leaving does.
    let _ = tokio::time::timeout(Duration::from_secs(1), settle(core, name, false)).await;
}

async fn settle(core: &Core, name: &str, wants: bool) -> Result<Option<i64>> {
    let id = &RecordId::service(name);
    let attempt = |_| async move {
        let mut txn = core.repository().write().await?;
        txn.load(vec![id.clone()], Lock::Wait).await?;
        if txn.records.fault(id).is_some() {
            return Err(txn.records.missing(crate::Noun::Service, name, id));
        }
        // After the lock, so that whoever holds the gate has joined in this cluster state.
        txn.refresh_cluster().await?;
        let token = service::settle(&mut txn.records, id, core.host.id, wants);
        txn.commit().await.map(|_| token)
    };
    core.repository().retry(attempt).await
}
