//! What becomes of a due entry that a node has locked.

use std::time::Duration;

use super::gates::Closed;
use super::history::Why;
use super::hold::{self, Blocker};
use super::overlap::{self, Meeting};
use super::reservations::Bid;
use super::{
    WorkingSet, alerts, backfill, declared, every_node, gates, kinds, occurrences, paused, request,
    reservations, route, runs, share, triggers, turns,
};
use crate::model::{
    Cause, Chore, Entry, Firing, Moment, Node, Overlap, QueueLane, Record, RecordId, Route, Space,
    Stop, Via, Wait,
};

/// How long an entry steps aside for a record that another transaction holds.
const WHILE_BUSY: Duration = Duration::from_millis(25);
/// How long it steps aside for a rerun or retry, or a backfill for a scheduled fire.
const WHILE_OWED: Duration = Duration::from_millis(250);
/// How often one that cannot be read is tried again, in case it has been mended.
pub(crate) const WHILE_BROKEN: Duration = Duration::from_secs(5);

/// The node that claims.
#[derive(Clone, Copy)]
pub(crate) struct Claimant<'a> {
    pub node: &'a Node,
    pub has_slot: bool,
    /// Triggers of the namespace, if [`share::may_crowd`] asked for them.
    pub rivals: &'a [Record],
}

pub(crate) enum Step {
    /// A run of this job, with this number, has started on the node.
    Started(RecordId, i64),
    /// It has left the head of its queue without a run.
    Moved,
    /// It stays, for want of a slot.
    NoSlot,
    /// It stays, because its kind or its group is at its limit, until this instant if that is known.
    Limited(Option<Moment>),
    /// It cannot be used, for this reason, and has been stepped around.
    Broken(String),
}

/// The other records that `step` reads. Some are known only once others have been read.
pub(crate) fn needs(records: &WorkingSet, id: &RecordId, needed: &mut Vec<RecordId>) {
    let Some(entry) = records.get::<Entry>(id) else { return };
    if !entry.starts_own_job(id) {
        let job_id = entry.job_id(id);
        needed.extend(entry.request.as_ref().and_then(|request| request.fire.trigger_id(&job_id)));
        needed.push(job_id);
    }
    let Some(subject) = records.subject(id) else { return };
    needed.extend(gates::of(subject.job_id, subject.job, &records.cluster));
    if every_node::is_every_node(subject) {
        needed.extend(
            every_node::recipients(subject, records).into_iter().map(|(_, request)| request),
        );
    }
}

pub(crate) fn step(records: &mut WorkingSet, id: &RecordId, claimant: Claimant) -> Step {
    if records.any_busy(|needed| needs(records, id, needed)) {
        route::give_way(records, id, WHILE_BUSY);
        return Step::Moved;
    }
    let fault =
        records.any_fault(|needed| needs(records, id, needed)).or_else(|| records.fault(id));
    match fault.map(String::from).map_or_else(|| decide(records, id, claimant), Err) {
        Ok(step) => step,
        Err(why) => {
            route::defer(records, id, WHILE_BROKEN);
            Step::Broken(why)
        }
    }
}

fn decide(records: &mut WorkingSet, id: &RecordId, claimant: Claimant) -> Result<Step, String> {
    let Claimant { node, has_slot, rivals } = claimant;
    let Some(subject) = records.subject(id) else {
        if id.space != Space::REQUEST {
            return Err("its job does not exist".into());
        }
        records.remove(id);
        return Ok(Step::Moved);
    };
    let job_id = subject.job_id.clone();
    let route =
        route::of(subject, &records.cluster, records.now).filter(|&(_, due)| due <= records.now);
    let Some((route, due)) = route else { return Ok(moved(records, id)) };
    if let Via::Node(tied) = route.via
        && tied != node.id
    {
        if records.cluster.node(tied).is_none() {
            records.locks_cluster = true;
            request::withdraw(records, id, Why::NodeGone);
        }
        return Ok(moved(records, id));
    }
    if !node.can_run(&route.kind, route.tag.as_deref()) {
        return Ok(moved(records, id));
    }
    if !declared::declares(records, node, subject) {
        declared::pass_on(records, id);
        return Ok(Step::Moved);
    }
    if subject.job.spec.inherits.is_some() && kinds::inherit_at_claim(records, &job_id, node) {
        // It may now need another node, or a key that has not been read.
        return Ok(moved(records, id));
    }
    let Some(subject) = records.subject(id) else { return Ok(Step::Moved) };
    if let Some(hold) = hold::by_order(subject, records) {
        return Ok(wait(records, id, &job_id, hold));
    }
    if subject.entry.trigger.is_some() && triggers::drop_what_is_not_owed(records, id)? {
        return Ok(moved(records, id));
    }

    let Some(job) = records.job(&job_id) else { return Ok(Step::Moved) };
    let gates = gates::of(&job_id, job, &records.cluster);
    gates.iter().for_each(|gate| gates::follow_clock(records, gate));
    let Some(subject) = records.subject(id) else { return Ok(Step::Moved) };
    if every_node::is_every_node(subject) {
        every_node::fan_out(records, id, &job_id)?;
        return Ok(moved(records, id));
    }
    let is_trigger = subject.entry.trigger.is_some();
    let waits = subject.job.spec.options.overlap == Overlap::Wait;
    let over_its_share = share::wait(subject, records, node, rivals);
    match hold::by_runs(subject, records, Some(node.id)) {
        Some(Blocker::Gate(closed)) if !gates::has_line(&closed.gate) => {
            return Ok(stay(records, id, route, node, &closed));
        }
        Some(hold) => return Ok(wait(records, id, &job_id, hold)),
        None if !over_its_share.is_zero() => {
            step_aside(records, id, over_its_share);
            return Ok(Step::Moved);
        }
        None if backfill::gives_way(subject, records) => {
            return Ok(wait(records, id, &job_id, Blocker::Owed));
        }
        None if has_slot => {}
        None if route.lane == QueueLane::Preempt => {
            records.edit_or_new::<Entry>(id).routing.preempted = true;
            return Ok(moved(records, id));
        }
        None => return Ok(Step::NoSlot),
    }

    let delay = backfill::delay(subject.job, due, records.now);
    if let Some(place) = (!gates.is_empty()).then(|| records.place_of(id).cloned()).flatten() {
        reservations::passed(records, &gates, &place);
    }
    let fire = if is_trigger {
        triggers::advance(records, id, &job_id)?
    } else {
        take_request(records, id)?
    };
    let Some(fire) = fire else { return Ok(moved(records, id)) };
    if fire.cause != Cause::Backfill {
        backfill::started(records, &job_id, delay);
    }
    let Some(number) = runs::start(records, id, &job_id, fire, node.id) else {
        return Ok(Step::Moved);
    };
    if let Some(entry) = records.edit::<Entry>(id) {
        entry.routing.preempted = false;
    }
    route::place(records, id);
    // Spares the next claim from finding that a fire which is already due has to wait.
    if waits && records.place_of(id).is_some_and(|place| Moment::from(place.at) <= records.now) {
        meet_running(records, id, &job_id, number);
    }
    Ok(Step::Started(job_id, number))
}

fn moved(records: &mut WorkingSet, id: &RecordId) -> Step {
    route::place(records, id);
    Step::Moved
}

fn wait(records: &mut WorkingSet, id: &RecordId, job_id: &RecordId, hold: Blocker) -> Step {
    match hold {
        Blocker::After(parent) => route::park(records, id, &Wait::Success(parent)),
        Blocker::Predecessors(_) => route::place(records, id),
        Blocker::Paused(scope, pause) => paused::park(records, id, scope, &pause),
        Blocker::Running(run) => meet_running(records, id, job_id, run.number),
        Blocker::Owed => step_aside(records, id, WHILE_OWED),
        Blocker::Gate(closed) => join_line(records, id, closed.gate),
    }
    Step::Moved
}

/// Those that it lets go first may need its keys.
fn step_aside(records: &mut WorkingSet, id: &RecordId, lasting: Duration) {
    turns::give_up(records, id);
    route::defer(records, id, lasting);
}

/// Puts an entry in the line of a key, with the turn at the keys that it has passed.
fn join_line(records: &mut WorkingSet, id: &RecordId, key: RecordId) {
    let Some(subject) = records.subject(id) else { return };
    let Some((route, due)) = route::of(subject, &records.cluster, records.now) else { return };
    let order = turns::order(subject, &route, due);
    let keys = gates::of_keys(&subject.job.spec, &records.cluster);
    let passed = keys.iter().position(|gate| *gate == key).unwrap_or(0);
    turns::set(records, id, &keys[..passed], order);
    route::park(records, id, &Wait::Turn(key));
}

/// Leaves an entry at the head of its queue, all of which the same gate holds back.
fn stay(
    records: &mut WorkingSet,
    id: &RecordId,
    route: Route,
    node: &Node,
    closed: &Closed,
) -> Step {
    let (queue, shared) =
        (records.queue_of(route.clone()), gates::of_route(&route, &records.cluster));
    // One that was queued before its group had a limit must not block the common queue.
    let Some(place) = records.place_of(id).filter(|place| place.queue == queue).cloned() else {
        return moved(records, id);
    };
    reservations::refused(
        records,
        &shared,
        Bid { route: &route, place: &place, node: Some(node.id) },
        closed,
    );
    Step::Limited(closed.why.until())
}

/// Applies the overlap rule to a fire whose job is running.
fn meet_running(records: &mut WorkingSet, id: &RecordId, job_id: &RecordId, number: i64) {
    let Some(subject) = records.subject(id) else { return };
    let request = subject.request();
    // It waits for one run in particular, so the end of another does not make it the next in line.
    let tied =
        request.is_some_and(|it| it.fire.node.is_some() || alerts::folds(subject.job, &it.fire));
    let meeting = overlap::meet(subject, number, records.now);
    match meeting {
        Meeting::Skip => {
            if request::withdraw(records, id, Why::Overlapped) == 0 {
                let _ = triggers::skip_through(records, id, records.now, Why::Overlapped);
                route::place(records, id);
            }
            return;
        }
        Meeting::Replace => _ = runs::stop(records, job_id, number, Stop::Replaced),
        Meeting::Wait | Meeting::WaitUntil(_) => {}
    }
    let turn = Wait::Turn(job_id.clone());
    route::park(records, id, &turn);
    if let Meeting::WaitUntil(at) = meeting {
        // Even the job's own trigger has to stand in the queue, for the chore to find it.
        records.set_place(id, Some(turn.queue().at(at)));
        records.add_chore(Chore::Release { queue: turn.queue().0 }, Via::Any, at);
    }
    if records.place_of(id).is_some()
        && let Some(job) = records.job_mut(job_id)
    {
        job.state.waiters.any = true;
        job.state.waiters.mixed |= tied;
    }
}

/// Takes a request's fire, and leaves the next of its series in its place.
fn take_request(records: &mut WorkingSet, id: &RecordId) -> Result<Option<Firing>, String> {
    let Some(subject) = records.subject(id) else { return Ok(None) };
    let Some(request) = subject.request() else { return Ok(None) };
    let Some((next, nominal)) = occurrences::next(records, subject.job_id, request)? else {
        return Ok(request::take(records, id).map(|request| request.fire));
    };
    Ok(records.edit_or_new::<Entry>(id).request.as_mut().map(|request| {
        let fire = request.fire.clone();
        (request.fire.scheduled, request.fire.nominal, request.due) = (next, nominal, next);
        fire
    }))
}
