//! Nodes coming, going and changing mode.

use super::Sheet;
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
pub(crate) fn join(sheet: &mut Sheet, node: &Node, manifest: &Manifest) {
    let (now, view) = (sheet.now, sheet.view.clone());
    sheet.settings_mut();
    sheet.put(&RecordId::node(node.id), node.clone());
    if sheet.get::<Manifest>(&RecordId::manifest(node.manifest)).is_none() {
        sheet.put(&RecordId::manifest(node.manifest), manifest.clone());
    }
    if view.nodes.is_empty() || view.nodes.iter().any(|peer| peer.manifest != node.manifest) {
        redeclare(sheet, node.id);
        review(sheet, Review::Orphans, Via::Any);
    }
    if view.settings.zone_data.is_empty() {
        sheet.settings_mut().zone_data = node.zone_data.clone();
    } else if node.zone_data > view.settings.zone_data {
        review(sheet, Review::Zones, Via::Node(node.id));
    }
    sheet.add_chore(Chore::Release { queue: Wait::Declarer.queue().0 }, Via::Any, now);
}

/// Marks a node as stopped or dead.
pub(crate) fn leave(sheet: &mut Sheet, id: uuid::Uuid, gone: Gone) {
    let Some(node) = sheet.edit::<Node>(&RecordId::node(id)) else { return };
    (node.gone, node.running) = (Some(gone), 0);
    let manifest = node.manifest;
    sheet.settings_mut();
    if sheet.view.nodes.iter().any(|peer| peer.manifest != manifest) {
        redeclare(sheet, id);
        review(sheet, Review::Orphans, Via::Any);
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
fn redeclare(sheet: &mut Sheet, because_of: uuid::Uuid) {
    let settings = sheet.settings_mut();
    settings.declarations_epoch = settings.epoch;
    // A node that polls sees only the queues, and would not hear of this before its next check-in.
    let (now, view) = (sheet.now, sheet.view.clone());
    for peer in view.nodes.iter().filter(|peer| peer.id != because_of) {
        sheet.add_chore(Chore::Heed { job: None }, Via::Node(peer.id), now);
    }
}

pub(crate) fn set_mode(sheet: &mut Sheet, id: uuid::Uuid, mode: NodeMode) {
    let now = sheet.now;
    let Some(node) = sheet.edit::<Node>(&RecordId::node(id)) else { return };
    node.mode = mode;
    sheet.settings_mut();
    sheet.add_chore(Chore::Heed { job: None }, Via::Node(id), now);
    if mode == NodeMode::Active {
        sheet.add_chore(Chore::Release { queue: Wait::Declarer.queue().0 }, Via::Any, now);
    }
}

/// Whether every live node now has zone data that stored next fires do not yet follow. Until
/// then, older nodes go on writing next fires by the old data.
pub(crate) fn zones_have_moved_on(view: &super::View, zone_data: &str) -> bool {
    *view.settings.zone_data < *zone_data
        && view.nodes.iter().all(|node| node.zone_data == zone_data)
}

pub(crate) fn review(sheet: &mut Sheet, what: Review, via: Via) -> RecordId {
    sheet.add_chore(Chore::Review { what, after: None }, via, sheet.now)
}
