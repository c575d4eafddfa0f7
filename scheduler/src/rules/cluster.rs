use std::collections::BTreeMap;
use std::sync::Arc;

use uuid::Uuid;

use crate::model::key::group_of;
use crate::model::{Declared, Limit, Manifest, ManifestId, Node, Record, Settings, Version};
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
    pub manifests: BTreeMap<ManifestId, Arc<Manifest>>,
}

impl ClusterState {
    pub fn version(&self) -> Option<Version> {
        self.record.as_ref().map(|record| record.version)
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

    /// A group's limit: the declared one in force, or else the one that an operator set.
    pub fn limit(&self, group: &str) -> Option<Limit> {
        let declared = self.nodes.iter().find_map(|node| node.limits.get(group));
        declared.or_else(|| self.settings.limits.get(group)).copied()
    }

    /// A job's group and its limit, if that has one.
    pub fn limit_on<'a>(&self, job: &'a str) -> Option<(&'a str, Limit)> {
        let declared = || self.nodes.iter().any(|node| !node.limits.is_empty());
        let group = (!self.settings.limits.is_empty() || declared()).then(|| group_of(job))?;
        Some((group, self.limit(group)?))
    }
}
