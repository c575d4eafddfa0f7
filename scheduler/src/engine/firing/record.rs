//! Writing the results of runs, a batch at a time.

use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, sleep, sleep_until};

use super::candidates::{self, Choice};
use super::claim::{Claimer, Ticket};
use super::dispatcher::DispatchEvent;
use super::read_ahead::ReadAhead;
use crate::engine::node::host::Host;
use crate::engine::node::trouble::{RETRY, Trouble};
use crate::engine::running::run::{Batch, Completion};
use crate::engine::running::runs::Runs;
use crate::error::Result;
use crate::model::{HistoryRecord, QueueLane, RecordId, RunProgress};
use crate::repository::{Attempt, Committed, Txn};
use crate::rules::finish::{self, WriteOutcome};
use crate::rules::handover::Handover;
use crate::rules::retry::RunResult;
use crate::rules::{WorkingSet, runs};
use crate::store::Lock;

/// The most results that one commit takes.
pub(crate) const BATCH: usize = 2000;
/// How often progress and output are stored while they change.
const PROGRESS_EVERY: Duration = Duration::from_millis(500);
/// After this long, results no longer wait for one whose record another transaction holds.
const PATIENCE: Duration = Duration::from_secs(2);

/// Runs that have ended, and the slots that their successors may have.
pub(super) struct Results {
    pub batch: Vec<Completion>,
    pub handover: Option<Handover>,
}

pub(super) enum RecorderNews {
    Event(DispatchEvent),
    /// It is done with the last results that it was sent.
    Free,
}

pub(super) struct Recorder {
    claimer: Claimer,
    news: UnboundedSender<RecorderNews>,
    read_ahead: ReadAhead,
}

/// Slots that the dispatcher has lent. Dropping it gives back those in which no run has started.
struct Loan<'a> {
    recorder: &'a Recorder,
    handover: Handover,
    ticket: Ticket,
    started: usize,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.recorder.claimer.runs.end_claim(self.ticket.serial);
        self.recorder
            .tell(DispatchEvent::HandedOver { slots: self.handover.slots, started: self.started });
    }
}

impl Recorder {
    pub fn new(claimer: Claimer, news: UnboundedSender<RecorderNews>) -> Self {
        Self { claimer, news, read_ahead: ReadAhead::default() }
    }

    pub async fn run(self, mut ended: UnboundedReceiver<Results>) {
        let Claimer { host, runs, .. } = &self.claimer;
        let (mut stalled, mut trouble) = (Vec::new(), Trouble::default());
        let (mut progress_at, mut stalled_at) = (None::<Instant>, Instant::now());
        loop {
            let (Results { mut batch, handover }, is_new) = tokio::select! {
                biased;
                () = sleep_until(progress_at.unwrap_or(stalled_at)), if progress_at.is_some() => {
                    progress_at = None;
                    // Progress is not worth holding results up for: the next report tries again.
                    let _ = save_progress(host, runs).await;
                    continue;
                }
                () = host.reported.notified(), if progress_at.is_none() => {
                    progress_at = Some(Instant::now() + PROGRESS_EVERY);
                    continue;
                }
                () = sleep_until(stalled_at), if !stalled.is_empty() => {
                    (Results { batch: std::mem::take(&mut stalled), handover: None }, false)
                }
                Some(results) = ended.recv() => (results, true),
            };
            let patience = if is_new { PATIENCE } else { Duration::ZERO };
            let loan = handover.map(|handover| self.borrow(handover));
            let mut outcomes = self.insist(&batch, loan, patience, &mut trouble).await.into_iter();
            if stalled.is_empty() {
                stalled_at = Instant::now() + RETRY;
            }
            stalled
                .extend(batch.extract_if(.., |_| outcomes.next() == Some(WriteOutcome::Stalled)));
            let had_gates = batch.iter().any(|ended| !ended.active.run().gates.is_empty());
            self.tell(DispatchEvent::Recorded { runs: batch.len(), had_gates });
            if is_new {
                let _ = self.news.send(RecorderNews::Free);
            }
            runs.release(batch);
        }
    }

    fn tell(&self, event: DispatchEvent) {
        let _ = self.news.send(RecorderNews::Event(event));
    }

    fn borrow(&self, handover: Handover) -> Loan<'_> {
        let Claimer { host, runs, .. } = &self.claimer;
        let ticket = Ticket {
            serial: runs.begin_claim(),
            term: host.lease.term(),
            lane: QueueLane::Backlog,
        };
        Loan { recorder: self, handover, ticket, started: 0 }
    }

    /// Writes a batch, however long the store takes to come back. Only the first try has the loan,
    /// so trouble keeps no slots idle, and no successor can keep results from being stored.
    async fn insist(
        &self,
        batch: &[Completion],
        mut loan: Option<Loan<'_>>,
        patience: Duration,
        trouble: &mut Trouble,
    ) -> Vec<WriteOutcome> {
        loop {
            let until = Instant::now() + patience;
            let lock = || if Instant::now() < until { Lock::Wait } else { Lock::Skip };
            let write = |attempt| self.write(batch, loan.take(), attempt, lock());
            match trouble.note("recording results", self.claimer.host.repository.retry(write).await)
            {
                Some(outcomes) => return outcomes,
                None => sleep(RETRY).await,
            }
        }
    }

    async fn write(
        &self,
        batch: &[Completion],
        loan: Option<Loan<'_>>,
        attempt: Attempt,
        lock: Lock,
    ) -> Result<Vec<WriteOutcome>> {
        let Claimer { host, publisher, .. } = &self.claimer;
        let mut txn = match loan {
            Some(_) => host.repository.write_optimistically().await?,
            None => host.repository.write().await?,
        };
        txn.records.reserve(batch.len() + 8);
        txn.records.history.reserve(batch.len());
        if attempt.first && lock == Lock::Wait {
            // Most jobs are as their claim left them, so reading them again would be wasted.
            for Completion { active, .. } in batch {
                let state = &active.job().state;
                let alone =
                    state.running.len() == 1 && state.rare().links + state.rare().requests == 0;
                // A job is locked before its gates, or two nodes could deadlock.
                let locks_gates = !active.run().gates.is_empty() && !txn.is_optimistic();
                if alone && !locks_gates && !active.has_written() {
                    txn.records.learn(active.record.clone());
                }
            }
        }
        self.read_ahead.hand_to(&mut txn);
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

        let committed = match loan {
            Some(loan) => Box::pin(self.commit_handing_over(txn, loan)).await?,
            None => self.commit(txn).await?,
        };
        claims.iter().for_each(|(id, claim)| *claim.record.lock() = committed.record(id).cloned());
        for (Completion { active, report, .. }, success) in refused {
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

    async fn commit(&self, txn: Txn<'_>) -> Result<Committed> {
        let (Claimer { host, publisher, .. }, cluster) =
            (&self.claimer, txn.records.cluster.clone());
        let committed = txn.commit_waking(|queue| !host.serves(queue, &cluster)).await?;
        publisher.committed(&committed);
        Ok(committed)
    }

    /// Commits results together with a claim of the jobs that waited for them.
    async fn commit_handing_over(&self, mut txn: Txn<'_>, mut loan: Loan<'_>) -> Result<Committed> {
        txn.wake_waiters().await?;
        let cluster = txn.records.cluster.clone();
        let choice = match self.claimer.host.as_claimant(&cluster) {
            Some(me) => {
                let (order, ready) = candidates::handed_over(&txn.records, me, loan.handover);
                candidates::choose(&mut txn, &order, me, ready).await?
            }
            None => Choice::default(),
        };
        let followers = ReadAhead::wanted(&txn, &choice.runs);
        let ((outcome, committed), ()) = tokio::join!(
            biased;
            self.claimer.commit(txn, loan.ticket, choice),
            self.read_ahead.read(&self.claimer.host.repository, &followers),
        );
        loan.started = outcome.started;
        committed
    }
}

/// The success that a refused run's handler committed in its own transaction. A handler that
/// failed after writing it may have rolled back and been taken over, so its job has to show it.
fn own_success(
    records: &WorkingSet,
    Completion { active, report, .. }: &Completion,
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
