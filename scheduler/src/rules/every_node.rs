//! Giving each live node an occurrence of its own.

use std::time::Duration;

use uuid::Uuid;

use super::history::Why;
use super::{Sheet, Subject, declared, request, triggers};
use crate::model::key::SEPARATOR;
use crate::model::{Fire, Node, RecordId, Request};

pub(crate) fn is_every_node(subject: Subject) -> bool {
    subject.entry.trigger.as_ref().is_some_and(|trigger| trigger.spec.options.every_node)
}

/// The nodes that get an occurrence of an every-node trigger, each with the id of its request.
pub(super) fn recipients(subject: Subject, sheet: &Sheet) -> Vec<(Uuid, RecordId)> {
    let nodes = sheet.view.nodes.iter().filter(|node| declared::suits(sheet, node, subject));
    let name = |node: &Node| format!("{}{SEPARATOR}{}", node.id, subject.id.key);
    nodes.map(|node| (node.id, RecordId::request(&subject.job_id.key, name(node)))).collect()
}

pub(super) fn fan_out(sheet: &mut Sheet, id: &RecordId, job_id: &RecordId) -> Result<(), String> {
    let recipients = sheet.subject(id).map(|subject| recipients(subject, sheet));
    if let Some(fire) = triggers::advance(sheet, id, job_id)? {
        let recipients = recipients.unwrap_or_default();
        // The nodes take turns over the jitter window, which ends before the next occurrence.
        let window = sheet.trigger(id).map_or(Duration::ZERO, |trigger| {
            let gap = trigger.state.next().map_or(Duration::MAX, |next| next.since(fire.scheduled));
            trigger.spec.timing.jitter.min(gap)
        });
        let step = window / recipients.len().max(1) as u32;
        for ((node, request_id), turn) in recipients.into_iter().zip(0..) {
            request::withdraw(sheet, &request_id, Why::Superseded);
            let own = Fire { node: Some(node), ..fire.clone() };
            let request = Request::new(own, sheet.now + step * turn, sheet.now);
            request::put(sheet, &request_id, job_id, request);
        }
    }
    Ok(())
}
