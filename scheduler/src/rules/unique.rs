//! De-duplication keys. Each kind has keys of its own, and one record holds a key for all kinds.

use std::time::Duration;

use super::WorkingSet;
use crate::model::{
    FinalState, JobSpec, Key, Moment, RecordId, Route, Space, Unique, UniqueHolder, Via,
};

/// How long a key outlives a job that succeeded or became a dead letter, unless the job says otherwise.
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

/// The record of a job's key, if it has one.
pub(crate) fn id(spec: &JobSpec) -> Option<RecordId> {
    spec.options.unique_key.clone().map(|key| RecordId::new(Space::UNIQUE, key))
}

/// The jobs that [`holder`] reads: those whose kind the key's record lacks.
pub(crate) fn holders_of_unknown_kind(records: &WorkingSet, id: &RecordId) -> Vec<RecordId> {
    let unknown = held(records, id).filter(|holder| holder.kind.is_none());
    unknown.map(|holder| RecordId::enqueued(holder.job.clone())).collect()
}

fn held<'a>(
    records: &'a WorkingSet,
    id: &RecordId,
) -> impl Iterator<Item = &'a UniqueHolder> + use<'a> {
    let all = records.get::<Unique>(id).into_iter().flat_map(|unique| &unique.0);
    all.filter(|holder| holder.expires.is_none_or(|expires| records.now < expires))
}

/// The job that a new one would repeat. A kind that was renamed keeps the keys of its former names.
pub(crate) fn holder(records: &WorkingSet, spec: &JobSpec, former_kinds: &[&str]) -> Option<Key> {
    let is_ours = |kind: &str| *spec.kind == *kind || former_kinds.contains(&kind);
    let found = held(records, &id(spec)?).find(|holder| match &holder.kind {
        Some(kind) => is_ours(kind),
        // If the job has been trimmed, the key holds for every kind, as it did when it was stored.
        None => records.job(&RecordId::enqueued(holder.job.clone())).is_none_or(|job| {
            is_ours(&job.spec.kind) && job.state.ended != Some(FinalState::Cancelled)
        }),
    });
    found.map(|holder| holder.job.clone())
}

/// Whether a debounced job's key has passed to a later one, which has newer arguments.
pub(super) fn has_successor(records: &WorkingSet, job: &RecordId) -> bool {
    let spec = records.job(job).map(|job| &job.spec).filter(|spec| spec.options.debounces());
    spec.and_then(|spec| holder(records, spec, &[])).is_some_and(|holder| holder != job.key)
}

/// Takes a key from a job, to give it to its successor.
pub(super) fn release(records: &mut WorkingSet, job: &Key, spec: &JobSpec) {
    let Some(id) = id(spec) else { return };
    let others = held(records, &id).filter(|holder| holder.job != *job).cloned().collect();
    store(records, &id, others);
}

/// Gives a new job its key.
pub(super) fn take(records: &mut WorkingSet, job: &RecordId, spec: &JobSpec) {
    let Some(id) = id(spec) else { return };
    let new = UniqueHolder::new(job.key.clone(), spec.kind.clone());
    let holders = held(records, &id).cloned().chain([new]).collect();
    store(records, &id, holders);
}

/// Notes that a job has ended or, for `None`, that it is to run again. A cancel frees the key.
pub(super) fn follow_job(records: &mut WorkingSet, job: &RecordId, ended: Option<FinalState>) {
    let Some((id, spec)) = records.job(job).and_then(|it| Some((id(&it.spec)?, &it.spec))) else {
        return;
    };
    let usual = if spec.options.debounces() { Duration::ZERO } else { KEPT_FOR };
    let window = spec.options.unique_for.unwrap_or(usual);
    let mut holders: Vec<_> = held(records, &id).cloned().collect();
    let Some(ours) = holders.iter().position(|holder| holder.job == job.key) else { return };
    match ended {
        Some(FinalState::Cancelled) => _ = holders.remove(ours),
        Some(_) if window.is_zero() => _ = holders.remove(ours),
        _ => holders[ours].expires = ended.map(|_| records.now + window),
    }
    store(records, &id, holders);
}

/// Forgets the holders whose time is over.
pub(crate) fn sweep(records: &mut WorkingSet, id: &RecordId) {
    let holders = held(records, id).cloned().collect();
    store(records, id, holders);
}

/// The record stands among the chores, to be swept when the first of its holders expires.
fn store(records: &mut WorkingSet, id: &RecordId, holders: Vec<UniqueHolder>) {
    if holders.is_empty() {
        return records.remove(id);
    }
    let expiry: Option<Moment> = holders.iter().filter_map(|holder| holder.expires).min();
    records.put(id, Unique(holders));
    records.set_place(id, expiry.map(|at| Route::chores(Via::Any).queue().at(at)));
}
