//! The overlap rule: what a fire does when it finds its job running.

use super::Subject;
use crate::model::{Cause, Moment, Overlap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meeting {
    Wait,
    /// It waits, but is to replace the run if that still goes on at this instant.
    WaitUntil(Moment),
    Skip,
    Replace,
}

/// `number` is that of the run that it meets.
pub(super) fn meet(subject: Subject, number: i64, now: Moment) -> Meeting {
    let (job, request) = (subject.job, subject.request());
    let Some(run) = job.state.running.iter().find(|run| run.number == number) else {
        return Meeting::Wait;
    };
    // A fire that has begun always waits its turn, as do backfills and whatever meets one.
    let is_new = request.is_none_or(|it| it.fire.is_first_start() && it.series.is_none());
    if !is_new || run.fire.origin() == Cause::Backfill {
        return Meeting::Wait;
    }
    let due =
        request.map(|it| it.due).or_else(|| subject.entry.trigger.as_ref()?.due(&subject.id.key));
    let delay = job.state.rare().backfill_delay;
    let is_older = request.is_some_and(|it| it.fire.scheduled < run.fire.scheduled);
    match (job.spec.options.overlap, request.map_or(Cause::Schedule, |it| it.fire.origin())) {
        // Only the end of a run that a backfill has delayed shows which fires it would have met.
        (Overlap::Skip, Cause::Schedule) if delay.is_zero() => Meeting::Skip,
        (Overlap::Replace, _) if is_older => Meeting::Wait,
        (Overlap::Replace, Cause::Manual | Cause::AtStart) => Meeting::Replace,
        (Overlap::Replace, Cause::Schedule) => {
            let undelayed = due.map(|due| due + delay).filter(|&at| now < at);
            undelayed.map_or(Meeting::Replace, Meeting::WaitUntil)
        }
        _ => Meeting::Wait,
    }
}
