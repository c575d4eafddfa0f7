//! Coming back from a future that the store's clock has left.

use std::time::Duration;

use super::history::{self, Why};
use super::{WorkingSet, request, route, triggers};
use crate::model::{
    Chore, Entry, Gate, Moment, Node, RecordId, StoredJob, StoredPause, StoredTrigger,
};
use crate::schedule::Schedule;

/// Brings a record back to the present. The instants that a trigger ran in that future are not run
/// again unless `repeat`. Returns whether it moved.
pub(crate) fn reanchor(records: &mut WorkingSet, id: &RecordId, repeat: bool) -> bool {
    let before = records.place_of(id).cloned();
    // A chore that is done early does no harm, but one that is done late keeps others waiting.
    if records.get::<Chore>(id).is_some() || records.get::<Gate>(id).is_some() {
        route::defer(records, id, Duration::ZERO);
        return false;
    }
    job(records, id);
    own_pauses(records, id);
    let changed = request(records, id) | trigger(records, id, repeat);
    // One that stepped aside for a moment did so by the wrong clock.
    if changed || before.as_ref().is_some_and(|place| place.queue.is_ready()) {
        route::place(records, id);
    }
    before.as_ref() != records.place_of(id)
}

/// Rewriting them also refuses whatever a node decided by the wrong clock and has yet to commit.
pub(crate) fn settings(records: &mut WorkingSet) {
    let now = records.now;
    let settings = records.settings_mut();
    settings
        .pause
        .iter_mut()
        .chain(settings.group_pauses.values_mut())
        .chain(settings.batch_pauses.values_mut())
        .chain(settings.kind_pauses.values_mut())
        .for_each(|it| pause(it, now));
}

/// A node that is silent now counts as such from now.
pub(crate) fn node(records: &mut WorkingSet, id: &RecordId) {
    let now = records.now;
    if let Some(node) = records.edit::<Node>(id).filter(|node| now < node.checked_in) {
        node.misread.get_or_insert(node.checked_in);
        (node.checked_in, node.manifest_since) = (now, node.manifest_since.min(now));
    }
}

fn own_pauses(records: &mut WorkingSet, id: &RecordId) {
    let now = records.now;
    if records.job(id).is_some_and(|job| job.state.rare().pause.is_some()) {
        let own = records.job_mut(id).and_then(|job| job.state.rare_mut().pause.as_mut());
        own.into_iter().for_each(|it| pause(it, now));
    }
    if records.trigger(id).is_some_and(|trigger| trigger.state.pause.is_some()) {
        let own = records.trigger_mut(id).and_then(|trigger| trigger.state.pause.as_deref_mut());
        own.into_iter().for_each(|it| pause(it, now));
    }
}

fn pause(pause: &mut StoredPause, now: Moment) {
    let ahead = pause.since.since(now);
    pause.since = pause.since.min(now);
    pause.renewed = pause.renewed.map(|renewed| renewed.min(now));
    pause
        .earlier
        .iter_mut()
        .for_each(|(start, end)| (*start, *end) = (now.min(*start), now.min(*end)));
    pause.until = pause.until.map(|until| match (pause.resumed, pause.dated) {
        (true, _) => until.min(now),
        (false, true) => until,
        (false, false) => until - ahead,
    });
}

fn job(records: &mut WorkingSet, id: &RecordId) {
    let now = records.now;
    if records.job(id).is_some_and(|job| job.state.last_ended.max(job.state.busy_since) > now)
        && let Some(StoredJob { state, .. }) = records.job_mut(id)
    {
        (state.last_ended, state.busy_since) = (state.last_ended.min(now), now);
        state.last_success = state.last_success.map(|success| success.min(now));
    }
    if records.job(id).is_some_and(|job| job.state.rare().returned_at > Some(now)) {
        records
            .job_mut(id)
            .into_iter()
            .for_each(|job| job.state.rare_mut().returned_at = Some(now));
    }
}

/// Returns whether it belongs in another place now.
fn request(records: &mut WorkingSet, id: &RecordId) -> bool {
    let now = records.now;
    let request = records.get::<Entry>(id).and_then(|entry| entry.request.as_ref());
    let is_ahead = request.is_some_and(|request| now < request.made);
    // The rest of a series that has yet to come is the trigger's own to fire.
    if request.is_some_and(|request| request.series.is_some() && now < request.fire.scheduled) {
        // It counts the first of them as handled, though, so history has to say what became of that.
        let job = records.get::<Entry>(id).map(|entry| entry.job_id(id));
        if let Some((job, taken)) = job.zip(request::take(records, id)) {
            history::not_run(records, &job, &taken.fire, None, Why::Reanchored);
        }
        return false;
    }
    if is_ahead && let Some(request) = &mut records.edit_or_new::<Entry>(id).request {
        request::recount(request, now);
        // One that follows another job must stay where that job's end will look for it.
        return request.after.is_none();
    }
    false
}

fn trigger(records: &mut WorkingSet, id: &RecordId, repeat: bool) -> bool {
    let now = records.now;
    let moved =
        triggers::with_table(records, id, |records, table, StoredTrigger { spec, state }| {
            let ahead = state.streak.filter(|&(_, last)| now < last);
            // The instants of a fixed delay never come again.
            let ran =
                ahead.filter(|_| !repeat && !matches!(spec.timing.schedule, Schedule::AfterRun(_)));
            let cursor = match state.since > now {
                true => table.skip_through(table.begin(now.into()), now.into()).0,
                false => table.rewind(state.cursor(), now.into()),
            };
            let within =
                ran.filter(|&(first, _)| cursor.next().is_some_and(|next| first <= next.into()));
            let cursor =
                within.map_or(cursor, |(_, last)| table.skip_through(cursor, last.into()).0);
            let next = cursor.next().map(Moment::from);
            let sooner = next.is_some_and(|next| state.next().is_none_or(|old| next < old));
            let moves = sooner && !state.cursor.awaits_run() && !spec.timing.is_one_shot();
            if (moves || state.since > now)
                && let Some(StoredTrigger { state, .. }) = records.trigger_mut(id)
            {
                state.since = state.since.min(now);
                if moves {
                    (state.cursor, state.streak) =
                        (cursor.convert(), state.streak.filter(|_| ahead.is_none()));
                    state.spent = ran.map(Box::new).or(state.spent.take().filter(|_| !repeat));
                }
            }
            moves
        });
    moved == Ok(true)
}
