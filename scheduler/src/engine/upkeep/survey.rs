//! Finding what is overdue. The heads of the queues, which every check-in reads anyway, say
//! whether anything can be, so a node with nothing to report asks the store nothing more.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::engine::node::host::Host;
use crate::engine::node::trouble::Trouble;
use crate::engine::node::vitals::Overdue;
use crate::error::Result;
use crate::model::{Chore, Entry, Moment, Place, QueueLane, Record, RecordId, Route};
use crate::rules::chores;
use crate::store::{Lock, QueueRange};

/// How long a fire may stand unclaimed before it is reported.
const OVERDUE_AFTER: Duration = Duration::from_secs(60);
const MOST_REPORTED: usize = 100;

pub(crate) async fn survey(host: Arc<Host>, mut readings: watch::Receiver<Vec<Place>>) {
    let mut trouble = Trouble::default();
    loop {
        let heads = readings.borrow_and_update().clone();
        trouble.note("looking for what is overdue", round(&host, &heads).await);
        if readings.changed().await.is_err() {
            return;
        }
    }
}

pub(crate) async fn round(host: &Host, heads: &[Place]) -> Result<()> {
    let (triggers, jobs) = (overdue_triggers(host, heads).await?, overdue_jobs(host, heads).await?);
    *host.vitals.overdue_triggers.lock() = oldest(triggers);
    *host.vitals.overdue_jobs.lock() = oldest(jobs);
    Ok(())
}

fn oldest(mut overdue: Vec<Overdue>) -> Vec<Overdue> {
    overdue.sort_by(|a, b| (a.since, &a.key).cmp(&(b.since, &b.key)));
    overdue.truncate(MOST_REPORTED);
    overdue
}

async fn read(host: &Host, head: &Place, until: Moment, limit: usize) -> Result<Vec<Record>> {
    let range = QueueRange { queue: head.queue.clone(), from: head.at, until: until.into(), limit };
    Ok(host.repository.read().await?.tx.queue(&range, Lock::None).await?.items)
}

async fn overdue_triggers(host: &Host, heads: &[Place]) -> Result<Vec<Overdue>> {
    let limit = host.repository.clock.now() - OVERDUE_AFTER;
    let scheduled = |route: Route| matches!(route.lane, QueueLane::Scheduled | QueueLane::Preempt);
    let late = |head: &&Place| {
        Moment::from(head.at) <= limit && Route::of(&head.queue).is_some_and(scheduled)
    };
    let mut overdue = Vec::new();
    for head in heads.iter().filter(late) {
        let records = read(host, head, limit, MOST_REPORTED).await?;
        overdue.extend(records.into_iter().filter_map(|record| {
            record.body.get::<Entry>()?.trigger.as_ref()?;
            Some(Overdue { key: record.id.key, since: record.place?.at })
        }));
        if overdue.len() >= MOST_REPORTED {
            break;
        }
    }
    Ok(overdue)
}

async fn overdue_jobs(host: &Host, heads: &[Place]) -> Result<Vec<Overdue>> {
    let queue = Route::overdue().queue();
    let Some(head) = heads.iter().find(|head| head.queue == queue) else { return Ok(Vec::new()) };
    // A job's watch stays here for a while after it has succeeded again.
    let watches = read(host, head, Moment::MAX, chores::BATCH).await?;
    let watched = |record: &Record| match record.body.get::<Chore>()? {
        Chore::Watch { job, .. } => Some(RecordId::job(job.clone())),
        _ => None,
    };
    let jobs: std::collections::BTreeSet<_> = watches.iter().filter_map(watched).collect();
    let mut txn = host.repository.read().await?;
    txn.load(jobs.iter().cloned().collect(), Lock::None).await?;
    let overdue = |id: RecordId| {
        let due = chores::success_due(txn.records.live_job(&id)?)?;
        (due <= txn.records.now).then(|| Overdue { key: id.key, since: due.into() })
    };
    Ok(jobs.into_iter().filter_map(overdue).collect())
}
