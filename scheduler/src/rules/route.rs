//! Which queue an entry stands in, and which nodes look there.

use std::time::Duration;

use super::{Sheet, Subject, View, hold};
use crate::model::{
    Cause, Entry, Lane, Moment, Node, Overlap, Queue, RecordId, Route, Space, Via, Wait,
};
use crate::schedule::Misfire;

/// Where an entry belongs if nothing holds it back, and from when. `None` if it will not fire.
pub(crate) fn of(subject: Subject, view: &View, now: Moment) -> Option<(Route, Moment)> {
    let Subject { entry, job, job_id, .. } = subject;
    let options = &job.spec.options;
    let replaces = options.overlap == Overlap::Replace && !entry.routing.preempted;
    let on_time = if replaces { Lane::Preempt } else { Lane::Scheduled };
    let (lane, priority, at) = if let Some(request) = subject.request() {
        let fire = &request.fire;
        match fire.cause {
            Cause::Enqueued | Cause::Backfill => (Lane::Backlog, fire.priority, request.due),
            // One step up, or a scheduled job's retry would wait behind every queued job.
            _ if fire.failures > 0 => (Lane::Backlog, fire.priority.saturating_add(1), request.due),
            _ if request.series.is_some() => (Lane::Backlog, fire.priority, request.due),
            _ => (on_time, fire.priority, request.due),
        }
    } else {
        let (key, trigger) = subject.trigger.filter(|(_, trigger)| !trigger.state.orphaned)?;
        let due = trigger.due(key)?;
        // A single late fire is no backlog, and must not wait behind one.
        let catching_up = trigger.spec.options.misfire == Misfire::FireAll
            && trigger.state.streak.is_some()
            && hold::policy(&trigger.spec.options).threshold < now.since(due);
        (if catching_up { Lane::Backlog } else { on_time }, trigger.spec.options.priority, due)
    };
    let limited = view.limit_on(&job_id.key).map(|(group, _)| group.into());
    let (kind, tag) = (job.spec.kind.clone(), options.requires_tag.clone());
    Some((Route { lane, priority, kind, tag, limited, via: entry.via() }, at))
}

/// Puts an entry where it belongs. Whether something holds it back is found out when it is due.
pub(crate) fn place(sheet: &mut Sheet, id: &RecordId) {
    let Some(subject) = sheet.subject(id) else { return };
    let parked = subject.entry.routing.parked_from.is_some();
    let route = of(subject, &sheet.view, sheet.now);
    let place = route.map(|(route, at)| sheet.queue_of(route).at(at));
    sheet.set_place(id, place);
    if parked && let Some(entry) = sheet.edit::<Entry>(id) {
        entry.routing.parked_from = None;
    }
}

/// Takes an entry out of every claim's way until what it waits for has happened.
pub(crate) fn park(sheet: &mut Sheet, id: &RecordId, wait: &Wait) {
    let Some(subject) = sheet.subject(id) else { return };
    let Some((route, at)) = of(subject, &sheet.view, sheet.now) else { return };
    let repeated = subject.request().is_some_and(|request| request.fire.attempt > 1);
    // Those who wait for a turn are woken in order: reruns and retries, then by instant. Enqueued
    // jobs go by priority first, for which a step counts as more than any real wait.
    let order = match (repeated, id.space) {
        (true, _) => Moment::MIN,
        (false, Space::ENQUEUED) => {
            let step = Duration::from_secs(86_400 * 365) * u32::from(route.priority.unsigned_abs());
            if route.priority > 0 { at - step } else { at + step }
        }
        (false, _) => at,
    };
    // A job's own trigger needs no queue: whoever ends the run has its record in hand.
    let own_turn = *wait == Wait::Turn(id.clone());
    let from = sheet.queue_of(route);
    sheet.set_place(id, (!own_turn).then(|| wait.queue().at(order)));
    if let Some(entry) = sheet.edit::<Entry>(id) {
        entry.routing.parked_from = Some(Box::new((from.0, at)));
    }
}

/// Sends a parked record back to where it came from.
pub(crate) fn unpark(sheet: &mut Sheet, id: &RecordId) {
    let from = sheet.edit::<Entry>(id).and_then(|entry| entry.routing.parked_from.take());
    // What cannot be read goes where nodes will look at it again.
    let lost = || Route::chores(Via::Any).queue().at(sheet.now);
    let place = from.map_or_else(lost, |from| Queue(from.0).at(from.1));
    sheet.set_place(id, Some(place));
}

/// Leaves a record in its queue, to be looked at again after a while.
pub(crate) fn defer(sheet: &mut Sheet, id: &RecordId, by: Duration) {
    let place = sheet.place_of(id).map(|place| place.queue.clone().at(sheet.now + by));
    sheet.set_place(id, place);
}

/// Whether a node takes records from a queue: to run them, or to send on those whose node is gone.
pub(crate) fn serves(node: &Node, route: &Route, view: &View) -> bool {
    let fits = |node: &Node| node.takes_work() && node.can_run(&route.kind, route.tag.as_deref());
    match route.via {
        Via::Node(id) if id == node.id => route.lane == Lane::Chores || fits(node),
        Via::Node(id) => view.node(id).is_none(),
        Via::Any => route.lane == Lane::Chores || fits(node),
        Via::Manifest(manifest) => {
            let served = || view.nodes.iter().any(|peer| peer.manifest == manifest && fits(peer));
            fits(node) && (node.manifest == manifest || !served())
        }
    }
}
