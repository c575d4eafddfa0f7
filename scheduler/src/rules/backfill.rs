//! How a backfill shares an exclusive job with its scheduled fires, at no loss to either.
//!
//! A fire that meets a run of a backfill waits for it. That makes its own run late, and perhaps
//! the next ones too. So the job keeps how far behind it is, and the overlap and misfire rules
//! look at the times that its runs would have had. The delay shrinks with every gap between runs.

use std::time::Duration;

use super::{Subject, WorkingSet};
use crate::model::{Cause, Moment, RecordId, Run, StoredJob};

/// How long after a run a backfill leaves the job free for a fire that it has held up.
const GIVES_WAY_FOR: Duration = Duration::from_secs(5);

/// When the job's last run would have ended had there been no backfill.
pub(super) fn undelayed_end(job: &StoredJob) -> Moment {
    job.state.last_ended - job.state.rare().backfill_delay
}

/// How long backfills have held up a fire that was due at `due`. One that would have met a run
/// anyway is left to the overlap rule.
pub(super) fn delay(job: &StoredJob, due: Moment, now: Moment) -> Duration {
    match due < undelayed_end(job) {
        true => Duration::ZERO,
        false => job.state.last_ended.min(now).since(due.max(job.state.busy_since)),
    }
}

/// Notes the [`delay`] of a run that starts, and is not a backfill's.
pub(super) fn started(records: &mut WorkingSet, job_id: &RecordId, delay: Duration) {
    if let Some(job) =
        records.job_mut(job_id).filter(|job| job.state.rare().backfill_delay != delay)
    {
        job.state.rare_mut().backfill_delay = delay;
    }
}

/// Notes the end of a run, before it becomes the job's `last_ended`.
pub(super) fn ended(job: &mut StoredJob, run: &Run, at: Moment) {
    if run.fire.cause == Cause::Backfill && job.spec.options.overlap.is_exclusive() {
        job.state.rare_mut().backfill_delay = at.since(undelayed_end(job));
    }
}

/// Whether this is a backfill that is to let the job's own trigger go first. Triggers with other
/// keys stand ahead of it in the job's wait queue.
pub(super) fn gives_way(subject: Subject, records: &WorkingSet) -> bool {
    let Subject { job, job_id, .. } = subject;
    let fire = subject.request().map(|request| &request.fire);
    let held_up = || {
        let trigger = records.trigger(job_id).filter(|trigger| trigger.spec.job.is_none());
        let due = trigger.and_then(|trigger| trigger.due(&job_id.key));
        records.place_of(job_id).is_some_and(|place| place.queue.is_ready())
            && due.is_some_and(|due| !delay(job, due, records.now).is_zero())
            && records.now < job.state.last_ended + GIVES_WAY_FOR
    };
    fire.is_some_and(|fire| fire.cause == Cause::Backfill && fire.is_first_start()) && held_up()
}
