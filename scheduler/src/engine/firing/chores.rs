//! A node's part in housekeeping.

use super::agenda::{QueueHead, QueueOutcome};
use super::dispatcher::ClaimOutcome;
use crate::engine::node::host::Host;
use crate::engine::publisher::Publisher;
use crate::engine::running::runs::Runs;
use crate::error::Result;
use crate::model::{Chore, Entry, Moment, RecordId};
use crate::repository::Txn;
use crate::rules::chores::BATCH;
use crate::rules::route;
use crate::store::{Lock, QueueRange};

const CHORES_AT_ONCE: usize = 200;

/// Does a batch of the chores that are due in one queue.
pub(crate) async fn perform(
    host: &Host,
    runs: &Runs,
    publisher: &Publisher,
    head: &QueueHead,
) -> Result<ClaimOutcome> {
    let QueueHead { queue, route, .. } = head;
    let attempt = |_| async move {
        let mut txn = host.repository.write().await?;
        let cluster = txn.refresh_cluster().await?;
        let (from, until) = (Moment::MIN.into(), txn.records.now.into());
        // It may be for a node that has only now joined.
        if !cluster.node(host.id).is_some_and(|me| route::serves(me, route, &cluster)) {
            return Ok(QueueOutcome::Nothing);
        }
        let limit = CHORES_AT_ONCE;
        let due = txn.take(&QueueRange { queue: queue.clone(), from, until, limit }).await?;
        let mut moved = 0;
        for (id, _) in &due {
            pass_on_stops(host, runs, &mut txn, id).await?;
            moved += txn.perform(id).await?;
            if moved >= BATCH {
                break;
            }
        }
        publisher.committed(&txn.commit().await?);
        Ok(if due.is_empty() { QueueOutcome::Nothing } else { QueueOutcome::All })
    };
    let found = host.repository.retry(attempt).await?;
    Ok(ClaimOutcome { queues: vec![(queue.clone(), Moment::MIN, found)], ..Default::default() })
}

/// Passes on the stops that have been asked for among this node's runs of a job.
async fn pass_on_stops(host: &Host, runs: &Runs, txn: &mut Txn<'_>, id: &RecordId) -> Result<()> {
    let Some(Chore::NotifyNode { job: Some(job) }) = txn.records.get::<Chore>(id).cloned() else {
        return Ok(());
    };
    let record = txn.get(std::slice::from_ref(&job), Lock::None).await?.pop();
    let stored = record.as_ref().and_then(|record| record.body.get::<Entry>()?.job.as_ref());
    for run in stored.iter().flat_map(|job| &job.state.running).filter(|run| run.node == host.id) {
        run.stop.inspect(|&why| runs.stop(&job, run.number, why));
    }
    Ok(())
}
