//! How things stand with a trigger, a job or a node.
//!
//! Pauses and overlaps reach a record only when it falls due, so a record alone does not say.
//! These functions ask the rules that a claim would ask, and change nothing.

use std::time::Duration;

use super::{JobState, NodeState, TriggerState};
use crate::model::{Declared, FinalState, Moment, Node, NodeMode, Run, Space, StoredTrigger};
use crate::rules::{Subject, WorkingSet, declared, every_node, hold, pause, triggers};
use crate::schedule::{Cursor, Timetable};

/// However low a trigger's misfire threshold, it is not overdue before this.
pub(super) const LEAST_OVERDUE: Duration = Duration::from_secs(2);

/// The fires that a trigger still has before it.
#[derive(Clone, Copy)]
pub(super) struct Outlook {
    /// Stands past every occurrence that is going to be dropped for a pause or an overlap.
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

pub(super) fn is_orphan(subject: Subject, trigger: &StoredTrigger, records: &WorkingSet) -> bool {
    trigger.state.orphaned || declared::is_orphan(records, &subject.id.key, trigger)
}

/// `None` if it does not fire until someone acts.
pub(super) fn outlook(
    subject: Subject,
    table: &Timetable,
    records: &WorkingSet,
) -> Option<Outlook> {
    let (_, trigger) = subject.trigger?;
    if trigger.state.ended || is_orphan(subject, trigger, records) {
        return None;
    }
    let mut paused_until = None;
    let holding =
        |at: Option<Moment>| pause::holding(subject, &records.cluster, at.unwrap_or(records.now));
    while let Some((_, pause)) = holding(paused_until) {
        paused_until = Some(pause.until?);
    }
    let dropped =
        triggers::not_owed(subject, records).into_iter().filter_map(|(through, _)| through);
    let paused = paused_until.filter(|_| !trigger.spec.timing.is_one_shot());
    let mut cursor = trigger.state.cursor;
    if let Some(through) = dropped.chain(paused).max() {
        cursor = table.skip_through(cursor, table.due_through(through.into())).0;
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
    let due = due.filter(|&due| due <= records.now);
    if is_orphan(subject, trigger, records) {
        TriggerState::Orphaned
    } else if !finished && pause::holding(subject, &records.cluster, records.now).is_some() {
        TriggerState::Paused
    } else if subject.job.state.running.iter().any(is_its) {
        TriggerState::Running
    } else if finished {
        TriggerState::Finished
    } else if due.is_some() && by_runs(subject, records).is_some() {
        TriggerState::Blocked
    } else if due.is_some_and(|due| is_overdue(subject, trigger, due, records)) {
        TriggerState::Overdue
    } else {
        TriggerState::Active
    }
}

/// What other runs do to a fire on every node. An every-node trigger fans out regardless.
pub(super) fn by_runs(subject: Subject, records: &WorkingSet) -> Option<hold::Blocker> {
    hold::by_runs(subject, records, None).filter(|_| !every_node::is_every_node(subject))
}

fn is_overdue(
    subject: Subject,
    trigger: &StoredTrigger,
    due: Moment,
    records: &WorkingSet,
) -> bool {
    let threshold = hold::policy(&trigger.spec.options).threshold.max(LEAST_OVERDUE);
    records.now.since(due).saturating_sub(triggers::excused(subject, due, records)) > threshold
}

/// A stored job is given as a subject without a trigger.
pub(super) fn job(subject: Subject, records: &WorkingSet) -> JobState {
    let Subject { job, job_id, .. } = subject;
    let undeclared = || records.cluster.declarers(Declared::Job, &job_id.key).next().is_none();
    match job.state.ended {
        Some(FinalState::Succeeded) => JobState::Succeeded,
        Some(FinalState::Cancelled) => JobState::Cancelled,
        Some(FinalState::Dead) => JobState::Dead,
        None if !job.state.running.is_empty() => JobState::Running,
        None if job.spec.declared && !records.cluster.nodes.is_empty() && undeclared() => {
            JobState::Orphaned
        }
        None if pause::holding(subject, &records.cluster, records.now).is_some() => {
            JobState::Paused
        }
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
