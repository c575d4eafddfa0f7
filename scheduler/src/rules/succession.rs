//! Telling what someone took out of the declarations from what merely has its node down.
//!
//! The evidence is in the records of nodes: the manifest that a node had before it reloaded, or
//! that of a departed node whose place another has taken.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashSet;

use super::ClusterState;
use crate::model::{Manifest, Moment, Node, NodeMode};

/// How long old and new nodes may work side by side, as they do during a rolling deploy.
pub(crate) const ROLLOUT: Duration = Duration::from_secs(600);

/// The sorted names of what has been taken out, now that a node has come, gone or reloaded.
/// `replaced` is the manifest that the node had until now.
pub(crate) fn taken_out(cluster: &ClusterState, replaced: Option<&Manifest>) -> Vec<u64> {
    let left = left_behind(cluster).into_iter().filter(|(node, _)| is_succeeded(cluster, node));
    let mut all: BTreeSet<_> = left.flat_map(|(_, names)| names).collect();
    if let Some(replaced) = replaced {
        let live = live_names(cluster);
        all.extend(replaced.names().filter(|name| !live.contains(name)));
    }
    all.into_iter().collect()
}

/// The departed nodes whose place nobody has taken, each with the names that wait for it.
pub(crate) fn awaited(cluster: &ClusterState) -> Vec<(&Node, Vec<u64>)> {
    let mut left = left_behind(cluster);
    left.retain(|(node, _)| !is_succeeded(cluster, node));
    left
}

/// Each departed node that was the last to declare something, with the names of those things.
fn left_behind(cluster: &ClusterState) -> Vec<(&Node, Vec<u64>)> {
    let mut manifests: HashSet<_> = cluster.nodes.iter().map(|node| node.manifest).collect();
    let (mut declared_later, mut left) = (None, Vec::new());
    for node in cluster.departed.iter().filter(|node| manifests.insert(node.manifest)) {
        let later = declared_later.get_or_insert_with(|| live_names(cluster));
        let names = cluster.manifest_of(node).into_iter().flat_map(Manifest::names);
        left.push((node, names.filter(|&name| later.insert(name)).collect::<Vec<_>>()));
    }
    left.retain(|(_, names)| !names.is_empty());
    left
}

fn live_names(cluster: &ClusterState) -> HashSet<u64> {
    let manifests: BTreeSet<_> = cluster.nodes.iter().map(|node| node.manifest).collect();
    manifests.iter().filter_map(|id| cluster.manifests.get(id)).flat_map(|it| it.names()).collect()
}

fn is_succeeded(cluster: &ClusterState, old: &Node) -> bool {
    cluster.all_nodes().any(|new| takes_place(cluster, new, old))
}

fn takes_place(cluster: &ClusterState, new: &Node, old: &Node) -> bool {
    let came_later = old.rank < new.first_rank;
    let stayed_longer = new.gone.is_none() || old.left_at < new.left_at;
    // What a node declares must be known, before it can be said to lack anything.
    let manifests = cluster.manifest_of(new).zip(cluster.manifest_of(old));
    let Some((own, former)) = manifests.filter(|_| came_later && stayed_longer) else {
        return false;
    };
    if let Some((service, former)) = new.service.as_ref().zip(old.service.as_ref()) {
        return service == former;
    }
    // One that worked beside it for longer than a rollout is a peer with a file of its own.
    let is_rollout = worked_until(old) <= new.started + ROLLOUT;
    new.source.is_some()
        && new.source == old.source
        && (takes_name(cluster, new, old) || is_rollout && shares_most(own, former))
}

/// Nodes on one host have its name by default, so a name says nothing if two had it at once.
fn takes_name(cluster: &ClusterState, new: &Node, old: &Node) -> bool {
    let is_namesake =
        |node: &&Node| node.id != old.id && (&node.name, &node.source) == (&old.name, &old.source);
    let overlaps =
        |node: &Node| node.started < worked_until(old) && old.started < worked_until(node);
    new.name == old.name && !cluster.all_nodes().filter(is_namesake).any(overlaps)
}

fn shares_most(one: &Manifest, other: &Manifest) -> bool {
    let names: HashSet<_> = one.names().collect();
    let shared = other.names().filter(|name| names.contains(name)).count();
    2 * shared > names.len().max(other.lines().len())
}

/// When a node was told to stop, or was last heard of.
fn worked_until(node: &Node) -> Moment {
    match (node.mode, node.gone) {
        (NodeMode::Draining, _) => node.mode_since,
        (_, Some(_)) => node.checked_in,
        (_, None) => Moment::MAX,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{Declared, Gone};
    use crate::rules::samples::{self, second};

    const KEYS: &str = "abcdx";

    fn manifest(keys: &str) -> Manifest {
        let line = |key: char| Manifest::line(Declared::Trigger, &key.to_string(), &());
        Manifest::new(keys.chars().map(line).collect())
    }

    /// A live node of `jobs.toml` that started at this second, with a trigger for each letter.
    fn node(name: &str, started: u64, keys: &str) -> (Node, Manifest) {
        let node = Node {
            name: name.into(),
            source: Some("jobs.toml".into()),
            started: second(started),
            manifest: manifest(keys).id(),
            ..samples::node(started)
        };
        (node, manifest(keys))
    }

    fn gone((node, manifest): (Node, Manifest), at: u64) -> (Node, Manifest) {
        let gone = Some(Gone::new(second(at), true));
        (Node { gone, left_at: at, checked_in: second(at), ..node }, manifest)
    }

    fn of(service: &str, (node, manifest): (Node, Manifest)) -> (Node, Manifest) {
        (Node { service: Some(service.into()), ..node }, manifest)
    }

    /// The keys that are taken out. Departed nodes are given in the order in which they went.
    fn retired<const N: usize>(nodes: [(Node, Manifest); N], replaced: Option<&str>) -> String {
        let cluster = nodes.into_iter().fold(ClusterState::default(), |cluster, (node, own)| {
            let joined = cluster.with(&node, &Arc::new(own));
            if node.gone.is_some() { joined.without(&node) } else { joined }
        });
        let names = taken_out(&cluster, replaced.map(manifest).as_ref());
        let name = |key: &char| Manifest::name(Declared::Trigger, &key.to_string());
        KEYS.chars().filter(|key| names.contains(&name(key))).collect()
    }

    #[test]
    fn a_reload_retires_what_no_other_live_node_declares() {
        assert_eq!(retired([node("n", 1, "a"), node("peer", 2, "b")], Some("abx")), "x");
    }

    #[test]
    fn a_node_of_the_same_file_takes_a_place_by_its_name_or_by_most_keys() {
        let old = || gone(node("old", 1, "abx"), 100);
        assert_eq!(retired([old(), node("old", 9000, "")], None), "abx");
        assert_eq!(retired([old(), node("new", 9000, "ab")], None), "x");
        assert_eq!(retired([old(), node("new", 9000, "a")], None), "");
        assert_eq!(retired([old(), node("new", 9000, "abcd")], None), "");
        let (same_name, own) = node("old", 9000, "ab");
        for source in [Some("other.toml".into()), None] {
            let other_file = (Node { source, ..same_name.clone() }, own.clone());
            assert_eq!(retired([old(), other_file], None), "");
        }
    }

    #[test]
    fn a_service_decides_where_both_nodes_name_one() {
        let old = || of("billing", gone(node("n", 1, "abx"), 9000));
        assert_eq!(retired([old(), of("billing", node("new", 2, ""))], None), "abx");
        assert_eq!(retired([old(), of("mail", node("n", 9001, "ab"))], None), "");
        assert_eq!(retired([old(), node("n", 9001, "ab")], None), "x");
    }

    #[test]
    fn a_rollout_retires_and_a_peer_does_not() {
        let old = |until| gone(node("old", 10, "abx"), until);
        assert_eq!(retired([node("old", 10, "abx"), node("new", 20, "ab")], None), "");
        assert_eq!(retired([old(620), node("new", 20, "ab")], None), "x");
        assert_eq!(retired([old(621), node("beside", 20, "ab")], None), "");
        assert_eq!(retired([old(30), node("earlier", 5, "ab")], None), "");
        assert_eq!(retired([gone(node("rolled-back", 20, "ab"), 25), old(30)], None), "");
    }

    #[test]
    fn only_the_place_of_the_last_declarer_counts() {
        let first = of("first", gone(node("n", 2, "ax"), 10));
        let last = of("last", gone(node("n", 1, "bx"), 20));
        assert_eq!(retired([first, last, of("first", node("n", 30, ""))], None), "a");
    }

    #[test]
    fn a_name_that_two_nodes_had_at_once_is_no_evidence() {
        let (billing, mail) = (gone(node("host", 1, "ab"), 50), gone(node("host", 2, "x"), 51));
        assert_eq!(retired([billing, mail, node("host", 60, "ab")], None), "");
    }
}
