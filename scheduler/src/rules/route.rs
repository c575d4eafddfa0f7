//! Which queue an entry stands in, and which nodes look there.

use std::time::Duration;

use super::{ClusterState, Subject, WorkingSet, misfire, turns};
use crate::model::{
    Cause, Entry, Moment, Node, Overlap, Queue, QueueLane, RecordId, Route, Space, Via, Wait,
};
use crate::schedule::Misfire;

/// Where an entry belongs if nothing holds it back, and from when. `None` if it will not fire.
pub(crate) fn of(subject: Subject, cluster: &ClusterState, now: Moment) -> Option<(Route, Moment)> {
    let Subject { entry, job, job_id, .. } = subject;
    let options = &job.spec.options;
    let replaces = options.overlap == Overlap::Replace && !entry.routing.preempted;
    let on_time = if replaces { QueueLane::Preempt } else { QueueLane::Scheduled };
    let (lane, priority, at) = if let Some(request) = subject.request() {
        let fire = &request.fire;
        match fire.cause {
            // It stands in no queue until a notice lets it go.
            _ if job.state.unmet() > 0 => return None,
            Cause::Alert => (QueueLane::Alerts, fire.priority, request.due),
            Cause::Enqueued | Cause::Backfill => (QueueLane::Backlog, fire.priority, request.due),
            // One step up, or a scheduled job's retry would wait behind every queued job.
            _ if fire.failures > 0 => {
                (QueueLane::Backlog, fire.priority.saturating_add(1), request.due)
            }
            _ if request.series.is_some() || fire.origin() == Cause::Backfill => {
                (QueueLane::Backlog, fire.priority, request.due)
            }
            _ => (on_time, fire.priority, request.due),
        }
    } else {
        let (key, trigger) = subject.trigger.filter(|(_, trigger)| !trigger.state.orphaned)?;
        let due = trigger.due(key)?;
        // A single late fire is no backlog, and must not wait behind one.
        let catching_up = trigger.spec.options.misfire == Misfire::FireAll
            && trigger.state.streak.is_some()
            && misfire::policy(&trigger.spec.options).threshold < now.since(due);
        (if catching_up { QueueLane::Backlog } else { on_time }, trigger.spec.options.priority, due)
    };
    let limited = cluster.limited_group(&job_id.key).map(Into::into);
    let (kind, tag) = (job.spec.kind.clone(), options.requires_tag.clone());
    Some((Route { lane, priority, kind, tag, limited, via: entry.via() }, at))
}

/// Puts an entry where it belongs. Whether something holds it back is found out when it is due.
pub(crate) fn place(records: &mut WorkingSet, id: &RecordId) {
    let Some(subject) = records.subject_without_origin(id) else { return };
    let route = of(subject, &records.cluster, records.now);
    let parked = subject.entry.routing.parked_from.is_some();
    if subject.job.spec.options.has_keys() || !subject.entry.routing.turns.is_empty() {
        let is_due = route.as_ref().is_some_and(|&(_, at)| at <= records.now);
        if let Some(key) = turns::next_key(records, id, is_due) {
            return park(records, id, &Wait::Turn(key));
        }
    }
    enter(records, id, route, parked);
}

/// Puts an entry in its ready queue, past the lines of its keys.
pub(super) fn make_ready(records: &mut WorkingSet, id: &RecordId) {
    let route =
        records.subject_without_origin(id).and_then(|it| of(it, &records.cluster, records.now));
    enter(records, id, route, true);
}

fn enter(records: &mut WorkingSet, id: &RecordId, route: Option<(Route, Moment)>, parked: bool) {
    let place = route.map(|(route, at)| records.queue_of(route).at(at));
    records.set_place(id, place);
    if parked && let Some(entry) = records.edit::<Entry>(id) {
        entry.routing.parked_from = None;
    }
}

/// Takes an entry out of every claim's way until what it waits for has happened.
pub(crate) fn park(records: &mut WorkingSet, id: &RecordId, wait: &Wait) {
    let Some(subject) = records.subject_without_origin(id) else { return };
    let Some((route, at)) = of(subject, &records.cluster, records.now) else { return };
    let fire = subject.request().map(|request| &request.fire);
    // A job's own fires go by instant, but for those that have begun and for backfills.
    let order = match wait {
        Wait::Turn(job) if job.space == Space::JOB => match fire {
            Some(fire) if !fire.is_first_start() => Moment::MIN,
            Some(fire) if fire.origin() == Cause::Backfill => Moment::MAX,
            _ => at,
        },
        Wait::Turn(_)
            if route.lane == QueueLane::Backlog
                && turns::has_fair_turn(subject, &records.cluster) =>
        {
            turns::order(subject, &route, records.now)
        }
        _ => turns::order(subject, &route, at),
    };
    match wait {
        Wait::Turn(gate) if gate.space == Space::GATE => turns::join_line(records, gate),
        _ => turns::give_up(records, id),
    }
    // A job's own trigger needs no queue: whoever ends the run has its record in hand.
    let own_turn = *wait == Wait::Turn(id.clone());
    let from = records.queue_of(route);
    records.set_place(id, (!own_turn).then(|| wait.queue().at(order)));
    if let Some(entry) = records.edit::<Entry>(id) {
        entry.routing.parked_from = Some(Box::new((from.0, at)));
    }
}

/// Sends a parked record back to where it came from.
pub(crate) fn unpark(records: &mut WorkingSet, id: &RecordId) {
    let has_keys =
        |entry: &Entry| entry.job.as_ref().is_some_and(|job| job.spec.options.has_keys());
    if id.space == Space::ENQUEUED && records.get(id).is_some_and(has_keys) {
        return place(records, id);
    }
    let from = records.edit::<Entry>(id).and_then(|entry| entry.routing.parked_from.take());
    // What cannot be read goes where nodes will look at it again.
    let lost = || Route::chores(Via::Any).queue().at(records.now);
    let place = from.map_or_else(lost, |from| Queue(from.0).at(from.1));
    records.set_place(id, Some(place));
}

/// Leaves a record in its queue, to be looked at again after a while.
pub(crate) fn defer(records: &mut WorkingSet, id: &RecordId, by: Duration) {
    let place = records.place_of(id).map(|place| place.queue.clone().at(records.now + by));
    records.set_place(id, place);
}

/// Defers a record that needs one which another transaction holds. That one may be deferring too,
/// for want of this record, and the two must not come back together.
pub(crate) fn give_way(records: &mut WorkingSet, id: &RecordId, about: Duration) {
    let by = about.mul_f64(0.5 + records.rng.f64());
    defer(records, id, by);
}

/// Whether a node takes records from a queue: to run them, or to send on those whose node is gone.
pub(crate) fn serves(node: &Node, route: &Route, cluster: &ClusterState) -> bool {
    let fits = |node: &Node| node.takes_work() && node.can_run(&route.kind, route.tag.as_deref());
    match route.via {
        Via::Node(id) if id == node.id => route.lane == QueueLane::Chores || fits(node),
        Via::Node(id) => cluster.node(id).is_none(),
        Via::Any => route.lane == QueueLane::Chores || fits(node),
        Via::Manifest(manifest) => {
            let served =
                || cluster.nodes.iter().any(|peer| peer.manifest == manifest && fits(peer));
            fits(node) && (node.manifest == manifest || !served())
        }
    }
}
