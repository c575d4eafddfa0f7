//! Telling the peers that this node is going, so that they need not wait out its lease.

use std::time::Duration;

use tokio::time::sleep;

use crate::engine::node::host::Host;
use crate::engine::running::runs::Runs;
use crate::error::{Error, Result};
use crate::model::{Gone, NodeMode, RecordId, Space};
use crate::repository::Txn;
use crate::rules::membership;
use crate::store::{Lock, Scan};

/// How long, past the last moment for runs, the store is given to take their results.
pub(crate) const LAST_WORDS: Duration = Duration::from_secs(2);

pub(crate) async fn announce_draining(host: &Host) -> Result<()> {
    let attempt = |_| async {
        let mut txn = lock_own(host).await?;
        membership::set_mode(&mut txn.records, host.id, NodeMode::Draining);
        txn.commit().await.map(drop)
    };
    host.repository.retry(attempt).await
}

/// Marks the node as gone. The store has until a moment after `spare` has ended.
pub(crate) async fn leave_within(
    host: &Host,
    runs: &Runs,
    spare: impl Future<Output = ()>,
) -> Result<()> {
    let attempt = |_| async {
        let mut txn = lock_own(host).await?;
        // In each try anew, since a failover between two may bring back a claim.
        let prefix = RecordId::prefix_under(&host.id.to_string());
        let claims = txn.scan(&Scan { prefix, ..Scan::of(Space::CLAIM) }, 1).await?;
        let settled = claims.is_empty() && runs.snapshot().claiming.is_empty();
        let gone = Gone { settled, ..Gone::new(txn.records.now, true) };
        membership::leave(&mut txn.records, host.id, gone);
        txn.commit().await.map(drop)
    };
    let too_late = async {
        spare.await;
        sleep(LAST_WORDS).await;
    };
    tokio::select! {
        biased;
        left = host.repository.retry(attempt) => left,
        () = too_late => Err(Error::Stopped("the store did not answer the node's goodbye".into())),
    }
}

async fn lock_own(host: &Host) -> Result<Txn<'static>> {
    let mut txn = host.repository.write().await?;
    txn.refresh_cluster().await?;
    txn.load(vec![RecordId::node(host.id)], Lock::Wait).await?;
    Ok(txn)
}
