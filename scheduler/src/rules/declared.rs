//! Getting what is declared to the nodes that declare it.

use super::history::Why;
use super::{Subject, WorkingSet, hold, request, route};
use crate::model::{Entry, Node, RecordId, Wait};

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
    } else {
        records.edit_or_new::<Entry>(id).routing.manifest = manifest;
        match manifest {
            Some(_) => route::place(records, id),
            None => route::park(records, id, &Wait::Declarer),
        }
    }
}
