//! How things stand with a trigger, a job or a node.
//!
//! Pauses and overlaps reach a record only when it falls due, so a record alone does not say.
//! These functions ask the rules that a claim would ask, and change nothing.

use std::time::Duration;

use uuid::Uuid;

use super::{JobState, NodeState, TriggerState};
use crate::model::{
    Declared, Entry, FinalState, Moment, Node, NodeMode, QueueLane, RecordId, Run, Space,
    StoredTrigger,
};
use crate::rules::gates::{Closed, Closure};
use crate::rules::retirement::{self, Undeclared};
use crate::rules::{
    Subject, WorkingSet, declared, every_node, hold, misfire, pause, route, triggers,
};
use crate::schedule::{Cursor, Timetable};

/// However low a trigger's misfire threshold, it is not overdue before this.
pub(super) const LEAST_OVERDUE: Duration = Duration::from_secs(2);

/// The fires that a trigger still has before it.
#[derive(Clone, Copy)]
pub(super) struct Outlook {
    /// Stands at the first occurrence that is not going to be dropped for a pause or an overlap.
    pub cursor: Cursor,
    /// When the pauses that cover it expire.
    pub paused_until: Option<Moment>,
}

impl Outlook {
    pub fn due(&self, table: &Timetable, occurrence: jiff::Timestamp) -> Moment {
        Moment::from(table.due(occurrence)).max(self.paused_until.unwrap_or(Moment::MIN))
    }

    pub fn next_due(&self, table: &Timetable) -> Option<Moment> {
        self.cursor.next().map(|next| self.due(table, next))
    }
}

/// Whether a trigger or a job still owes work, and waits for a node that declares it. With no live
/// node at all, that is the one thing to say.
pub(super) fn is_unattended(records: &WorkingSet, what: Declared, id: &RecordId) -> bool {
    let Some(entry) = records.get::<Entry>(id) else { return false };
    let finished = entry.trigger.as_ref().is_some_and(|trigger| trigger.state.is_finished());
    let owes_work = what == Declared::Job || !finished;
    let standing = retirement::undeclared(&records.cluster, what, &id.key, entry);
    owes_work && standing == Some(Undeclared::Unattended) && !records.cluster.nodes.is_empty()
}

/// `None` if it does not fire until someone acts.
pub(super) fn outlook(
    subject: Subject,
    table: &Timetable,
    records: &WorkingSet,
) -> Option<Outlook> {
    let (_, trigger) = subject.trigger?;
    if trigger.state.ended || trigger.state.orphaned {
        return None;
    }
    let mut paused_until = None;
    let holding =
        |at: Option<Moment>| pause::holding(subject, &records.cluster, at.unwrap_or(records.now));
    while let Some((_, pause)) = holding(paused_until) {
        paused_until = Some(pause.until?);
    }
    let mut cursor = triggers::first_owed(subject, table, trigger.state.cursor(), records);
    let is_ahead = cursor.next().is_some_and(|next| records.now < table.due(next).into());
    if let Some(until) = paused_until.filter(|_| is_ahead && !trigger.spec.timing.is_one_shot()) {
        cursor = table.skip_through(cursor, table.due_through(until.into())).0;
    }
    if let Some(&(first, last)) = trigger.state.spent.as_deref()
        && cursor.next().is_some_and(|next| first <= next.into())
    {
        cursor = table.skip_through(cursor, last.into()).0;
    }
    Some(Outlook { cursor, paused_until })
}

/// `due` is what the trigger's [`outlook`] says.
pub(super) fn trigger(
    subject: Subject,
    trigger: &StoredTrigger,
    due: Option<Moment>,
    records: &WorkingSet,
) -> TriggerState {
    let is_its = |run: &Run| run.fire.trigger_id(subject.job_id).is_none_or(|id| id == *subject.id);
    let finished = trigger.state.is_finished();
    if trigger.state.orphaned {
        TriggerState::Orphaned
    } else if !finished && pause::holding(subject, &records.cluster, records.now).is_some() {
        TriggerState::Paused
    } else if subject.job.state.running.iter().any(is_its) {
        TriggerState::Running
    } else if finished {
        TriggerState::Finished
    } else if is_unattended(records, Declared::Trigger, subject.id) {
        TriggerState::Unattended
    } else if due.is_some_and(|due| due <= records.now) && is_blocked(subject, records) {
        TriggerState::Blocked
    } else if is_overdue(subject, due, records) {
        TriggerState::Overdue
    } else {
        TriggerState::Active
    }
}

/// What other runs do to a fire on every node that could take it.
pub(super) fn by_runs(subject: Subject, records: &WorkingSet) -> Option<hold::Blocker> {
    everywhere(subject, records, hold::by_runs)
}

/// What holds a fire back on every node that could take it. An every-node trigger fans out regardless.
fn everywhere<T>(
    subject: Subject,
    records: &WorkingSet,
    holds: fn(Subject, &WorkingSet, Option<Uuid>) -> Option<T>,
) -> Option<T> {
    let tied = subject.request().and_then(|request| request.fire.node);
    let suits = |node: &&Node| {
        tied.is_none_or(|id| id == node.id) && declared::suits(records, node, subject)
    };
    let on_each_node = || {
        let nodes = records.cluster.nodes.iter().filter(suits);
        nodes.map(|node| holds(subject, records, Some(node.id))).reduce(Option::and)?
    };
    let blocker = holds(subject, records, None).or_else(on_each_node);
    blocker.filter(|_| !every_node::is_every_node(subject))
}

/// Whether a run or a limit is in its way. Standing behind others at a gate that has room is no
/// excuse for a scheduled fire, or a line that has stopped moving would go unnoticed. Nor is a
/// retry that goes first, and that nothing keeps from starting.
fn is_blocked(subject: Subject, records: &WorkingSet) -> bool {
    let excuses = |closed: Closed| match closed.why {
        Closure::Behind(_) | Closure::Reserved { .. } => subject.id.space == Space::ENQUEUED,
        _ => true,
    };
    by_runs(subject, records).is_some_and(|blocker| match blocker {
        hold::Blocker::Gate(closed) => excuses(closed),
        hold::Blocker::Owed => everywhere(subject, records, hold::by_gates).is_some_and(excuses),
        _ => true,
    })
}

/// When a fire or a start that is due at `due` becomes overdue: once it has waited for its misfire
/// threshold. `None` while a pause, a limit or a run holds it back.
fn deadline(subject: Subject, due: Moment, records: &WorkingSet) -> Option<Moment> {
    let own = subject.trigger.map(|(_, trigger)| misfire::policy(&trigger.spec.options).threshold);
    let threshold = own.unwrap_or(misfire::MISFIRE_THRESHOLD).max(LEAST_OVERDUE);
    let held = hold::by_order(subject, records).is_some() || is_blocked(subject, records);
    // A node's own fire may carry on the wait of earlier ones, which no run had held back.
    let own_fire = subject.request().filter(|request| request.fire.node.is_some());
    let excusable = own_fire.map_or(due, |request| request.made.max(due));
    (!held).then(|| due + triggers::excused(subject, excusable, records) + threshold)
}

/// `due` is what the trigger's [`outlook`] says.
pub(super) fn is_overdue(subject: Subject, due: Option<Moment>, records: &WorkingSet) -> bool {
    let due = due.filter(|&due| due <= records.now);
    due.and_then(|due| deadline(subject, due, records)).is_some_and(|at| at <= records.now)
}

/// When a trigger or a waiting start becomes overdue, if it can.
pub(super) fn overdue_from(subject: Subject, records: &WorkingSet) -> Option<Moment> {
    let Some(request) = subject.request() else {
        let timing = &subject.entry.trigger.as_ref()?.spec.timing;
        let table = timing.table(&subject.id.key, &records.cluster.calendars).ok()?;
        return deadline(subject, outlook(subject, &table, records)?.next_due(&table)?, records);
    };
    // The backlog has no threshold: it may take any time, so long as some node is there for it.
    let (route, _) = route::of(subject, &records.cluster, records.now)?;
    let parked = records.place_of(subject.id).is_some_and(|place| !place.queue.is_ready());
    // A node that takes no work owes nothing of its own.
    let takes_work = |id| records.cluster.node(id).is_some_and(Node::takes_work);
    let owed =
        (parked || route.lane != QueueLane::Backlog) && request.fire.node.is_none_or(takes_work);
    deadline(subject, request.due, records).filter(|_| owed)
}

/// A stored job is given as a subject without a trigger.
pub(super) fn job(subject: Subject, records: &WorkingSet) -> JobState {
    let Subject { job, job_id, .. } = subject;
    match job.state.ended {
        Some(FinalState::Succeeded) => JobState::Succeeded,
        Some(FinalState::Cancelled) => JobState::Cancelled,
        Some(FinalState::Dead) => JobState::Dead,
        None if !job.state.running.is_empty() => JobState::Running,
        None if job.is_retired() => JobState::Orphaned,
        None if pause::holding(subject, &records.cluster, records.now).is_some() => {
            JobState::Paused
        }
        None if is_unattended(records, Declared::Job, job_id) => JobState::Unattended,
        None if job_id.space != Space::ENQUEUED => JobState::Idle,
        None if subject.request().is_some_and(|r| r.fire.attempt > 1) => JobState::Retrying,
        None => JobState::Waiting,
    }
}

/// `attends` is whether the node still holds its lock, where the store can tell.
pub(super) fn node(node: &Node, attends: Option<bool>, now: Moment) -> NodeState {
    match (node.gone, attends, node.mode) {
        (Some(gone), ..) if gone.cleanly => NodeState::Stopped,
        (Some(_), ..) | (_, Some(false), _) => NodeState::Dead,
        _ if node.lease_ends() <= now => NodeState::Silent,
        (.., NodeMode::Active) => NodeState::Live,
        (.., NodeMode::Standby) => NodeState::Standby,
        (.., NodeMode::Draining) => NodeState::Draining,
    }
}
