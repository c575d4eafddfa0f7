//! A backfill runs no more than it said, and neither it nor the schedule costs the other anything.

use campanile::Cause;

use super::{Case, Promise, Verdict};
use crate::history::{Action, Operation, Record, Rule};

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let history = case.history;
    for run in history.executions.iter().filter(|run| run.cause == Cause::Backfill) {
        let asks_for_it = |action: &Action| match &action.operation {
            Operation::Backfill { trigger, instants } => {
                run.trigger.as_ref() == Some(trigger) && instants.contains(&run.scheduled)
            }
            _ => false,
        };
        if !history.actions.iter().any(asks_for_it) {
            verdict.broken(Promise::NeverEarly, format!("{run} was in no preview"));
        }
    }

    let is_steady = history.steps().next().is_none();
    for job in case.jobs.values() {
        for (index, record) in job.records.iter().enumerate() {
            let lost = match (record.dropped_by, record.cause) {
                (Some(Rule::Skip | Rule::Replace), Cause::Backfill) => true,
                (Some(Rule::Skip), _) => is_steady && !may_have_met(record, &job.records[..index]),
                _ => false,
            };
            if lost {
                verdict.broken(Promise::Policies, format!("{record} was lost to a backfill"));
            }
        }
    }
}

/// Whether a fire that was skipped can have met a run that was not a backfill's.
fn may_have_met(fire: &Record, earlier: &[&Record]) -> bool {
    // The latest run holds its job until its end is recorded, which may be long after that end.
    let mut runs = earlier.iter().rev().filter(|record| record.claimed).enumerate();
    runs.any(|(nth, run)| {
        run.cause != Cause::Backfill && (nth == 0 || Some(fire.first) <= run.ended)
    })
}
