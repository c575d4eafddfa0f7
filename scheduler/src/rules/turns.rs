//! Turns at keys, and the order in which they are given.
//!
//! An entry that has been called from a key's line has that key's *turn* until it starts. Both the
//! entry and the gate note that. The gate's word counts, since an entry can be changed without it.

use std::time::Duration;

use super::{ClusterState, Subject, WorkingSet, gates};
use crate::model::{Cause, Entry, Gate, Moment, QueueLane, RecordId, Route, Space, Turn};

/// A step of priority counts as a wait this long. All 65,536 steps fit the range of instants.
const STEP: Duration = Duration::from_hours(80 * 24);
/// Below that range are three bands of this length, for those who go first whatever their priority.
const BAND: Duration = Duration::from_hours(1000 * 365 * 24);

/// Where an entry that is due `at` stands among those who wait, the earliest first.
///
/// Scheduled fires lead, as they do at the slots, unless their job is overrunning and would keep a
/// key to itself. Then come retries and reruns, the backlog by priority, and backfills.
pub(crate) fn order(subject: Subject, route: &Route, at: Moment) -> Moment {
    let fire = subject.request().map(|request| &request.fire);
    let tie = Duration::from_micros(fire.map_or(0, |fire| fire.sequence.into()));
    let in_band =
        |nth: u32, at: Moment| Moment::MIN + nth * BAND + at.since(Moment::default()).min(BAND);
    match (fire.filter(|fire| !fire.is_first_start()), route.lane) {
        (Some(fire), QueueLane::Backlog) => in_band(2, fire.scheduled + tie),
        (Some(fire), _) => in_band(0, fire.scheduled),
        _ if fire.is_some_and(|fire| fire.origin() == Cause::Backfill) => Moment::MAX,
        (None, QueueLane::Backlog) => by_priority(route, at + tie),
        (None, _) if subject.job.state.last_ended <= at => in_band(1, at),
        (None, _) => at,
    }
}

/// The backlog goes by priority and then instant, and everything else by instant.
pub(super) fn by_priority(route: &Route, at: Moment) -> Moment {
    let priority = if route.lane == QueueLane::Backlog { route.priority } else { 0 };
    let lead = STEP * u32::from(priority.unsigned_abs());
    if priority > 0 { at - lead } else { at + lead }
}

/// Gives an entry the turn at these gates, which must be locked, and takes any others from it.
pub(super) fn set(records: &mut WorkingSet, id: &RecordId, keys: &[RecordId], order: Moment) {
    let Some(entry) = records.get::<Entry>(id) else { return };
    let held: Vec<_> = entry.routing.turns.iter().map(gates::id).collect();
    if held.is_empty() && keys.is_empty() {
        return;
    }
    for lost in held.into_iter().filter(|gate| !keys.contains(gate)) {
        if records.holds(&lost)
            && let Some(gate) = records.edit::<Gate>(&lost)
        {
            gate.turns.retain(|turn| turn.entry != *id);
        }
        records.stirred.push(lost);
    }
    keys.iter().for_each(|gate| note(records, gate, id, order));
    records.edit_or_new::<Entry>(id).routing.turns = keys.iter().map(|it| it.key.clone()).collect();
}

/// Gives an entry the turn at one more gate.
pub(super) fn add(records: &mut WorkingSet, id: &RecordId, gate: &RecordId, order: Moment) {
    note(records, gate, id, order);
    records.edit_or_new::<Entry>(id).routing.turns.push(gate.key.clone());
}

fn note(records: &mut WorkingSet, gate: &RecordId, id: &RecordId, order: Moment) {
    let turns = &mut records.edit_or_new::<Gate>(gate).turns;
    turns.retain(|turn| turn.entry != *id);
    let behind = turns.partition_point(|turn| turn.order <= order);
    turns.insert(behind, Turn { entry: id.clone(), order });
}

/// Notes that someone now stands in a key's line. If its gate is not locked, a chore will.
pub(super) fn join_line(records: &mut WorkingSet, gate: &RecordId) {
    if records.holds(gate) && records.fault(gate).is_none() {
        records.edit_or_new::<Gate>(gate).waiters.any = true;
    }
    if records.stirred.last() != Some(gate) {
        records.stirred.push(gate.clone());
    }
}

/// Takes all turns from an entry that starts, or is no longer about to.
pub(crate) fn give_up(records: &mut WorkingSet, id: &RecordId) {
    set(records, id, &[], Moment::MIN);
}

/// Whether this is another attempt at an enqueued job that lets none pass it meanwhile.
pub(super) fn keeps_place(subject: Subject) -> bool {
    subject.job.spec.options.strict_order
        && subject.id.space == Space::ENQUEUED
        && subject.request().is_some_and(|request| !request.fire.is_first_start())
}

/// Whether the turns that an entry has are those at the first of these keys, in whatever order.
pub(super) fn are_at_first_of(subject: Subject, keys: &[RecordId]) -> bool {
    let held = &subject.entry.routing.turns;
    keys.get(..held.len()).is_some_and(|first| first.iter().all(|gate| held.contains(&gate.key)))
}

/// Whether a fair key has called an entry, which then joins the line of its next key at the back.
pub(super) fn has_fair_turn(subject: Subject, cluster: &ClusterState) -> bool {
    subject.entry.routing.turns.iter().any(|key| gates::limit(cluster, &gates::id(key)).fair)
}

/// The key in whose line an entry belongs next, if any. Turns that it can no longer use are given up.
///
/// An enqueued job that is due goes straight to its first key. Anything else is found by a claim,
/// and joins a line only if it has to wait.
pub(super) fn next_key(records: &mut WorkingSet, id: &RecordId, is_due: bool) -> Option<RecordId> {
    let subject = records.subject_without_origin(id)?;
    let keys = gates::of_keys(&subject.job.spec, &records.cluster);
    let mut passed = subject.entry.routing.turns.len();
    if !(are_at_first_of(subject, &keys) && (is_due || keeps_place(subject))) {
        give_up(records, id);
        passed = 0;
    }
    keys.into_iter().nth(passed).filter(|_| is_due && (passed > 0 || id.space == Space::ENQUEUED))
}
