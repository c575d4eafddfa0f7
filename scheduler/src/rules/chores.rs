//! The decisions within housekeeping.

use std::time::Duration;

use super::history::Why;
use super::{Sheet, declared, edit, request, route};
use crate::model::{
    Alert, AlertKind, Chore, Entry, Gate, Job, Moment, RecordId, Review, Route, Via, Waiters,
};
use crate::schedule::format_duration;

/// How soon waiters are looked at again, should the one that was woken not take its turn.
pub(crate) const MIND_AFTER: Duration = Duration::from_secs(1);
/// The most records that one chore moves in one transaction.
pub(crate) const BATCH: usize = 1000;
/// How long a gate keeps its last fencing token. Without it the next is read off the clock, which
/// may have been set back, or read by a claim that was slow to commit.
const GATE_KEPT_FOR: Duration = Duration::from_secs(3600);

pub(crate) fn waiters<'a>(sheet: &'a mut Sheet, holder: &RecordId) -> Option<&'a mut Waiters> {
    if sheet.get::<Gate>(holder).is_some() {
        return sheet.edit::<Gate>(holder).map(|gate| &mut gate.waiters);
    }
    sheet.job_mut(holder).map(|job| &mut job.state.waiters)
}

/// Whether a run holds a job or gate, so that its end will wake the next in line.
pub(crate) fn is_held(sheet: &Sheet, holder: &RecordId) -> bool {
    sheet.get::<Gate>(holder).is_some_and(|gate| !gate.holders.is_empty())
        || sheet.job(holder).is_some_and(|job| !job.state.running.is_empty())
}

/// Notes whether any still wait for a job or gate after `woken` of them were sent on.
pub(crate) fn after_waking(sheet: &mut Sheet, holder: &RecordId, woken: usize, more: bool) {
    let Some(waiters) = waiters(sheet, holder) else { return };
    if !more {
        *waiters = Waiters { minded: waiters.minded, ..Waiters::default() };
        retire_gate(sheet, holder);
    } else if !std::mem::replace(&mut waiters.minded, true) {
        let chore = Chore::Mind { holder: holder.clone(), count: (woken * 4).clamp(4, BATCH) };
        sheet.add_chore(chore, Via::Any, sheet.now + MIND_AFTER);
    }
}

/// Has a gate that is no longer in use looked at when it may go.
pub(crate) fn retire_gate(sheet: &mut Sheet, id: &RecordId) {
    if let Some(end) = gate_ends(sheet, id).filter(|_| sheet.place_of(id).is_none()) {
        sheet.set_place(id, Some(Route::chores(Via::Any).queue().at(end)));
    }
}

/// Removes a gate that has been out of use for long enough.
pub(crate) fn sweep_gate(sheet: &mut Sheet, id: &RecordId) {
    sheet.set_place(id, None);
    match gate_ends(sheet, id) {
        Some(end) if end <= sheet.now => sheet.remove(id),
        _ => retire_gate(sheet, id),
    }
}

fn gate_ends(sheet: &Sheet, id: &RecordId) -> Option<Moment> {
    let gate = sheet.get::<Gate>(id).filter(|gate| gate.holders.is_empty() && !gate.waiters.any)?;
    Some(Moment::default() + Duration::from_micros(gate.number.unsigned_abs()) + GATE_KEPT_FOR)
}

/// Lets an enqueued job go, or cancels it, now that the one it follows has ended.
pub(crate) fn follow(sheet: &mut Sheet, id: &RecordId, succeeded: bool) {
    if !succeeded && request::withdraw(sheet, id, Why::ParentFailed) {
        return;
    }
    let now = sheet.now;
    match sheet.edit::<Entry>(id).and_then(|entry| entry.request.as_mut()) {
        Some(request) => {
            request.after = None;
            if request.due < now {
                (request.due, request.made, request.dated) = (now, now, false);
            }
            route::place(sheet, id);
        }
        None => route::unpark(sheet, id),
    }
}

/// When a job counts as overdue unless it succeeds first.
pub(crate) fn success_due(job: &Job) -> Option<Moment> {
    let since = job.state.last_success.or(job.state.rare().watched_since)?;
    Some(since + job.spec.options.must_succeed_within?)
}

/// Raises an alert if a watched job is overdue, and again after each further period.
pub(crate) fn watch(sheet: &mut Sheet, id: &RecordId, job_id: &RecordId, since: Moment) {
    let job = sheet.live_job(job_id).filter(|job| job.state.rare().watched_since == Some(since));
    let terms = job.and_then(|job| {
        let within = job.spec.options.must_succeed_within?;
        Some((success_due(job)?, within, request::alerted(&job.spec)))
    });
    let Some((due, within, hook)) = terms else { return sheet.remove(id) };
    let now = sheet.now;
    if let Some(hook) = hook.filter(|_| due <= now) {
        let message = format!("it has not succeeded within {}", format_duration(within));
        let job = job_id.key.to_string();
        let alert = Alert { event: AlertKind::Overdue, job, run: None, at: now.into(), message };
        request::alert(sheet, &hook, &alert);
    }
    let (route, next) =
        if due <= now { (Route::overdue(), now + within) } else { (Route::chores(Via::Any), due) };
    sheet.set_place(id, Some(route.queue().at(next)));
}

/// Whether a review has anything to do with this entry.
pub(crate) fn concerns(sheet: &Sheet, what: &Review, key: &str, entry: &Entry) -> bool {
    let Some(trigger) = &entry.trigger else { return false };
    let timing = &trigger.spec.timing;
    match what {
        Review::Orphans => !trigger.state.orphaned && declared::is_orphan(sheet, key, trigger),
        Review::Calendar(changed) => timing
            .calendar
            .as_ref()
            .is_some_and(|name| name == changed || sheet.view.calendars.depends_on(name, changed)),
        Review::Zones => true,
    }
}

pub(crate) fn review(sheet: &mut Sheet, what: &Review, id: &RecordId) {
    match what {
        Review::Orphans => _ = declared::mark_if_orphaned(sheet, id),
        Review::Calendar(_) | Review::Zones => edit::retime(sheet, id),
    }
}
