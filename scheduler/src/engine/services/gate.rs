//! Taking a singleton's gate, and knowing for how long it is safely held.

use std::time::Duration;

use tokio::time::sleep;

use crate::engine::node::host::Host;
use crate::engine::node::lease::Lease;
use crate::engine::node::trouble::{RETRY, Trouble};
use crate::error::Result;
use crate::model::RecordId;
use crate::rules::service;
use crate::store::Lock;

/// A held gate.
pub(crate) struct Tenure {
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
pub(crate) async fn acquire(host: &Host, name: &str, elsewhere: impl Fn()) -> Tenure {
    let (lease, mut trouble) = (&host.lease, Trouble::default());
    loop {
        let cluster_change = host.repository.cluster_change();
        let secure_until = secure_until(lease);
        if lease.secure_for().is_zero() {
            sleep(RETRY).await;
            continue;
        }
        let wants = !host.stopping.is_cancelled();
        match trouble.note("taking a service", settle(host, name, wants).await) {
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

/// Returns once the store no longer shows this tenure, which happens if it forgets a commit.
/// Taking a gate changes the cluster state, and so does forgetting that.
pub(crate) async fn lost(host: &Host, name: &str, fencing_token: i64) {
    let id = RecordId::service(name);
    loop {
        let cluster_change = host.repository.cluster_change();
        let is_held = async {
            let mut txn = host.repository.read().await?;
            txn.refresh_cluster().await?;
            txn.load(vec![id.clone()], Lock::None).await?;
            Result::<_>::Ok(service::is_held(&txn.records, &id, host.id, fencing_token))
        };
        match is_held.await {
            Ok(true) => cluster_change.await,
            Ok(false) => {
                return tracing::warn!(service = name, "this node no longer holds a service");
            }
            Err(_) => sleep(RETRY).await,
        }
    }
}

/// Lets a peer have the gate, if this node holds it.
pub(crate) async fn release(host: &Host, name: &str) {
    // If this fails, the next try to acquire it puts things right, or the node's leaving does.
    let _ = tokio::time::timeout(Duration::from_secs(1), settle(host, name, false)).await;
}

async fn settle(host: &Host, name: &str, wants: bool) -> Result<Option<i64>> {
    let id = &RecordId::service(name);
    let attempt = |_| async move {
        let mut txn = host.repository.write().await?;
        txn.load(vec![id.clone()], Lock::Wait).await?;
        if txn.records.fault(id).is_some() {
            return Err(txn.records.missing(crate::Noun::Service, name, id));
        }
        // After the lock, so that whoever holds the gate has joined in this cluster state.
        txn.refresh_cluster().await?;
        let token = service::settle(&mut txn.records, id, host.id, wants);
        txn.commit().await.map(|_| token)
    };
    host.repository.retry(attempt).await
}
