//! What failing over to a replica that was behind may cost, and no more.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use campanile::{Cause, Timestamp};

use super::promise::{Promise, Violation};
use crate::history::{Execution, History, Record};

/// The failovers in which a store forgot commits.
#[derive(Default)]
pub struct Forgotten {
    failovers: Vec<Failover>,
    /// Each node whose check-in a failover forgot, and when that failover was.
    pub check_ins: Vec<(String, Timestamp)>,
    /// How long a node may take to mend what was forgotten, once no fault hinders it. If the
    /// history does not have every fault, this is not known.
    pub mending: Option<Duration>,
}

struct Failover {
    /// Commits of this stretch may have been lost.
    lag: Range<Timestamp>,
    /// The job and token of each run that the replica knew of.
    kept: HashSet<(String, i64)>,
}

impl Forgotten {
    /// Notes a failover, with the runs and history that the replica had.
    pub fn add(&mut self, lag: Range<Timestamp>, kept: &[Record]) {
        let kept = kept.iter().map(|record| (record.job.clone(), record.number)).collect();
        self.failovers.push(Failover { lag, kept });
    }

    /// Whether a commit that was made within this stretch may have been lost.
    pub fn touches(&self, during: &Range<Timestamp>) -> bool {
        self.failovers.iter().any(|it| during.start <= it.lag.end && it.lag.start <= during.end)
    }

    /// The last failover to a replica that had not heard of this run, which had been claimed by
    /// then. A run whose end alone was forgotten needs no excuse.
    fn lost_claim_of(&self, run: &Execution) -> Option<Timestamp> {
        let later =
            self.failovers.iter().filter(|it| run.claimed.is_some_and(|at| at <= it.lag.end));
        let mut unaware = later.filter(|it| !it.kept.contains(&(run.job.clone(), run.token)));
        unaware.next_back().map(|failover| failover.lag.end)
    }

    /// The failover since which this run's node may have been taken for dead while it lived, if
    /// the run was indeed taken over and its node then ended it in time.
    fn cost_the_lease_of(&self, history: &History, run: &Execution) -> Option<Timestamp> {
        let mut lost = self.check_ins.iter().filter(|(node, _)| *node == run.node);
        let is_near =
            |at| at <= run.during.end && Some(run.during.end) <= self.mended_by(history, at);
        let &(_, at) = lost.find(|&&(_, at)| is_near(at))?;
        let is_taken_over = |record: &Record| {
            (&record.job, record.number) == (&run.job, run.token)
                && record.ended.is_some_and(|ended| ended < run.during.end)
        };
        history.records.iter().any(is_taken_over).then_some(at.max(run.during.start))
    }

    /// The instant from which a run whose claim was lost must again keep others out.
    fn mended_by(&self, history: &History, failover: Timestamp) -> Option<Timestamp> {
        let mending = self.mending?;
        let mut faults = Vec::from_iter(history.faults.iter().map(|fault| &fault.during));
        faults.sort_by_key(|during| during.start);
        Some(faults.into_iter().fold(failover + mending, |by, fault| match fault.start < by {
            true => by.max(fault.end + mending),
            false => by,
        }))
    }

    /// The promises that a history breaks, other than through a lost claim or a lost request.
    pub(super) fn excuse(
        &self,
        history: &History,
        check: impl Fn(&History) -> Vec<Violation>,
    ) -> Vec<Violation> {
        if self.failovers.is_empty() {
            return check(history);
        }
        let mut kept = history.clone();
        kept.actions.iter_mut().for_each(|it| it.acknowledged &= !self.touches(&it.during));
        kept.graphs.asked.retain(|name, _| !self.touches(&history.graphs.calls[name]));
        kept.readings.retain(|reading| !self.touches(&(reading.at..reading.at)));
        let is_of_overlap =
            |it: &Violation| [Promise::Alone, Promise::Limits].contains(&it.promise);
        let mut lost =
            Vec::from_iter(history.executions.iter().filter(|it| self.lost_claim_of(it).is_some()));
        // A fire that starts again before its run is put back goes on as two lines of attempts.
        let forked = HashSet::<_>::from_iter(lost.iter().map(|it| it.key));
        lost.extend(history.executions.iter().filter(|it| forked.contains(&it.key)));
        let mut violations = check(&kept);
        violations
            .retain(|it| !is_of_overlap(it) && !lost.iter().any(|run| excuses(history, run, it)));

        // The checker names only the first overlap of each job, so it looks again without the excused.
        kept.executions.retain_mut(|run| {
            run.during.end = self.cost_the_lease_of(history, run).unwrap_or(run.during.end);
            let Some(failover) = self.lost_claim_of(run) else { return true };
            let Some(mended) = self.mended_by(history, failover) else { return false };
            run.during.start = run.during.start.max(mended);
            run.during.start < run.during.end
        });
        kept.executions.sort_by_key(|run| run.during.start);
        violations.extend(check(&kept).into_iter().filter(is_of_overlap));
        violations
    }
}

fn excuses(history: &History, lost: &Execution, violation: &Violation) -> bool {
    let Violation { promise, message } = violation;
    let names_it = message.contains(&format!("{}@{} ", lost.job, lost.token));
    let of = |trigger| format!("nothing explains {trigger} at {}", lost.scheduled);
    let is_of_its_job = message.starts_with(&format!("{}@", lost.job));
    let is_of_its_pipeline =
        lost.cause == Cause::Step && message.contains(&format!("(step {}, ", lost.scheduled));
    match promise {
        // The step was started again, or skipped and cleaned up after, before its run was put back.
        Promise::Once if is_of_its_pipeline && is_of_its_job => {
            names_it || message.ends_with("succeeded more often than its root ran")
        }
        Promise::NeverEarly if is_of_its_pipeline && !is_of_its_job => {
            message.contains(&format!("{:?}", lost.job))
        }
        // The fire met the run before it, whose end was forgotten with this claim.
        Promise::Policies if lost.cause == Cause::Backfill && is_of_its_job && !names_it => {
            message.ends_with("skipped) was lost to a backfill")
        }
        // Its first attempt was forgotten, and a later one was put back.
        Promise::Accounted if lost.trigger.as_ref().is_some_and(|it| *message == of(it)) => true,
        // Its occurrence was dealt with a second time.
        Promise::Once | Promise::Accounted | Promise::Policies => names_it,
        // The end of what it follows was forgotten with it, and may be on record otherwise.
        Promise::NeverEarly => message.starts_with(&format!("{lost} did not wait for")),
        // Its node may have started it after the new primary had given the job to another.
        Promise::Tokens => message.starts_with(&lost.to_string()),
        // A second start of its fire failed, and the first was put back in the place of the retry.
        Promise::NothingLost if message.starts_with("the attempt that was to follow") => {
            let outlasts_it = |run: &Execution| {
                run.key == lost.key && run.token < lost.token && lost.during.end <= run.during.end
            };
            names_it && history.executions.iter().any(outlasts_it)
        }
        Promise::NothingLost => *message == format!("{lost} is not on record"),
        _ => false,
    }
}
