//! Everything that would keep a fire from starting now.

use uuid::Uuid;

use super::nodes::Roster;
use super::queues::Head;
use super::{Hold, PauseInfo, Reached, standing};
use crate::model::key::{SEPARATOR, group_of};
use crate::model::{Gate, GateName, Node, QueueLane, RecordId, Route, RunId, Space};
use crate::rules::dispatch::Load;
use crate::rules::gates::{Closed, Closure};
use crate::rules::{Subject, WorkingSet, declared, gates, hold, route, share};

pub(super) fn of(
    records: &WorkingSet,
    id: &RecordId,
    roster: &Roster,
    heads: &[Head],
) -> Vec<Hold> {
    let Some(subject) = records.subject(id) else { return Vec::new() };
    let trigger = subject.entry.trigger.as_ref();
    let begun = id.space == Space::ENQUEUED && subject.request().is_none();
    let retired_job = || subject.job.is_retired() && subject.job.spec.options.local;
    if trigger.map_or_else(retired_job, |trigger| trigger.state.orphaned) {
        return vec![Hold::Orphaned];
    } else if begun || trigger.is_some_and(|trigger| trigger.state.is_finished()) {
        return Vec::new();
    }
    let ruled = [hold::by_order(subject, records), standing::by_runs(subject, records)];
    let ruled = ruled.into_iter().flatten().map(|hold| reported(hold, subject, records, roster));
    let by_nodes = by_nodes(subject, records, roster, heads);
    ruled.chain(by_nodes).chain(by_calendar(subject, records)).collect()
}

/// The same, and the want of room that keeps one of its job's due requests waiting. An alert or
/// a node's own fire can lack a slot where the job's next fire would have one.
pub(super) fn with_requests(
    records: &WorkingSet,
    id: &RecordId,
    requests: &[RecordId],
    roster: &Roster,
    heads: &[Head],
) -> Vec<Hold> {
    let mut holds = of(records, id, roster, heads);
    let lacks_room = |hold: &Hold| matches!(hold, Hold::NoSlot { .. } | Hold::MaxSlots { .. });
    if !holds.iter().any(lacks_room) {
        let is_due = |it: &Subject| it.request().is_some_and(|request| request.due <= records.now);
        let due = requests.iter().filter_map(|id| records.subject(id)).filter(is_due);
        holds.extend(due.filter_map(|it| by_nodes(it, records, roster, heads)).find(lacks_room));
    }
    holds
}

fn reported(hold: hold::Blocker, subject: Subject, records: &WorkingSet, roster: &Roster) -> Hold {
    let name = |id: Uuid| {
        let node = roster.nodes.iter().find(|(node, _)| node.id == id);
        node.map_or_else(|| id.to_string(), |(node, _)| node.name.to_string())
    };
    let job = &subject.job_id.key;
    match hold {
        hold::Blocker::After(parent) => Hold::After { job: parent.to_string(), dead: false },
        hold::Blocker::Predecessors(count) => Hold::AfterOthers { count },
        hold::Blocker::Paused(scope, pause) => Hold::Paused { pause: PauseInfo::of(scope, &pause) },
        hold::Blocker::Running(run) => Hold::Running {
            run: RunId { job: job.clone(), number: run.number },
            node: name(run.node),
            node_alive: roster
                .nodes
                .iter()
                .any(|(node, state)| node.id == run.node && state.is_alive()),
            since: run.started.into(),
        },
        hold::Blocker::Owed => Hold::RetryFirst,
        hold::Blocker::Gate(closed) => at_gate(closed, job, records, name),
    }
}

fn at_gate(
    Closed { gate, why }: Closed,
    job: &str,
    records: &WorkingSet,
    node_name: impl Fn(Uuid) -> String,
) -> Hold {
    let name = GateName::of(&gate);
    let (key, value) = match name {
        Some(GateName::Key { name, value }) => (Some(name.to_string()), Some(value.to_string())),
        Some(GateName::Exclusive(key)) => (None, Some(key.replace(SEPARATOR, "/"))),
        _ => (None, None),
    };
    let holder = records.get::<Gate>(&gate).and_then(|gate| gate.holders.first());
    let limit = gates::limit(&records.cluster, &gate);
    match (why, name.and_then(GateName::scope), holder) {
        (Closure::Behind(first), ..) => {
            // A request's key is that of its job, a separator and a name of its own.
            let behind = first.and_then(|id| Some(id.key.split(SEPARATOR).next()?.into()));
            Hold::InLine { key, value: value.unwrap_or_default(), behind }
        }
        (why, Some(scope), _) => {
            let (reached, until) = match why {
                Closure::Rate { until } => (Reached::Rate, Some(until.into())),
                Closure::Held { until } => (Reached::Held, Some(until.into())),
                _ if limit.counts_runs() => (Reached::Runs, None),
                _ => (Reached::Rate, None),
            };
            Hold::Limit { scope, group: group_of(job).into(), value, limit, reached, until }
        }
        (_, None, Some(holder)) => Hold::ExclusiveKey {
            key: value.unwrap_or_default(),
            node: node_name(holder.node),
            run: RunId { job: holder.job.clone(), number: holder.number },
        },
        (_, None, None) => Hold::InLine { key, value: value.unwrap_or_default(), behind: None },
    }
}

/// Closure no node suits it, by the first requirement that none meets, or why none has room.
pub(super) fn by_nodes(
    subject: Subject,
    records: &WorkingSet,
    roster: &Roster,
    heads: &[Head],
) -> Option<Hold> {
    let (kind, tag) = (&subject.job.spec.kind, subject.job.spec.options.requires_tag.as_deref());
    let mut suited: Vec<&Node> =
        roster.workers().filter(|node| declared::suits(records, node, subject)).collect();
    // Room on another node is no help to a fire that belongs to one.
    let tied = subject.request().and_then(|request| request.fire.node);
    if let Some(&own) = suited.iter().find(|node| Some(node.id) == tied) {
        suited = vec![own];
    }
    let none_runs = |tag| !roster.workers().any(|node| node.can_run(kind, tag));
    if !suited.is_empty() {
        let nodes = suited.iter().map(|node| node.name.to_string()).collect();
        if suited.iter().all(|node| share::holds_back(subject, records, node)) {
            return Some(Hold::MaxSlots { nodes });
        }
        let full = suited.iter().all(|node| !has_slot(node, subject, records, heads));
        full.then_some(Hold::NoSlot { nodes })
    } else if roster.workers().next().is_none() {
        Some(Hold::NoNode)
    } else if let Some(unattended) = unattended(subject, records) {
        Some(unattended)
    } else if none_runs(None) {
        Some(Hold::NoHandler { kind: kind.to_string() })
    } else if let Some(tag) = tag.filter(|_| none_runs(tag)) {
        Some(Hold::NoTag { tag: tag.into() })
    } else {
        Some(Hold::NoDeclarer)
    }
}

fn unattended(subject: Subject, records: &WorkingSet) -> Option<Hold> {
    let cluster = &records.cluster;
    let (what, key) = hold::declarations(subject)
        .find(|&(what, key)| standing::is_unattended(records, what, &RecordId::job(key)))?;
    let declared =
        |node: &&Node| cluster.manifest_of(node).is_some_and(|it| it.declares(what, key));
    let last_node = cluster.departed.iter().find(declared).map(|node| node.name.to_string());
    Some(Hold::Unattended { last_node })
}

/// Whether a node has a free slot that is not kept for the other lane.
fn has_slot(node: &Node, subject: Subject, records: &WorkingSet, heads: &[Head]) -> bool {
    let served = || heads.iter().filter(|head| route::serves(node, &head.route, &records.cluster));
    let is_backlog = |route: &Route| route.lane == QueueLane::Backlog;
    let Node { slots, running, backlog, alerts, .. } = *node;
    let load = Load { slots, scheduled: running.saturating_sub(backlog), backlog, alerts };
    match route::of(subject, &records.cluster, records.now).map(|(route, _)| route.lane) {
        Some(QueueLane::Alerts) => load.alert_room() > 0,
        Some(QueueLane::Backlog) => {
            load.backlog_room(served().any(|head| !is_backlog(&head.route))) > 0
        }
        _ => {
            let is_due_backlog = |head: &Head| is_backlog(&head.route) && head.at() <= records.now;
            load.scheduled_room(served().any(is_due_backlog)) > 0
        }
    }
}

/// A fire that the calendar only moves is not held back.
fn by_calendar(subject: Subject, records: &WorkingSet) -> Option<Hold> {
    let (trigger, calendars) = (subject.entry.trigger.as_ref()?, &records.cluster.calendars);
    let timing = &trigger.spec.timing;
    let table = timing.table(&subject.id.key, calendars).ok()?;
    let (excluded, moved_to) = table.excluded_after(trigger.state.cursor(), records.now.into())?;
    let calendar = calendars.excluded_by(timing.calendar.as_ref()?, excluded)?.into();
    moved_to.is_none().then_some(Hold::Calendar { calendar, excluded })
}
