//! Keys that live nodes declare differently.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::error::Result;
use crate::inspect::nodes::Roster;
use crate::model::{Declared, Flags, Manifest, Moment, Node, NodeMode, Space};
use crate::repository::Txn;
use crate::rules::ClusterState;
use crate::store::Scan;

const BATCH: usize = 1000;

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
    nodes.sort_by_key(|(node, _)| (node.manifest, node.started));
    nodes.dedup_by_key(|(node, _)| node.manifest);
    nodes.sort_by_key(|(node, _)| node.started);
    let (mut first, mut disputed) = (HashMap::default(), HashMap::default());
    for (node, manifest) in nodes.iter().filter(|_| nodes.len() > 1) {
        for &(name, definition) in manifest.lines() {
            if *first.entry(name).or_insert(definition) != definition {
                disputed.entry(name).or_insert(node.started);
            }
        }
    }
    disputed
}

/// By key. Manifests hold only hashes, so where they differ this reads the declared keys.
pub(super) async fn find(txn: &mut Txn<'_>, roster: &Roster) -> Result<Vec<Difference>> {
    let cluster = txn.records.cluster.clone();
    let (mut nameless, mut found) = (disputed(&cluster, roster), BTreeMap::new());
    let mut try_key = |nameless: &mut HashMap<_, _>, what, key: &str| {
        if let Some(since) = nameless.remove(&Manifest::name(what, key)) {
            let sides = sides(&cluster, roster, what, key).unwrap_or_default();
            found.entry(key.to_owned()).or_insert(Difference { key: key.into(), since, sides });
        }
    };
    cluster.calendars.iter().for_each(|(name, _)| try_key(&mut nameless, Declared::Calendar, name));
    let mut scan = Scan { with: Flags::DECLARED, ..Scan::of(Space::JOB) };
    while !nameless.is_empty() {
        let batch = txn.scan(&scan, BATCH).await?;
        for record in &batch {
            try_key(&mut nameless, Declared::Job, &record.id.key);
            try_key(&mut nameless, Declared::Trigger, &record.id.key);
        }
        let Some(last) = batch.get(BATCH - 1) else { break };
        scan.after = Some(last.id.key.clone());
    }
    Ok(found.into_values().collect())
}
