//! A node's part in housekeeping.

use std::sync::Arc;

use super::agenda::{Found, Head};
use super::core::Core;
use super::dispatch::Taken;
use crate::error::Result;
use crate::model::{Chore, Entry, Moment, RecordId};
use crate::repository::Txn;
use crate::rules::chores::BATCH;
use crate::rules::route;
use crate::store::{Lock, QueueRange};

const CHORES_AT_ONCE: usize = 200;

/// Does a batch of the chores that are due in one queue.
pub(super) async fn perform(core: Arc<Core>, head: Head) -> Result<Taken> {
    let (core, Head { queue, route, .. }) = (&core, &head);
    let attempt = |_| async move {
        let mut txn = core.repository().write().await?;
        let cluster = txn.refresh_cluster().await?;
        let (from, until) = (Moment::MIN.into(), txn.records.now.into());
        // It may be for a node that has only now come into view.
        if !cluster.node(core.host.id).is_some_and(|me| route::serves(me, route, &cluster)) {
            return Ok(Found::Nothing);
        }
        let limit = CHORES_AT_ONCE;
        let due = txn.take(&QueueRange { queue: queue.clone(), from, until, limit }).await?;
        let mut moved = 0;
        for (id, _) in &due {
            heed(core, &mut txn, id).await?;
            moved += txn.perform(id).await?;
            if moved >= BATCH {
                break;
            }
        }
        core.committed(&txn.commit().await?);
        Ok(if due.is_empty() { Found::Nothing } else { Found::All })
    };
    let found = core.repository().retry(attempt).await?;
    Ok(Taken { found: vec![(head.queue.clone(), found)], moved: 0 })
}

/// Passes on the stops that have been asked for among this node's runs of a job.
async fn heed(core: &Core, txn: &mut Txn<'_>, id: &RecordId) -> Result<()> {
    let Some(Chore::NotifyNode { job: Some(job) }) = txn.records.get::<Chore>(id).cloned() else {
        return Ok(());
    };
    let record = txn.get(std::slice::from_ref(&job), Lock::None).await?.pop();
    let stored = record.as_ref().and_then(|record| record.body.get::<Entry>()?.job.as_ref());
    for run in
        stored.iter().flat_map(|job| &job.state.running).filter(|run| run.node == core.host.id)
    {
        run.stop.inspect(|&why| core.runs.stop(&job, run.number, why));
    }
    Ok(())
}
