use std::collections::BTreeMap;
use std::sync::Arc;

use uuid::Uuid;

use crate::model::key::group_of;
use crate::model::{
    Declared, Limit, LimitScope, Limits, Manifest, ManifestId, Moment, Node, Record, Settings,
    Version,
};
use crate::schedule::Calendars;

/// What holds for a whole namespace, as of one version of its settings.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClusterState {
    /// `None` while no settings are stored.
    pub record: Option<Record>,
    pub settings: Settings,
    pub calendars: Arc<Calendars>,
    /// The nodes that have neither left nor been declared dead, the one in force first.
    pub nodes: Vec<Node>,
    /// The other nodes on record, the last to go first.
    pub departed: Vec<Node>,
    /// What the nodes of both lists declare.
    pub manifests: BTreeMap<ManifestId, Arc<Manifest>>,
}

impl ClusterState {
    pub fn version(&self) -> Option<Version> {
        self.record.as_ref().map(|record| record.version)
    }

    /// The epoch of the next change. It is read off the clock, so that a store which has forgotten
    /// its last commits does not give out the same one again.
    pub fn next_epoch(&self, now: Moment) -> u64 {
        (self.settings.epoch + 1).max(now.micros().unsigned_abs())
    }

    /// The state as it will be once a node has joined with these declarations.
    pub fn with(&self, node: &Node, manifest: &Arc<Manifest>) -> Self {
        let mut joined = self.clone();
        joined.nodes.retain(|peer| peer.id != node.id);
        joined.departed.retain(|peer| peer.id != node.id);
        joined
            .nodes
            .insert(joined.nodes.partition_point(|peer| peer.rank > node.rank), node.clone());
        joined.manifests.insert(node.manifest, manifest.clone());
        joined
    }

    /// The state as it will be once a node has gone.
    pub fn without(&self, node: &Node) -> Self {
        let mut left = self.clone();
        left.nodes.retain(|peer| peer.id != node.id);
        left.departed.retain(|peer| peer.id != node.id);
        left.departed.insert(0, node.clone());
        left
    }

    pub fn manifest_of(&self, node: &Node) -> Option<&Manifest> {
        self.manifests.get(&node.manifest).map(|manifest| &**manifest)
    }

    /// Every node on record, the live ones first.
    pub fn all_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().chain(&self.departed)
    }

    /// Whether a live node declares something.
    pub fn is_declared(&self, what: Declared, key: &str) -> bool {
        self.declarers(what, key).next().is_some()
    }

    /// Whether the definition that a node has is the one in force.
    pub fn is_in_force(&self, node: Uuid, what: Declared, key: &str) -> bool {
        let mut declarers = self.declarers(what, key).peekable();
        let first = declarers.peek().map(|&(_, definition)| definition);
        declarers.any(|(it, definition)| it.id == node && Some(definition) == first)
    }

    pub fn node(&self, id: Uuid) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    /// The nodes that declare something, each with the hash of its definition, the one in force first.
    pub fn declarers(&self, what: Declared, key: &str) -> impl Iterator<Item = (&Node, u64)> {
        self.nodes.iter().filter_map(move |node| {
            Some((node, self.manifests.get(&node.manifest)?.definition(what, key)?))
        })
    }

    /// Where limits are set, the one in force first: the nodes' declarations, then operators' settings.
    fn all_limits(&self) -> impl Iterator<Item = &Limits> {
        self.nodes.iter().map(|node| &node.limits).chain([&self.settings.limits])
    }

    /// The limits in force.
    pub fn limits(&self) -> BTreeMap<LimitScope, Limit> {
        let mut all = BTreeMap::new();
        for (scope, limit) in self.all_limits().flat_map(Limits::iter) {
            all.entry(scope).or_insert(limit);
        }
        all
    }

    pub fn limit(&self, scope: &LimitScope) -> Option<Limit> {
        self.all_limits().find_map(|limits| limits.get(scope))
    }

    /// The same, by a name among those of one sort.
    pub fn limit_among(
        &self,
        sort: impl Fn(&Limits) -> &BTreeMap<Arc<str>, Limit>,
        name: &str,
    ) -> Option<Limit> {
        self.all_limits().find_map(|limits| sort(limits).get(name)).copied()
    }

    /// The node whose declaration of a limit is in force.
    pub fn limit_declarer(&self, scope: &LimitScope) -> Option<&Node> {
        self.nodes.iter().find(|node| node.limits.get(scope).is_some())
    }

    /// A job's group, if that has a limit.
    pub fn limited_group<'a>(&self, job: &'a str) -> Option<&'a str> {
        let any = self.all_limits().any(|limits| !limits.groups.is_empty());
        any.then(|| group_of(job))
            .filter(|group| self.limit_among(|it| &it.groups, group).is_some())
    }
}
