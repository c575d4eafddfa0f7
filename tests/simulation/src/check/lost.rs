//! Nothing is lost, and history tells the truth.

use campanile::{Cause, Outcome};

use super::{Case, Job, Promise, Verdict};
use crate::history::{Operation, Record};

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let mut lost = |message| verdict.broken(Promise::NothingLost, message);
    for (key, job) in &case.jobs {
        runs_are_on_record(job, &mut lost);
        attempts_follow(case, key, job, &mut lost);
    }
    requests_are_met(case, &mut lost);
    followers_wait(case, verdict);
}

fn runs_are_on_record(job: &Job, lost: &mut impl FnMut(String)) {
    for run in &job.executions {
        let Some(record) = job.record_of(run) else {
            lost(format!("{run} is not on record"));
            continue;
        };
        let same = (record.last, record.attempt, record.cause, &record.trigger)
            == (run.scheduled, run.attempt, run.cause, &run.trigger);
        // What the handler said may come too late, or after someone has asked it to stop.
        let overruled =
            matches!(record.outcome, Outcome::Interrupted | Outcome::Cancelled | Outcome::TimedOut);
        if !same || record.outcome != run.outcome && !overruled {
            lost(format!("{run} ended as {}, but is on record as {record}", run.outcome));
        }
    }
    for record in &job.records {
        let ran = || job.executions.iter().any(|run| run.token == record.number);
        if record.outcome == Outcome::Running || record.outcome == Outcome::Succeeded && !ran() {
            lost(format!("no handler bears out {record}"));
        }
    }
}

fn attempts_follow(case: &Case, key: &str, job: &Job, lost: &mut impl FnMut(String)) {
    let history = case.history;
    for (index, record) in job.records.iter().enumerate() {
        let follows = |next: &&Record| {
            (next.cause, &next.trigger, next.last) == (record.cause, &record.trigger, record.last)
                && next.attempt == record.attempt + u32::from(record.outcome != Outcome::Snoozed)
        };
        let every_node = history.is_every_node(&record.trigger);
        if record.again && !every_node && !job.records[index + 1..].iter().any(follows) {
            lost(format!("the attempt that was to follow {record} never came"));
        }
        let reruns = history.terms(key).rerun && !every_node;
        let may_end = record.dead || history.terms(key).debounced;
        if record.outcome == Outcome::Interrupted && record.again != reruns && !may_end {
            lost(format!("{record} is {}to run again", if reruns { "not " } else { "" }));
        }
    }
}

fn requests_are_met(case: &Case, lost: &mut impl FnMut(String)) {
    for action in case.history.acknowledged() {
        let has = |job: &str, cause, instant| {
            let mut records = case.job(job).records.iter();
            records.any(|record| record.cause == cause && record.covers(instant))
        };
        let met = match &action.operation {
            // One that follows a dead letter waits for that to be retried.
            Operation::Enqueue { job, after, .. } => {
                !case.job(job).records.is_empty() || after.as_ref().is_some_and(|a| waits(case, a))
            }
            Operation::RunNow { job, scheduled } => has(job, Cause::Manual, *scheduled),
            Operation::Backfill { trigger, instants } => {
                let job = &case.history.triggers[trigger].job;
                // What lies ahead once the clock has been set right is the trigger's own to fire.
                let is_ahead = |instant| {
                    case.history.actions.iter().any(|it| {
                        it.operation == Operation::Reanchor
                            && action.during.start < it.during.end
                            && case.history.store_time(it.during.start) < instant
                    })
                };
                instants.iter().all(|&at| has(job, Cause::Backfill, at) || is_ahead(at))
            }
            _ => true,
        };
        if !met {
            lost(format!("nothing came of {action:?}"));
        }
    }
}

/// Whether an enqueued job is a dead letter, or has not started.
fn waits(case: &Case, job: &str) -> bool {
    case.job(job).records.last().is_none_or(|record| record.dead)
}

fn followers_wait(case: &Case, verdict: &mut Verdict) {
    for action in case.history.acknowledged() {
        let Operation::Enqueue { job, after, .. } = &action.operation else { continue };
        if let Some((parent, run)) = after.as_ref().zip(case.job(job).executions.first()) {
            let mut attempts = case.job(parent).executions.iter();
            if !attempts
                .any(|a| a.outcome == Outcome::Succeeded && a.during.end <= run.during.start)
            {
                verdict.broken(Promise::NeverEarly, format!("{run} did not wait for {parent}"));
            }
        }
    }
}
