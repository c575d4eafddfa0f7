//! Getting what is declared to the nodes that declare it.

use super::history::Why;
use super::{Sheet, Subject, hold, request, route};
use crate::model::{Declared, Entry, Node, RecordId, Trigger, Wait};

pub(super) fn declares(sheet: &Sheet, node: &Node, subject: Subject) -> bool {
    hold::declarations(subject).all(|(what, key)| {
        sheet.view.manifests.get(&node.manifest).is_some_and(|own| own.declares(what, key))
    })
}

/// Whether a node could run this if it were due.
pub(crate) fn suits(sheet: &Sheet, node: &Node, subject: Subject) -> bool {
    let spec = &subject.job.spec;
    node.takes_work()
        && node.can_run(&spec.kind, spec.options.requires_tag.as_deref())
        && declares(sheet, node, subject)
}

/// Sends an entry that this node does not declare to nodes that do, or parks it until one comes.
pub(super) fn pass_on(sheet: &mut Sheet, id: &RecordId) {
    let Some(subject) = sheet.subject(id) else { return };
    let tied = subject.entry.request.as_ref().is_some_and(|request| request.fire.node.is_some());
    let mut nodes = sheet.view.nodes.iter();
    let manifest = nodes.find(|node| suits(sheet, node, subject)).map(|node| node.manifest);
    sheet.leans_on_view = true;
    if tied {
        request::withdraw(sheet, id, Why::Orphaned);
    } else if !mark_if_orphaned(sheet, id) {
        sheet.edit_or_new::<Entry>(id).routing.manifest = manifest;
        match manifest {
            Some(_) => route::place(sheet, id),
            None => route::park(sheet, id, &Wait::Declarer),
        }
    }
}

pub(crate) fn is_orphan(sheet: &Sheet, key: &str, trigger: &Trigger) -> bool {
    trigger.spec.declared
        && !sheet.view.nodes.is_empty()
        && sheet.view.declarers(Declared::Trigger, key).next().is_none()
}

pub(crate) fn mark_if_orphaned(sheet: &mut Sheet, id: &RecordId) -> bool {
    let orphan = sheet.trigger(id).is_some_and(|trigger| is_orphan(sheet, &id.key, trigger));
    if orphan && let Some(entry) = sheet.edit::<Entry>(id) {
        entry.routing = Default::default();
        entry.trigger.iter_mut().for_each(|trigger| trigger.state.orphaned = true);
        sheet.set_place(id, None);
        sheet.leans_on_view = true;
    }
    orphan
}
