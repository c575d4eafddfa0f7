//! Clusters, jobs and runs for the tests of the rules.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::{ClusterState, WorkingSet};
use crate::model::{Moment, Node, NodeMode};

pub(crate) const KIND: &str = "work";

/// So many seconds into 2030.
pub(crate) fn second(count: u64) -> Moment {
    Moment::default() + Duration::from_secs(1_893_456_000 + count)
}

/// A node with four slots, which has just started and declares nothing.
pub(crate) fn node(nth: u64) -> Node {
    Node {
        id: Uuid::from_u128(nth.into()),
        name: format!("n{nth}").into(),
        mode: NodeMode::Active,
        mode_since: Moment::default(),
        gone: None,
        started: second(0),
        checked_in: second(0),
        misread: None,
        lease: Duration::from_secs(15),
        skew_ms: 0,
        slots: 4,
        running: 0,
        backlog: 0,
        alerts: 0,
        kinds: vec![Arc::from(KIND)],
        kind_options: Default::default(),
        tags: Vec::new(),
        limits: Default::default(),
        manifest: 0,
        rank: nth,
        declared_at: nth,
        first_rank: nth,
        left_at: 0,
        manifest_since: second(0),
        service: None,
        source: None,
        claims: 0,
        release: String::new(),
        zone_data: String::new(),
        moved_triggers: None,
        implied_zone: None,
    }
}

/// A cluster of the nodes from 1 to `count`.
pub(crate) fn cluster(count: u64) -> ClusterState {
    ClusterState { nodes: (1..=count).rev().map(node).collect(), ..ClusterState::default() }
}

/// A working set at the first second, in a cluster of two nodes.
pub(crate) fn records() -> WorkingSet {
    WorkingSet::new(second(0), Arc::new(cluster(2)), fastrand::Rng::with_seed(1))
}
