//! Getting what is declared to the nodes that declare it.

use super::history::Why;
use super::{Subject, WorkingSet, hold, request, route};
use crate::model::{Declared, Entry, Node, RecordId, StoredTrigger, Wait};

pub(super) fn declares(records: &WorkingSet, node: &Node, subject: Subject) -> bool {
    hold::declarations(subject).all(|(what, key)| {
        records.cluster.manifests.get(&node.manifest).is_some_and(|own| own.declares(what, key))
    })
}

/// Whether a node could run this if it were due.
pub(crate) fn suits(records: &WorkingSet, node: &Node, subject: Subject) -> bool {
    let spec = &subject.job.spec;
    node.takes_work()
        && node.can_run(&spec.kind, spec.options.requires_tag.as_deref())
        && declares(records, node, subject)
}

/// Sends an entry that this node does not declare to nodes that do, or parks it until one comes.
pub(super) fn pass_on(records: &mut WorkingSet, id: &RecordId) {
    let Some(subject) = records.subject(id) else { return };
    let tied = subject.entry.request.as_ref().is_some_and(|request| request.fire.node.is_some());
    let mut nodes = records.cluster.nodes.iter();
    let manifest = nodes.find(|node| suits(records, node, subject)).map(|node| node.manifest);
    records.locks_cluster = true;
    if tied {
        request::withdraw(records, id, Why::Orphaned);
    } else if !mark_if_orphaned(records, id) {
        records.edit_or_new::<Entry>(id).routing.manifest = manifest;
        match manifest {
            Some(_) => route::place(records, id),
            None => route::park(records, id, &Wait::Declarer),
        }
    }
}

pub(crate) fn is_orphan(records: &WorkingSet, key: &str, trigger: &StoredTrigger) -> bool {
    trigger.spec.declared
        && !records.cluster.nodes.is_empty()
        && records.cluster.declarers(Declared::Trigger, key).next().is_none()
}

pub(crate) fn mark_if_orphaned(records: &mut WorkingSet, id: &RecordId) -> bool {
    let orphan = records.trigger(id).is_some_and(|trigger| is_orphan(records, &id.key, trigger));
    if orphan && let Some(entry) = records.edit::<Entry>(id) {
        entry.routing = Default::default();
        entry.trigger.iter_mut().for_each(|trigger| trigger.state.orphaned = true);
        records.set_place(id, None);
        records.locks_cluster = true;
    }
    orphan
}
