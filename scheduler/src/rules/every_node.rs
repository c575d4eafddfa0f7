//! Giving each live node an occurrence of its own.

use std::time::Duration;

use uuid::Uuid;

use super::history::Why;
use super::{Subject, WorkingSet, declared, hold, request, triggers};
use crate::model::key::SEPARATOR;
use crate::model::{Firing, Moment, Node, RecordId, Request};

pub(crate) fn is_every_node(subject: Subject) -> bool {
    subject.entry.trigger.as_ref().is_some_and(|trigger| trigger.spec.options.every_node)
}

/// The nodes that get an occurrence of an every-node trigger, each with the id of its request.
pub(super) fn recipients(subject: Subject, records: &WorkingSet) -> Vec<(Uuid, RecordId)> {
    let nodes = records.cluster.nodes.iter().filter(|node| declared::suits(records, node, subject));
    let name = |node: &Node| format!("{}{SEPARATOR}{}", node.id, subject.id.key);
    nodes.map(|node| (node.id, RecordId::request(&subject.job_id.key, name(node)))).collect()
}

pub(super) fn fan_out(
    records: &mut WorkingSet,
    id: &RecordId,
    job_id: &RecordId,
) -> Result<(), String> {
    let recipients = records.subject(id).map(|subject| recipients(subject, records));
    if let Some(fire) = triggers::advance(records, id, job_id)? {
        let recipients = recipients.unwrap_or_default();
        // The nodes take turns over the jitter window, which ends before the next occurrence.
        let window = records.trigger(id).map_or(Duration::ZERO, |trigger| {
            let gap = trigger.state.next().map_or(Duration::MAX, |next| next.since(fire.scheduled));
            trigger.spec.timing.jitter.min(gap)
        });
        let step = window / recipients.len().max(1) as u32;
        for ((node, request_id), turn) in recipients.into_iter().zip(0..) {
            let since = waiting_since(records, &request_id, node);
            request::withdraw(records, &request_id, Why::Superseded);
            let own = Firing { node: Some(node), ..fire.clone() };
            let request =
                Request::new(own, since.unwrap_or(records.now + step * turn), records.now);
            request::put(records, &request_id, job_id, request);
        }
    }
    Ok(())
}

/// Since when a node has left its last fire waiting, though no run holds that back. The next fire
/// takes over that instant, since a wait that each fire began afresh would never be overdue.
fn waiting_since(records: &WorkingSet, id: &RecordId, node: Uuid) -> Option<Moment> {
    let subject = records.subject(id)?;
    let due = subject.request()?.due;
    (due <= records.now && hold::by_runs(subject, records, Some(node)).is_none()).then_some(due)
}
