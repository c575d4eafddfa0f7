//! Nodes coming, going and changing mode.

use super::WorkingSet;
use crate::model::{Chore, Gone, Manifest, Moment, Node, NodeMode, RecordId, Review, Via, Wait};

/// The records that the rules here read for a node.
pub(crate) fn needs(node: &Node) -> Vec<RecordId> {
    vec![RecordId::manifest(node.manifest), RecordId::node(node.id)]
}

/// Whether someone means this node: by its name, or by eight or more characters of its id.
pub(crate) fn answers_to(id: uuid::Uuid, name: &str, typed: &str) -> bool {
    name == typed || typed.len() >= 8 && id.to_string().starts_with(typed)
}

/// Stores a node that has started, reloaded or come back, with what it declares.
pub(crate) fn join(records: &mut WorkingSet, node: &Node, manifest: &Manifest) {
    let (now, cluster) = (records.now, records.cluster.clone());
    records.settings_mut();
    records.put(&RecordId::node(node.id), node.clone());
    if records.get::<Manifest>(&RecordId::manifest(node.manifest)).is_none() {
        records.put(&RecordId::manifest(node.manifest), manifest.clone());
    }
    if cluster.nodes.is_empty() || cluster.nodes.iter().any(|peer| peer.manifest != node.manifest) {
        redeclare(records, node.id);
        review(records, Review::Orphans, Via::Any);
    }
    if cluster.settings.zone_data.is_empty() {
        records.settings_mut().zone_data = node.zone_data.clone();
    } else if node.zone_data > cluster.settings.zone_data {
        review(records, Review::Zones, Via::Node(node.id));
    }
    records.add_chore(Chore::Release { queue: Wait::Declarer.queue().0 }, Via::Any, now);
}

/// Marks a node as stopped or dead.
pub(crate) fn leave(records: &mut WorkingSet, id: uuid::Uuid, gone: Gone) {
    let Some(node) = records.edit::<Node>(&RecordId::node(id)) else { return };
    (node.gone, node.running) = (Some(gone), 0);
    let manifest = node.manifest;
    records.settings_mut();
    if records.cluster.nodes.iter().any(|peer| peer.manifest != manifest) {
        redeclare(records, id);
        review(records, Review::Orphans, Via::Any);
    }
}

/// A record for a silent node whose own cannot be read. It takes no work and never checks in, so
/// the node is declared dead as any other would be.
pub(crate) fn stand_in(id: uuid::Uuid, like: Node, now: Moment) -> Node {
    let (name, mode) = ("(unreadable)".into(), NodeMode::Standby);
    let (kinds, tags, limits) = Default::default();
    Node { id, name, mode, started: now, checked_in: now, rank: 0, kinds, tags, limits, ..like }
}

/// Every node that has joined has a rank.
pub(crate) fn is_stand_in(node: &Node) -> bool {
    node.rank == 0
}

/// Has every node check that what it declares, and is in force for, is what is stored.
fn redeclare(records: &mut WorkingSet, because_of: uuid::Uuid) {
    let settings = records.settings_mut();
    settings.declarations_epoch = settings.epoch;
    // A node that polls sees only the queues, and would not hear of this before its next check-in.
    let (now, cluster) = (records.now, records.cluster.clone());
    for peer in cluster.nodes.iter().filter(|peer| peer.id != because_of) {
        records.add_chore(Chore::NotifyNode { job: None }, Via::Node(peer.id), now);
    }
}

pub(crate) fn set_mode(records: &mut WorkingSet, id: uuid::Uuid, mode: NodeMode) {
    let now = records.now;
    let Some(node) = records.edit::<Node>(&RecordId::node(id)) else { return };
    node.mode = mode;
    records.settings_mut();
    records.add_chore(Chore::NotifyNode { job: None }, Via::Node(id), now);
    if mode == NodeMode::Active {
        records.add_chore(Chore::Release { queue: Wait::Declarer.queue().0 }, Via::Any, now);
    }
}

/// Whether every live node now has zone data that stored next fires do not yet follow. Until
/// then, older nodes go on writing next fires by the old data.
pub(crate) fn zones_have_moved_on(cluster: &super::ClusterState, zone_data: &str) -> bool {
    *cluster.settings.zone_data < *zone_data
        && cluster.nodes.iter().all(|node| node.zone_data == zone_data)
}

pub(crate) fn review(records: &mut WorkingSet, what: Review, via: Via) -> RecordId {
    records.add_chore(Chore::Review { what, after: None }, via, records.now)
}
