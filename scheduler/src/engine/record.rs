//! Writing the results of runs, a batch at a time.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until};

use super::core::{Core, RETRY, Trouble};
use super::run::{Completion, Listing};
use crate::error::Result;
use crate::model::{HistoryRecord, RecordId, RunProgress};
use crate::repository::Attempt;
use crate::rules::WorkingSet;
use crate::rules::finish::{self, WriteOutcome};
use crate::rules::retry::RunResult;
use crate::store::Lock;

const BATCH: usize = 2000;
/// How often progress and output are stored while they change.
const PROGRESS_EVERY: Duration = Duration::from_millis(500);
/// After this long, results no longer wait for one whose record another transaction holds.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) async fn record(core: Arc<Core>, mut ended: UnboundedReceiver<Completion>) {
    let (mut batch, mut stalled, mut trouble) = (Vec::new(), Vec::new(), Trouble::default());
    let (mut progress_at, mut stalled_at) = (None::<Instant>, Instant::now());
    loop {
        let mut patience = PATIENCE;
        tokio::select! {
            biased;
            () = sleep_until(progress_at.unwrap_or(stalled_at)), if progress_at.is_some() => {
                progress_at = None;
                // Progress is not worth holding results up for: the next report tries again.
                let _ = save_progress(&core).await;
            }
            () = core.host.reported.notified(), if progress_at.is_none() => {
                progress_at = Some(Instant::now() + PROGRESS_EVERY);
            }
            () = sleep_until(stalled_at), if !stalled.is_empty() => {
                batch.append(&mut stalled);
                patience = Duration::ZERO;
            }
            count = ended.recv_many(&mut batch, BATCH) => {
                core.runs.lull().await;
                batch.extend(std::iter::from_fn(|| ended.try_recv().ok()).take(BATCH - count));
            }
        }
        while !batch.is_empty() {
            let until = Instant::now() + patience;
            let lock = || if Instant::now() < until { Lock::Wait } else { Lock::Skip };
            let written =
                core.repository().retry(|attempt| write(&core, &batch, attempt, lock())).await;
            let Some(verdicts) = trouble.note("recording results", written) else {
                sleep(RETRY).await;
                continue;
            };
            let mut verdicts = verdicts.into_iter();
            if stalled.is_empty() {
                stalled_at = Instant::now() + RETRY;
            }
            stalled
                .extend(batch.extract_if(.., |_| verdicts.next() == Some(WriteOutcome::Stalled)));
            batch.iter().for_each(|ended| _ = ended.active.listing.open.fetch_sub(1, Relaxed));
            core.runs.release(batch.drain(..).map(|ended| ended.active.seat));
            core.stir.notify_one();
        }
    }
}

async fn write(
    core: &Core,
    batch: &[Completion],
    attempt: Attempt,
    lock: Lock,
) -> Result<Vec<WriteOutcome>> {
    let mut txn = core.repository().write().await?;
    txn.records.reserve(batch.len() + 8);
    txn.records.history.reserve(batch.len());
    if attempt.first && lock == Lock::Wait {
        // Most jobs are as their claim left them, so reading them again would be wasted.
        for Completion { active, .. } in batch {
            let state = &active.job().state;
            let alone = state.running.len() == 1 && state.rare().links + state.rare().requests == 0;
            // A job is locked before its gates, or two nodes could deadlock.
            if alone && active.run().gates.is_empty() && active.state.lock().enlisted.is_none() {
                txn.records.learn(active.record.clone());
            }
        }
    }
    txn.gather(lock, |records, needed| {
        batch.iter().for_each(|ended| finish::needs(records, &ended.report, needed));
    })
    .await?;
    let verdicts: Vec<_> =
        batch.iter().map(|ended| finish::apply(&mut txn.records, &ended.report)).collect();

    let refused = batch.iter().zip(&verdicts).filter(|(_, it)| **it == WriteOutcome::Refused);
    let refused: Vec<_> =
        refused.map(|(ended, _)| (ended, own_success(&txn.records, ended))).collect();

    let closed = closed_listings(batch, &verdicts);
    if attempt.first {
        closed.iter().for_each(|listing| txn.records.learn(listing.record.clone()));
    }
    txn.load(closed.iter().map(|listing| listing.record.id.clone()).collect(), Lock::Wait).await?;
    closed.iter().for_each(|listing| txn.records.remove(&listing.record.id));

    let cluster = txn.records.cluster.clone();
    let committed = txn.commit_waking(|queue| !core.serves(queue, &cluster)).await?;
    core.hints.lock().freed |= batch.iter().any(|ended| !ended.active.run().gates.is_empty());
    core.committed(&committed);
    for (Completion { active, report }, success) in refused {
        if let Some(success) = success {
            core.observe_history(&success, Some(&active.job().spec.kind));
            core.recorded(&[success]);
            core.look();
        } else if !attempt.in_doubt {
            let (job, run) = (&*report.job.key, report.number);
            tracing::warn!(job, run, "a result was refused, because its run had been taken over");
        }
    }
    Ok(verdicts)
}

/// The success that a refused run's handler committed in its own transaction. A handler that
/// failed after writing it may have rolled back and been taken over, so its job has to show it.
fn own_success(
    records: &WorkingSet,
    Completion { active, report }: &Completion,
) -> Option<HistoryRecord> {
    let success = active.state.lock().enlisted.as_deref()?.clone();
    let last = records.job(&report.job).and_then(|job| job.state.last_success);
    let shows = last.is_some_and(|at| (active.run().started..=success.ended).contains(&at));
    (shows || matches!(report.end, RunResult::Succeeded)).then_some(success)
}

/// The claims whose last runs these are.
fn closed_listings<'a>(batch: &'a [Completion], verdicts: &[WriteOutcome]) -> Vec<&'a Listing> {
    let mut counts: Vec<(&Arc<Listing>, usize)> = Vec::new();
    for (ended, _) in
        batch.iter().zip(verdicts).filter(|(_, verdict)| **verdict != WriteOutcome::Stalled)
    {
        match counts.iter_mut().rfind(|(listing, _)| Arc::ptr_eq(listing, &ended.active.listing)) {
            Some((_, count)) => *count += 1,
            None => counts.push((&ended.active.listing, 1)),
        }
    }
    let closed = counts.into_iter().filter(|(listing, count)| listing.open.load(Relaxed) == *count);
    closed.map(|(listing, _)| &**listing).collect()
}

async fn save_progress(core: &Core) -> Result<()> {
    let mut changed = Vec::new();
    for active in core.runs.all() {
        let state = &mut *active.state.lock();
        if std::mem::take(&mut state.unsaved) && !state.over {
            let extras = state.extras.get_or_insert_default();
            extras.reported = true;
            let reported = RunProgress {
                progress: state.progress.as_deref().cloned(),
                output: extras.output.clone(),
            };
            changed
                .push((RecordId::progress(&active.record.id.key, active.run().number), reported));
        }
    }
    if changed.is_empty() {
        return Ok(());
    }
    let mut txn = core.repository().write().await?;
    txn.checks_cluster = false;
    txn.load(changed.iter().map(|(id, _)| id.clone()).collect(), Lock::Wait).await?;
    changed.into_iter().for_each(|(id, reported)| txn.records.put(&id, reported));
    txn.commit().await.map(drop)
}
