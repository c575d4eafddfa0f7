//! The decisions within housekeeping.

use std::time::Duration;

use super::history::Why;
use super::{WorkingSet, alerts, edit, request, retirement, route};
use crate::model::{
    Alert, AlertKind, Chore, Entry, Moment, RecordId, Review, Route, StoredJob, Via, Waiters,
};
use crate::schedule::format_duration;

/// How soon waiters are looked at again, should the one that was woken not take its turn.
pub(crate) const RECHECK_AFTER: Duration = Duration::from_secs(1);
/// The most records that one chore moves in one transaction.
pub(crate) const BATCH: usize = 1000;

pub(crate) fn waiters<'a>(records: &'a mut WorkingSet, job: &RecordId) -> Option<&'a mut Waiters> {
    records.job_mut(job).map(|job| &mut job.state.waiters)
}

/// Whether a run holds a job, so that its end will wake the next in line.
pub(crate) fn is_held(records: &WorkingSet, job: &RecordId) -> bool {
    records.job(job).is_some_and(|job| !job.state.running.is_empty())
}

/// Notes whether any still wait for a job after `woken` of them were sent on.
pub(crate) fn after_waking(records: &mut WorkingSet, holder: &RecordId, woken: usize, more: bool) {
    let Some(waiters) = waiters(records, holder) else { return };
    if !more {
        *waiters = Waiters { recheck_stored: waiters.recheck_stored, ..Waiters::default() };
    } else if !std::mem::replace(&mut waiters.recheck_stored, true) {
        let chore =
            Chore::WakeWaiters { holder: holder.clone(), count: (woken * 4).clamp(4, BATCH) };
        records.add_chore(chore, Via::Any, records.now + RECHECK_AFTER);
    }
}

/// Lets a follower of format 1 go, or cancels it, now that the job that it follows has ended.
pub(crate) fn follow(records: &mut WorkingSet, id: &RecordId, succeeded: bool) {
    if records.get::<Entry>(id).is_none_or(|entry| entry.request.is_none()) {
        route::unpark(records, id);
    } else if succeeded {
        let_follow(records, id);
    } else {
        request::withdraw(records, id, Why::ParentFailed);
    }
}

/// Lets an enqueued job go that has nothing left to wait for. It is due from now.
pub(super) fn let_follow(records: &mut WorkingSet, id: &RecordId) {
    let now = records.now;
    if let Some(request) = records.edit::<Entry>(id).and_then(|entry| entry.request.as_mut()) {
        request.after = None;
        if request.due < now {
            (request.due, request.made, request.dated) = (now, now, false);
        }
        route::place(records, id);
    }
}

/// When a job counts as overdue unless it succeeds first. The time that it was retired does not count.
pub(crate) fn success_due(job: &StoredJob) -> Option<Moment> {
    let within = job.spec.options.must_succeed_within.filter(|_| !job.is_retired())?;
    let rare = job.state.rare();
    Some(job.state.last_success.or(rare.watched_since).max(rare.returned_at)? + within)
}

/// Raises an alert if a watched job is overdue, and again after each further period.
pub(crate) fn watch(records: &mut WorkingSet, id: &RecordId, job_id: &RecordId, since: Moment) {
    let job = records.live_job(job_id).filter(|job| job.state.rare().watched_since == Some(since));
    let terms = job.and_then(|job| {
        let within = job.spec.options.must_succeed_within?;
        Some((success_due(job)?, within))
    });
    let Some((due, within)) = terms else { return records.remove(id) };
    let now = records.now;
    if due <= now {
        let message = format!("it has not succeeded within {}", format_duration(within));
        let alert = Alert::new(AlertKind::Overdue, &job_id.key, now, message);
        alerts::raise(records, job_id, &alert);
    }
    let (route, next) =
        if due <= now { (Route::overdue(), now + within) } else { (Route::chores(Via::Any), due) };
    records.set_place(id, Some(route.queue().at(next)));
}

/// Whether a review has anything to do with this entry.
pub(crate) fn concerns(records: &WorkingSet, what: &Review, key: &str, entry: &Entry) -> bool {
    let timing = entry.trigger.as_ref().map(|trigger| &trigger.spec.timing);
    match what {
        Review::Orphans => false,
        Review::Retired(names) => {
            retirement::due(&records.cluster, names, key, entry).contains(&true)
        }
        Review::Calendar(changed) => {
            timing.and_then(|it| it.calendar.as_ref()).is_some_and(|name| {
                name == changed || records.cluster.calendars.depends_on(name, changed)
            })
        }
        Review::Zones => timing.is_some(),
    }
}

pub(crate) fn review(records: &mut WorkingSet, what: &Review, id: &RecordId) {
    match what {
        Review::Orphans => {}
        Review::Retired(names) => retirement::apply(records, names, id),
        Review::Calendar(_) | Review::Zones => edit::retime(records, id),
    }
}
