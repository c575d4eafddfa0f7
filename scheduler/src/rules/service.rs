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
        let number = gate.number;
        // Should the store forget this, the holder sees the cluster state change, and looks again.
        records.settings_mut();
        return Some(number);
    }
    if holder == Some(node) {
        records.edit_or_new::<Gate>(id).holders.clear();
        // Those who wait for it look again whenever the cluster state changes, and only then.
        records.settings_mut();
    }
    None
}

/// Whether a node still holds a service's gate under this fencing token, for all that can be read.
pub(crate) fn is_held(records: &WorkingSet, id: &RecordId, node: Uuid, token: i64) -> bool {
    let holder = records.get::<Gate>(id).and_then(|gate| gate.holders.first());
    records.fault(id).is_some() || holder.is_some_and(|it| (it.node, it.number) == (node, token))
}
