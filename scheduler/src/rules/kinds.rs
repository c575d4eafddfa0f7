//! A kind's options hold wherever its job comes from.
//!
//! Only a program with the job's Rust type knows them, so each node publishes those of its kinds.
//! A job that is defined by its kind's name gets them when it is stored or, if no node could say
//! then, from the first node that claims it.

use std::sync::Arc;

use super::{ClusterState, WorkingSet, edit};
use crate::model::{Backoff, JobOptions, JobSpec, KindOptions, Node, Overlap, RecordId, Space};

/// Gives a job that is about to be stored its kind's options, if a live node handles that kind.
pub(crate) fn inherit_from_cluster(spec: &mut JobSpec, space: Space, cluster: &ClusterState) {
    let mut handlers = cluster.nodes.iter().filter(|node| node.kinds.contains(&spec.kind));
    if spec.inherits.is_some()
        && let Some(node) = handlers.next()
    {
        inherit(spec, space, node);
    }
}

/// The same for a stored job that a node has come to claim. Returns whether it has changed.
pub(super) fn inherit_at_claim(records: &mut WorkingSet, id: &RecordId, node: &Node) -> bool {
    let Some(old) = records.job(id).map(|job| &job.spec).filter(|it| it.inherits.is_some()) else {
        return false;
    };
    // A backlog that has nothing to inherit is spared the extra write.
    if id.space == Space::ENQUEUED && !node.kind_options.contains_key(&old.kind) {
        return false;
    }
    let mut spec = JobSpec::clone(old);
    inherit(&mut spec, id.space, node);
    let changed = spec != **old && records.live_job(id).is_some();
    if changed {
        edit::put_job(records, id, &Arc::new(spec));
    }
    changed
}

/// Lays the options that a node has for a job's kind under those that the job was given.
pub(crate) fn inherit(spec: &mut JobSpec, space: Space, node: &Node) {
    let Some(given) = spec.inherits else { return };
    let kind = match node.kind_options.get(&spec.kind) {
        None => return spec.inherits = None,
        // That node will do it when it claims the job.
        Some(KindOptions::Unknown(_)) => return,
        Some(KindOptions::Known(options)) => JobOptions::clone(options),
    };
    let own = JobOptions::clone(&spec.options);
    let has_overlap = given.own_overlap || own.overlap != Overlap::default();
    let has_backoff = given.own_backoff || own.backoff != Backoff::default();
    let watched = kind.must_succeed_within.filter(|_| space != Space::ENQUEUED);
    spec.inherits = None;
    spec.options = Arc::new(JobOptions {
        description: own.description.or(kind.description),
        overlap: if has_overlap { own.overlap } else { kind.overlap },
        timeout: own.timeout.or(kind.timeout),
        heartbeat_timeout: own.heartbeat_timeout.or(kind.heartbeat_timeout),
        retries: own.retries.or(kind.retries),
        backoff: if has_backoff { own.backoff } else { kind.backoff },
        rerun: own.rerun.or(kind.rerun),
        takeover_after: own.takeover_after.or(kind.takeover_after),
        max_slots: own.max_slots.or(kind.max_slots),
        requires_tag: own.requires_tag.or(kind.requires_tag),
        exclusive_key: own.exclusive_key.or(kind.exclusive_key),
        keys: kind.keys.into_iter().chain(own.keys).collect(),
        strict_order: own.strict_order || kind.strict_order,
        must_succeed_within: own.must_succeed_within.or(watched),
        on_failure: own.on_failure.or(kind.on_failure),
        on_recovery: own.on_recovery.or(kind.on_recovery),
        space_alerts: own.space_alerts || kind.space_alerts,
        fold_alerts: own.fold_alerts || kind.fold_alerts,
        // These describe one job, and never a kind.
        local: own.local,
        after: own.after,
        always: own.always,
        wait_for: own.wait_for,
        unique_key: own.unique_key,
        unique_for: own.unique_for,
        if_waiting: own.if_waiting,
        longest_wait: own.longest_wait,
        traceparent: own.traceparent,
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Inherits;
    use crate::rules::samples::{KIND, node};

    #[test]
    fn options_that_only_a_later_release_can_read_are_left_to_its_node() {
        let mut stored = serde_json::to_value(node(1)).unwrap();
        stored["kind_options"] = serde_json::json!({KIND: {"retries": 0, "later": true}});
        let newer: Node = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::to_value(&newer).unwrap(), stored);

        let text = format!(r#"{{"kind": "{KIND}", "inherits": {{}}}}"#);
        let mut spec: JobSpec = serde_json::from_str(&text).unwrap();
        inherit(&mut spec, Space::ENQUEUED, &newer);
        assert_eq!((spec.inherits, spec.options.retries), (Some(Inherits::default()), None));
    }
}
