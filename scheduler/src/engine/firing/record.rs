//! Writing the results of runs, a batch at a time.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep, sleep_until};

use super::dispatcher::DispatchEvent;
use crate::engine::node::host::Host;
use crate::engine::node::trouble::{RETRY, Trouble};
use crate::engine::publisher::Publisher;
use crate::engine::running::run::{Batch, Completion};
use crate::engine::running::runs::Runs;
use crate::error::Result;
use crate::model::{HistoryRecord, RecordId, RunProgress};
use crate::repository::Attempt;
use crate::rules::finish::{self, WriteOutcome};
use crate::rules::retry::RunResult;
use crate::rules::{WorkingSet, runs};
use crate::store::Lock;

/// About how many results one commit takes at most.
pub(crate) const BATCH: usize = 2000;
/// How often progress and output are stored while they change.
const PROGRESS_EVERY: Duration = Duration::from_millis(500);
/// After this long, results no longer wait for one whose record another transaction holds.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Recorder {
    pub host: Arc<Host>,
    pub runs: Arc<Runs>,
    pub publisher: Publisher,
}

impl Recorder {
    pub async fn run(
        self,
        mut ended: UnboundedReceiver<Vec<Completion>>,
        recorded: UnboundedSender<DispatchEvent>,
    ) {
        let (mut stalled, mut trouble) = (Vec::new(), Trouble::default());
        let (mut progress_at, mut stalled_at) = (None::<Instant>, Instant::now());
        loop {
            let (mut batch, patience) = tokio::select! {
                biased;
                () = sleep_until(progress_at.unwrap_or(stalled_at)), if progress_at.is_some() => {
                    progress_at = None;
                    // Progress is not worth holding results up for: the next report tries again.
                    let _ = save_progress(&self.host, &self.runs).await;
                    continue;
                }
                () = self.host.reported.notified(), if progress_at.is_none() => {
                    progress_at = Some(Instant::now() + PROGRESS_EVERY);
                    continue;
                }
                () = sleep_until(stalled_at), if !stalled.is_empty() => {
                    (std::mem::take(&mut stalled), Duration::ZERO)
                }
                Some(mut batch) = ended.recv() => {
                    while batch.len() < BATCH && let Ok(more) = ended.try_recv() {
                        batch.extend(more);
                    }
                    (batch, PATIENCE)
                }
            };
            let mut outcomes = self.insist(&batch, patience, &mut trouble).await.into_iter();
            if stalled.is_empty() {
                stalled_at = Instant::now() + RETRY;
            }
            stalled
                .extend(batch.extract_if(.., |_| outcomes.next() == Some(WriteOutcome::Stalled)));
            let had_gates = batch.iter().any(|ended| !ended.active.run().gates.is_empty());
            let _ = recorded.send(DispatchEvent::Recorded { runs: batch.len(), had_gates });
            self.runs.release(batch);
        }
    }

    /// Writes a batch, however long the store takes to come back.
    async fn insist(
        &self,
        batch: &[Completion],
        patience: Duration,
        trouble: &mut Trouble,
    ) -> Vec<WriteOutcome> {
        loop {
            let until = Instant::now() + patience;
            let lock = || if Instant::now() < until { Lock::Wait } else { Lock::Skip };
            let written =
                self.host.repository.retry(|attempt| self.write(batch, attempt, lock())).await;
            match trouble.note("recording results", written) {
                Some(outcomes) => return outcomes,
                None => sleep(RETRY).await,
            }
        }
    }

    async fn write(
        &self,
        batch: &[Completion],
        attempt: Attempt,
        lock: Lock,
    ) -> Result<Vec<WriteOutcome>> {
        let Self { host, publisher, .. } = self;
        let mut txn = host.repository.write().await?;
        txn.records.reserve(batch.len() + 8);
        txn.records.history.reserve(batch.len());
        if attempt.first && lock == Lock::Wait {
            // Most jobs are as their claim left them, so reading them again would be wasted.
            for Completion { active, .. } in batch {
                let state = &active.job().state;
                let alone =
                    state.running.len() == 1 && state.rare().links + state.rare().requests == 0;
                // A job is locked before its gates, or two nodes could deadlock.
                if alone && active.run().gates.is_empty() && !active.has_written() {
                    txn.records.learn(active.record.clone());
                }
            }
        }
        txn.gather(lock, |records, needed| {
            batch.iter().for_each(|ended| finish::needs(records, &ended.report, needed));
        })
        .await?;
        let outcomes: Vec<_> =
            batch.iter().map(|ended| finish::apply(&mut txn.records, &ended.report)).collect();
        let refused = batch.iter().zip(&outcomes).filter(|(_, it)| **it == WriteOutcome::Refused);
        let refused: Vec<_> =
            refused.map(|(ended, _)| (ended, own_success(&txn.records, ended))).collect();

        let claims = claims_of(batch);
        if attempt.first {
            let known = claims.iter().filter_map(|(_, claim)| claim.record.lock().clone());
            known.for_each(|record| txn.records.learn(record));
        }
        txn.load(claims.iter().map(|(id, _)| id.clone()).collect(), Lock::Wait).await?;
        for (id, claim) in &claims {
            runs::strike_off(&mut txn.records, id, |job, run| claim.started(job, run));
        }

        let cluster = txn.records.cluster.clone();
        let committed = txn.commit_waking(|queue| !host.serves(queue, &cluster)).await?;
        claims.iter().for_each(|(id, claim)| *claim.record.lock() = committed.record(id).cloned());
        publisher.committed(&committed);
        for (Completion { active, report }, success) in refused {
            if let Some(success) = success {
                publisher.observer.observe_history(&success, Some(&active.job().spec.kind));
                publisher.recorded(&[success]);
                publisher.wakeups.look();
            } else if !attempt.in_doubt {
                let (job, run) = (&*report.job.key, report.number);
                tracing::warn!(
                    job,
                    run,
                    "a result was refused, because its run had been taken over, or the store had forgotten it"
                );
            }
        }
        Ok(outcomes)
    }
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

/// The claims that started these runs, each with the id of its record.
fn claims_of(batch: &[Completion]) -> Vec<(RecordId, &Batch)> {
    let mut claims: Vec<&Batch> = Vec::new();
    for claim in batch.iter().map(|ended| &*ended.active.batch) {
        if !claims.iter().rev().any(|known| known.serial == claim.serial) {
            claims.push(claim);
        }
    }
    claims.into_iter().map(|claim| (claim.id(), claim)).collect()
}

async fn save_progress(host: &Host, runs: &Runs) -> Result<()> {
    let mut changed = Vec::new();
    for active in runs.all() {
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
    let mut txn = host.repository.write().await?;
    txn.checks_cluster = false;
    txn.load(changed.iter().map(|(id, _)| id.clone()).collect(), Lock::Wait).await?;
    changed.into_iter().for_each(|(id, reported)| txn.records.put(&id, reported));
    txn.commit().await.map(drop)
}
