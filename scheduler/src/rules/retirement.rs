//! Declared triggers and jobs that no live node declares.
//!
//! One is *retired* once [`succession`](super::succession) has shown that someone took it out. It
//! then owes nothing. Until then it is *unattended*, and its fires wait for a node.

use super::{ClusterState, WorkingSet, pipeline, turns};
use crate::model::{Chore, Declared, Entry, Manifest, RecordId, Review, Via};

/// So many names fit a chore's record with room to spare.
const NAMES_TO_A_CHORE: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Undeclared {
    Unattended,
    Retired,
}

/// How an entry's trigger or job stands, if it was declared and no live node declares it.
pub(crate) fn undeclared(
    cluster: &ClusterState,
    what: Declared,
    key: &str,
    entry: &Entry,
) -> Option<Undeclared> {
    let retired = match what {
        Declared::Trigger => entry.trigger.as_ref().filter(|it| it.spec.declared)?.state.orphaned,
        Declared::Job => {
            let job = entry.job.as_ref().filter(|job| !job.state.rare().deleted);
            job.filter(|job| job.spec.declared)?.is_retired()
        }
        Declared::Calendar => return None,
    };
    let standing = if retired { Undeclared::Retired } else { Undeclared::Unattended };
    (!cluster.is_declared(what, key)).then_some(standing)
}

/// Whether an entry's trigger or its job is retired, so that pruning would delete it.
pub(crate) fn is_orphan(cluster: &ClusterState, key: &str, entry: &Entry) -> bool {
    let standings =
        [Declared::Trigger, Declared::Job].map(|it| undeclared(cluster, it, key, entry));
    standings.contains(&Some(Undeclared::Retired))
}

/// Stores the chores that retire what has these sorted names.
pub(crate) fn order(records: &mut WorkingSet, names: &[u64]) -> Vec<RecordId> {
    let review = |names: &[u64]| Chore::Review { what: Review::Retired(names.into()), after: None };
    let chores = names.chunks(NAMES_TO_A_CHORE).map(review);
    chores.map(|chore| records.add_chore(chore, Via::Any, records.now)).collect()
}

/// Whether an entry's trigger, and whether its job, is among these names and has yet to be retired.
pub(crate) fn due(cluster: &ClusterState, names: &[u64], key: &str, entry: &Entry) -> [bool; 2] {
    [Declared::Trigger, Declared::Job].map(|what| {
        names.binary_search(&Manifest::name(what, key)).is_ok()
            && undeclared(cluster, what, key, entry) == Some(Undeclared::Unattended)
    })
}

/// Retires those parts of an entry that are among these names.
pub(crate) fn apply(records: &mut WorkingSet, names: &[u64], id: &RecordId) {
    let due = records.get(id).map(|entry| due(&records.cluster, names, &id.key, entry));
    let [trigger, job] = due.unwrap_or_default();
    records.locks_cluster |= trigger || job;
    if trigger {
        retire_trigger(records, id);
    }
    if job {
        retire_job(records, id);
    }
}

pub(crate) fn retire_trigger(records: &mut WorkingSet, id: &RecordId) {
    turns::give_up(records, id);
    let Some(entry) = records.edit::<Entry>(id) else { return };
    entry.routing = Default::default();
    entry.trigger.iter_mut().for_each(|trigger| trigger.state.orphaned = true);
    records.set_place(id, None);
}

pub(crate) fn retire_job(records: &mut WorkingSet, id: &RecordId) {
    records.job_mut(id).into_iter().for_each(|job| job.state.rare_mut().retired = true);
    if records.job(id).is_some_and(|job| job.spec.graph().is_some()) {
        pipeline::order_reshaping(records, id);
    }
}
