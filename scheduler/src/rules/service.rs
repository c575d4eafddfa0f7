//! Which node runs a service of which there is to be one.

use uuid::Uuid;

use super::WorkingSet;
use crate::model::{Gate, Holder, Node, RecordId};

/// Gives a service's gate to a node that wants it and takes work, unless a live peer holds it, and
/// returns the fencing token. Otherwise the node lets go of it, if it holds it.
pub(crate) fn settle(
    records: &mut WorkingSet,
    id: &RecordId,
    node: Uuid,
    wants: bool,
) -> Option<i64> {
    let (now, cluster) = (records.now, records.cluster.clone());
    let holder = records.get::<Gate>(id).and_then(|gate| gate.holders.first()).map(|it| it.node);
    let taken = holder.is_some_and(|holder| holder != node && cluster.node(holder).is_some());
    if wants && !taken && cluster.node(node).is_some_and(Node::takes_work) {
        let gate = records.edit_or_new::<Gate>(id);
        gate.number = (gate.number + 1).max(now.micros());
        gate.holders = vec![Holder::new(id.key.clone(), gate.number, node)];
        return Some(gate.number);
    }
    if holder == Some(node) {
        records.edit_or_new::<Gate>(id).holders.clear();
        // Those who wait for it look again whenever the cluster state changes, and only then.
        records.settings_mut();
    }
    None
}
