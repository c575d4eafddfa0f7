//! How many of a node's slots one job may hold, so that a job which hangs starves no other.

use std::time::Duration;

use super::{Subject, WorkingSet, route};
use crate::model::{Declared, Entry, Node, Record, RecordId, Space, StoredJob};

/// How many triggers are read to find one of another job. With as many, one is taken to exist.
pub(crate) const RIVALS_READ: usize = 100;
const LOOK_AGAIN: (Duration, Duration) = (Duration::from_millis(25), Duration::from_secs(1));

fn half(node: &Node) -> usize {
    (node.slots / 2).max(1)
}

fn held_on(job: &StoredJob, node: &Node) -> usize {
    job.state.running.iter().filter(|run| run.node == node.id).count()
}

/// Whether the default share applies: to a job with a trigger, whose runs can pile up.
fn has_default_share(Subject { job_id, job, .. }: Subject, records: &WorkingSet) -> bool {
    let options = &job.spec.options;
    let has_own_trigger = || records.trigger(job_id).is_some_and(|it| it.spec.job.is_none());
    !options.overlap.is_exclusive()
        && options.max_slots.is_none()
        && job_id.space == Space::JOB
        && (job.state.rare().links > 0 || has_own_trigger())
}

/// Whether this entry's job could reach its default share in a claim of so many entries.
pub(crate) fn may_crowd(records: &WorkingSet, id: &RecordId, node: &Node, claimed: usize) -> bool {
    id.space != Space::ENQUEUED
        && records.subject(id).is_some_and(|subject| {
            let rare = subject.job.state.rare();
            let other_sources = ((rare.links + rare.requests) as usize).min(claimed - 1);
            has_default_share(subject, records)
                && held_on(subject.job, node) + other_sources >= half(node)
        })
}

/// Whether the job holds all the slots that it may on this node, taking it that others want some.
fn is_used_up(subject: Subject, records: &WorkingSet, node: &Node) -> bool {
    let default = || has_default_share(subject, records).then(|| half(node));
    let most = subject.job.spec.options.max_slots.map(|most| most as usize).or_else(default);
    most.is_some_and(|most| held_on(subject.job, node) >= most)
}

/// Whether a claim has put this fire off, and its job still holds all the slots that it may.
pub(crate) fn holds_back(subject: Subject, records: &WorkingSet, node: &Node) -> bool {
    let due = route::of(subject, &records.cluster, records.now).map(|(_, due)| due);
    let placed = records.place_of(subject.id).map(|place| place.at.into());
    due < placed && is_used_up(subject, records, node)
}

/// How long a fire steps aside because its job holds its share of this node; zero if it need not.
/// It stays in its queue, since another node may have room.
pub(crate) fn wait(
    subject: Subject,
    records: &WorkingSet,
    node: &Node,
    rivals: &[Record],
) -> Duration {
    let is_rival = |record: &Record| {
        let Some(entry) = record.body.get::<Entry>() else { return false };
        let own_job = entry.job.as_ref().filter(|_| entry.starts_own_job(&record.id));
        let declares = || {
            records
                .cluster
                .declarers(Declared::Trigger, &record.id.key)
                .any(|(it, _)| it.id == node.id)
        };
        entry.job_id(&record.id) != *subject.job_id
            && own_job.is_none_or(|job| {
                node.can_run(&job.spec.kind, job.spec.options.requires_tag.as_deref())
            })
            && entry.trigger.as_ref().is_some_and(|trigger| !trigger.spec.declared || declares())
    };
    let applies = || {
        subject.job.spec.options.max_slots.is_some()
            || rivals.len() >= RIVALS_READ
            || rivals.iter().any(is_rival)
    };
    if !is_used_up(subject, records, node) || !applies() {
        return Duration::ZERO;
    }
    // The longer that none of its runs has made room, the less likely one is about to.
    let latest = subject.job.state.running.last().map_or(records.now, |run| run.started);
    (records.now.since(latest) / 4).clamp(LOOK_AGAIN.0, LOOK_AGAIN.1)
}
