//! Keys that live nodes declare differently.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::names;
use crate::error::Result;
use crate::inspect::nodes::Roster;
use crate::model::{Declared, Manifest, Moment, Node, NodeMode};
use crate::repository::Txn;
use crate::rules::ClusterState;

pub(crate) struct Difference {
    pub key: String,
    pub since: Moment,
    /// The names of the nodes that have each version.
    pub sides: Vec<Vec<String>>,
}

/// The nodes whose declarations count, with those. One that is stopping starts nothing more.
fn declarers<'a>(
    cluster: &'a ClusterState,
    roster: &'a Roster,
) -> impl Iterator<Item = (&'a Node, &'a Manifest)> {
    let staying = roster.alive().filter(|node| node.mode != NodeMode::Draining);
    staying.filter_map(|node| Some((node, &**cluster.manifests.get(&node.manifest)?)))
}

/// The names of the nodes that have each version of something, if there is more than one version.
pub(in crate::inspect) fn sides(
    cluster: &ClusterState,
    roster: &Roster,
    what: Declared,
    key: &str,
) -> Option<Vec<Vec<String>>> {
    let mut versions = BTreeMap::<_, Vec<_>>::new();
    for (node, manifest) in declarers(cluster, roster) {
        if let Some(definition) = manifest.definition(what, key) {
            versions.entry(definition).or_default().push(node.name.to_string());
        }
    }
    let mut sides: Vec<_> = versions.into_values().collect();
    sides.sort();
    (sides.len() > 1).then_some(sides)
}

/// The hash of each name that has more than one definition, and when the second one came.
fn disputed(cluster: &ClusterState, roster: &Roster) -> HashMap<u64, Moment> {
    let mut nodes: Vec<_> = declarers(cluster, roster).collect();
    nodes.sort_by_key(|(node, _)| (node.manifest, node.manifest_since));
    nodes.dedup_by_key(|(node, _)| node.manifest);
    nodes.sort_by_key(|(node, _)| node.manifest_since);
    let (mut first, mut disputed) = (HashMap::default(), HashMap::default());
    for (node, manifest) in nodes.iter().filter(|_| nodes.len() > 1) {
        for &(name, definition) in manifest.lines() {
            if *first.entry(name).or_insert(definition) != definition {
                disputed.entry(name).or_insert(node.manifest_since);
            }
        }
    }
    disputed
}

/// By key.
pub(super) async fn find(txn: &mut Txn<'_>, roster: &Roster) -> Result<Vec<Difference>> {
    let (cluster, mut found) = (txn.records.cluster.clone(), BTreeMap::new());
    for (what, key, since) in names::resolve(txn, disputed(&cluster, roster)).await? {
        let sides = sides(&cluster, roster, what, &key).unwrap_or_default();
        found.entry(key.clone()).or_insert(Difference { key: key.to_string(), since, sides });
    }
    Ok(found.into_values().collect())
}
