//! Nodes coming, going and changing mode.

use std::sync::Arc;
use std::time::Duration;

use super::{ClusterState, WorkingSet, limits, retirement, succession};
use crate::model::{Chore, Gone, Manifest, Moment, Node, NodeMode, RecordId, Review, Via, Wait};

/// How long the record of a node that is gone is kept if triggers wait for it, as evidence of what it declared.
const AWAITED_KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);

/// Whether a node has been gone for so long that it is no longer shown.
pub(crate) fn is_long_gone(node: &Node, now: Moment) -> bool {
    node.gone.is_some_and(|gone| gone.settled && gone.at + Node::KEPT_FOR < now)
}

/// Those of these nodes whose records are no longer needed.
pub(crate) fn forgettable<'a>(
    nodes: impl Iterator<Item = &'a Node>,
    cluster: &ClusterState,
    now: Moment,
) -> Vec<uuid::Uuid> {
    let mut old: Vec<_> = nodes.filter(|node| is_long_gone(node, now)).collect();
    if !old.is_empty() {
        let mut awaited = succession::awaited(cluster);
        awaited.retain(|(node, _)| node.gone.is_some_and(|gone| now < gone.at + AWAITED_KEPT_FOR));
        old.retain(|node| !awaited.iter().any(|(kept, _)| kept.id == node.id));
    }
    old.into_iter().map(|node| node.id).collect()
}

/// The records that the rules here read for a node.
pub(crate) fn needs(node: &Node) -> Vec<RecordId> {
    vec![RecordId::manifest(node.manifest), RecordId::node(node.id)]
}

/// Whether someone means this node: by its name, or by eight or more characters of its id.
pub(crate) fn answers_to(id: uuid::Uuid, name: &str, typed: &str) -> bool {
    name == typed || typed.len() >= 8 && id.to_string().starts_with(typed)
}

/// Stores a node that has started, reloaded or come back, with what it declares. Returns the
/// chores that retire what it has thereby taken out.
pub(crate) fn join(
    records: &mut WorkingSet,
    node: &Node,
    manifest: &Arc<Manifest>,
) -> Vec<RecordId> {
    let (now, cluster) = (records.now, records.cluster.clone());
    renew(records, node);
    if records.get::<Manifest>(&RecordId::manifest(node.manifest)).is_none() {
        records.put(&RecordId::manifest(node.manifest), Manifest::clone(manifest));
    }
    if cluster.nodes.is_empty() || cluster.nodes.iter().any(|peer| peer.manifest != node.manifest) {
        redeclare(records, node.id);
    }
    if cluster.settings.zone_data.is_empty() {
        records.settings_mut().zone_data = node.zone_data.clone();
    } else if node.zone_data > cluster.settings.zone_data {
        review(records, Review::Zones, Via::Node(node.id));
    }
    records.add_chore(Chore::Release { queue: Wait::Declarer.queue().0 }, Via::Any, now);
    limits::review_lines(records);

    let before = cluster.all_nodes().find(|it| it.id == node.id && !is_stand_in(it));
    let replaced = before.filter(|it| it.manifest != node.manifest);
    let replaced = replaced.and_then(|it| cluster.manifest_of(it));
    retirement::order(records, &succession::taken_out(&cluster.with(node, manifest), replaced))
}

/// Rewrites a node's record, so that every cached cluster state comes to show it.
pub(crate) fn renew(records: &mut WorkingSet, node: &Node) {
    // A rank from before the store forgot its last commits must stay below the next one.
    let settings = records.settings_mut();
    settings.epoch = settings.epoch.max(node.rank).max(node.declared_at);
    records.put(&RecordId::node(node.id), node.clone());
}

/// Whether a stored record is that of a node in good standing.
pub(crate) fn is_member(node: &Node) -> bool {
    node.gone.is_none() && !is_stand_in(node)
}

/// Whether peers have given up on a node that has been out of touch for so long. If its record is
/// missing sooner than they would have removed it, the store has forgotten it instead.
pub(crate) fn was_declared_dead(records: &WorkingSet, id: &RecordId, silent_for: Duration) -> bool {
    records.get::<Node>(id).map_or(silent_for > Node::KEPT_FOR, |node| !is_member(node))
}

/// Whether the store's record of a node lacks the declarations or the mode that the node knows of.
pub(crate) fn is_outdated(cluster: &ClusterState, own: &Node) -> bool {
    let stored = cluster.node(own.id).filter(|stored| !is_stand_in(stored));
    stored.is_some_and(|it| it.declared_at != own.declared_at || it.mode_since < own.mode_since)
}

/// Of two records of one node, gives the first the mode that was set later.
pub(crate) fn take_later_mode(own: &mut Node, other: &Node) {
    if own.mode_since < other.mode_since {
        (own.mode, own.mode_since) = (other.mode, other.mode_since);
    }
}

/// What a node goes by when it judges a peer.
#[derive(Clone, Copy)]
pub(crate) enum Evidence {
    /// The peer shares its host, and has let go of the lock that says that it lives.
    LockReleased,
    /// The store's clock, which the judge may trust only after a stretch of unbroken contact.
    Clock { now: Moment, trusted_in: Duration },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Liveness {
    /// It counts as alive for at least this long.
    UndecidedFor(Duration),
    /// It counts as dead, but may still be at work until its runs' takeover.
    Silent,
    /// It is certainly gone.
    Stopped,
}

pub(crate) fn judge(peer: &Node, evidence: Evidence) -> Liveness {
    match evidence {
        Evidence::Clock { now, trusted_in } if !peer.gone.is_some_and(|gone| gone.cleanly) => {
            match peer.lease_ends().since(now).max(trusted_in) {
                Duration::ZERO => Liveness::Silent,
                wait => Liveness::UndecidedFor(wait),
            }
        }
        _ => Liveness::Stopped,
    }
}

/// Marks a node as stopped or dead.
pub(crate) fn leave(records: &mut WorkingSet, id: uuid::Uuid, gone: Gone) {
    let cluster = records.cluster.clone();
    let epoch = cluster.next_epoch(records.now);
    let Some(node) = records.edit::<Node>(&RecordId::node(id)) else { return };
    (node.gone, node.left_at, node.running) = (Some(gone), epoch, 0);
    let node = node.clone();
    records.settings_mut();
    if cluster.nodes.iter().any(|peer| peer.id != id) {
        limits::review_lines(records);
    }
    if cluster.nodes.iter().any(|peer| peer.manifest != node.manifest) {
        redeclare(records, id);
        retirement::order(records, &succession::taken_out(&cluster.without(&node), None));
    }
}

/// A record for a silent node whose own cannot be read. It takes no work and never checks in, so
/// the node is declared dead as any other would be.
pub(crate) fn stand_in(id: uuid::Uuid, like: Node, now: Moment) -> Node {
    let (name, mode) = ("(unreadable)".into(), NodeMode::Standby);
    let (kinds, tags, limits, mode_since) = Default::default();
    Node {
        id,
        name,
        mode,
        mode_since,
        started: now,
        checked_in: now,
        rank: 0,
        // Nothing is known of where it came from, so it takes no node's place and none takes its.
        first_rank: 0,
        service: None,
        source: None,
        kinds,
        tags,
        limits,
        ..like
    }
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
    (node.mode, node.mode_since) = (mode, now.max(node.mode_since + Moment::TICK));
    records.settings_mut();
    records.add_chore(Chore::NotifyNode { job: None }, Via::Node(id), now);
    limits::review_lines(records);
    if mode == NodeMode::Active {
        records.add_chore(Chore::Release { queue: Wait::Declarer.queue().0 }, Via::Any, now);
    }
}

/// Whether every live node now has zone data that stored next fires do not yet follow. Until
/// then, older nodes go on writing next fires by the old data.
pub(crate) fn zones_have_moved_on(cluster: &ClusterState, zone_data: &str) -> bool {
    *cluster.settings.zone_data < *zone_data
        && cluster.nodes.iter().all(|node| node.zone_data == zone_data)
}

pub(crate) fn review(records: &mut WorkingSet, what: Review, via: Via) -> RecordId {
    records.add_chore(Chore::Review { what, after: None }, via, records.now)
}
