//! Who goes next at a key.
//!
//! The due jobs of a key stand in its *line*, a queue that no claim reads. While the key has room,
//! the first of them is *called*: it gets the turn, and moves to its ready queue. The next is
//! called when that one has started, so a key's jobs start in order, and a key takes up one place
//! in the ready queues however many wait behind it.

use std::time::Duration;

use super::gates::{self, Closure};
use super::{Subject, WorkingSet, pause, paused, route, turns};
use crate::model::{Entry, Gate, Moment, Queue, QueueLane, RecordId, Scope, Space, Wait};

/// How soon a key is looked at again while jobs are coming back from a pause.
const WHILE_RETURNING: Duration = Duration::from_millis(250);
/// For so many calls, a fair key goes a microsecond ahead of those that have had more.
const HEAD_START: u32 = 1000;

pub(crate) fn queue(gate: &RecordId) -> Queue {
    Wait::Turn(gate.clone()).queue()
}

/// Why a key does not let an entry of this order start, if it does not.
pub(super) fn closed(
    records: &WorkingSet,
    gate: &RecordId,
    id: &RecordId,
    order: Moment,
) -> Option<Closure> {
    if let Err(why) = gates::room(records, gate, None) {
        return Some(why);
    }
    let Gate { turns, waiters, .. } = records.get(gate)?;
    match turns.first() {
        _ if !paused::ended(records, gate).is_empty() => Some(Closure::Behind(None)),
        Some(first) if first.entry == *id || order < first.order => None,
        Some(first) => Some(Closure::Behind(Some(first.entry.clone()))),
        None => waiters.any.then_some(Closure::Behind(None)),
    }
}

/// Readies a locked gate to be served, and says whether its line is worth reading.
pub(crate) fn wants_next(records: &mut WorkingSet, gate: &RecordId) -> bool {
    gates::follow_clock(records, gate);
    // The jobs behind a gate that cannot be read go on to the claims, which report it.
    let waits =
        records.fault(gate).is_some() || records.get::<Gate>(gate).is_some_and(|it| it.waiters.any);
    waits && gates::has_line(gate) && gates::room(records, gate, None).is_ok()
}

/// Notes which of a key's [ended](paused::ended) pauses hold nothing any more, and says whether all do.
pub(crate) fn has_all_back(records: &mut WorkingSet, gate: &RecordId, emptied: &[Scope]) -> bool {
    let ended = paused::ended(records, gate);
    if !ended.is_empty() {
        records
            .edit_or_new::<Gate>(gate)
            .paused
            .retain(|it| !(ended.contains(it) && emptied.contains(it)));
    }
    let all_back = ended.iter().all(|scope| emptied.contains(scope));
    if !all_back {
        gates::look_again(records, gate, records.now + WHILE_RETURNING);
    }
    all_back
}

/// Whether one who stands here in a line would be called before any who has been.
pub(crate) fn is_next(records: &WorkingSet, gate: &RecordId, order: Moment) -> bool {
    let first = records.get::<Gate>(gate).and_then(|gate| gate.turns.first());
    first.is_none_or(|first| order < first.order)
}

pub(crate) enum Served {
    Done,
    /// All that were locked had to be passed over, and more stand behind them.
    Further,
    /// Another transaction holds the one who is next.
    Busy,
}

/// Calls the first of a line that can run. `front` is the line up to one past the `locked` first.
pub(crate) fn serve(
    records: &mut WorkingSet,
    gate: &RecordId,
    front: &[(Moment, RecordId)],
    locked: usize,
) -> Served {
    let (line, mut rest) = (queue(gate), front);
    while let [(order, id), behind @ ..] = rest {
        if !is_next(records, gate, *order) {
            return Served::Done;
        } else if front.len() - rest.len() == locked {
            return Served::Further;
        } else if !records.holds(id) {
            return Served::Busy;
        }
        rest = behind;
        let is_there = |it: &WorkingSet| it.place_of(id).is_some_and(|place| place.queue == line);
        if is_there(records) && !pass_over(records, gate, id) {
            call(records, gate, id, *order);
            // It begins again if a change of limits has put its keys in another order.
            if is_there(records) {
                return Served::Further;
            }
            break;
        }
    }
    if rest.is_empty()
        && let Some(gate) = records.edit::<Gate>(gate)
    {
        gate.waiters.any = false;
    }
    Served::Done
}

/// Takes an entry out of a line if it would only hold up those behind it.
fn pass_over(records: &mut WorkingSet, gate: &RecordId, id: &RecordId) -> bool {
    let Some(subject) = records.subject(id) else {
        route::unpark(records, id);
        return true;
    };
    if let Some((scope, pause)) = pause::holding(subject, &records.cluster, records.now) {
        let pause = pause.clone();
        // Other pauses are kept in records that are not locked, and so are left to a claim.
        if id.space == Space::ENQUEUED && pause::keeper(&scope).space == Space::SETTINGS {
            paused::park(records, id, scope, &pause);
            return true;
        }
    }
    let is_stranded = records.fault(gate).is_some() || !has_a_node(subject, records);
    if is_stranded {
        turns::give_up(records, id);
        route::make_ready(records, id);
    }
    is_stranded
}

/// Whether some node can run it. While none takes any work, no job is in another's way.
fn has_a_node(subject: Subject, records: &WorkingSet) -> bool {
    let cluster = &records.cluster;
    let mut workers = cluster.nodes.iter().filter(|node| node.takes_work()).peekable();
    route::of(subject, cluster, records.now).is_some_and(|(route, _)| {
        workers.peek().is_none() || workers.any(|node| route::serves(node, &route, cluster))
    })
}

fn call(records: &mut WorkingSet, gate: &RecordId, id: &RecordId, order: Moment) {
    turns::add(records, id, gate, order);
    route::place(records, id);
    let ready = records.place_of(id).filter(|place| place.queue.is_ready());
    if let Some(queue) = ready.map(|place| place.queue.clone())
        && let Some(at) = fair_instant(records, gate, id)
    {
        records.set_place(id, Some(queue.at(at)));
        let called = &mut records.edit_or_new::<Gate>(gate).called;
        *called = called.saturating_add(1);
    }
}

/// A job with a fair key joins its ready queue at the back, however long it has been due.
fn fair_instant(records: &WorkingSet, gate: &RecordId, id: &RecordId) -> Option<Moment> {
    let (subject, cluster) = (records.subject(id)?, &records.cluster);
    let (route, due) = route::of(subject, cluster, records.now)?;
    let is_fair = gates::of_keys(&subject.job.spec, cluster)
        .iter()
        .any(|key| gates::limit(cluster, key).fair);
    // Calls may share an instant, and a store orders equal ones as it likes.
    let ahead = HEAD_START.saturating_sub(records.get::<Gate>(gate)?.called);
    (is_fair && route.lane == QueueLane::Backlog && due <= records.now)
        .then(|| records.now - Duration::from_micros(ahead.into()))
}

/// Takes the turn from those who are no longer on their way to a start, or who could deadlock because
/// their keys now come in another order. They must have been read.
pub(crate) fn drop_stale_turns(records: &mut WorkingSet, gate: &RecordId) {
    let is_on_its_way = |id: &RecordId| {
        records.subject(id).is_some_and(|subject| {
            let keys = gates::of_keys(&subject.job.spec, &records.cluster);
            subject.entry.routing.turns.contains(&gate.key)
                && turns::are_at_first_of(subject, &keys)
                && has_a_node(subject, records)
        })
    };
    let Some(Gate { turns, .. }) = records.get(gate) else { return };
    let kept: Vec<_> = turns.iter().filter(|turn| is_on_its_way(&turn.entry)).cloned().collect();
    if kept.len() < turns.len() {
        records.edit_or_new::<Gate>(gate).turns = kept;
    }
}

/// The key at which others could start right behind this entry, and how many of them at most.
pub(crate) fn room_behind(records: &WorkingSet, id: &RecordId) -> Option<(RecordId, usize)> {
    let gate = gates::id(records.get::<Entry>(id)?.routing.turns.last()?);
    let stored = records.holds(&gate).then(|| records.get::<Gate>(&gate))??;
    // Another who has been called comes before those in the line.
    let leads = stored.waiters.any && matches!(&stored.turns[..], [only] if only.entry == *id);
    let room = gates::room(records, &gate, None).ok()? - 1;
    (leads && room > 0).then_some((gate, room))
}

/// If one who stands in a line needs only its turn to join this ready queue: its instant there.
pub(crate) fn follows_into(
    records: &WorkingSet,
    gate: &RecordId,
    id: &RecordId,
    ready: &Queue,
) -> Option<Moment> {
    let subject = records.holds(id).then(|| records.subject(id))??;
    let (route, due) = route::of(subject, &records.cluster, records.now)?;
    let fits = records.place_of(id)?.queue == queue(gate)
        && gates::of_keys(&subject.job.spec, &records.cluster).last() == Some(gate)
        && route.queue() == *ready;
    fits.then(|| fair_instant(records, gate, id).map_or(due, |_| records.now))
}

/// Calls the one behind an entry that has just started, for the same claim to start it too.
pub(crate) fn call_follower(records: &mut WorkingSet, gate: &RecordId, id: &RecordId) -> bool {
    let Some(order) = records.place_of(id).map(|place| place.at.into()) else { return false };
    let may = is_next(records, gate, order) && gates::room(records, gate, None).is_ok();
    if may {
        call(records, gate, id, order);
    }
    may
}
