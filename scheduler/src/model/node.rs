use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{JobOptions, Key, Limits, Moment, RecordId, extensible, is_default};
use crate::schedule::duration_text;

/// One started scheduler. Unknown fields are ignored, so that adjacent releases see each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Node {
    pub id: Uuid,
    pub name: Arc<str>,
    pub mode: NodeMode,
    /// When it was given that mode.
    #[serde(default)]
    pub mode_since: Moment,
    /// When it stopped, or a peer declared it dead.
    pub gone: Option<Gone>,
    pub started: Moment,
    pub checked_in: Moment,
    /// What the clock showed at that check-in, if re-anchoring has moved it back since. The node
    /// still times its fencing by this.
    pub misread: Option<Moment>,
    #[serde(with = "duration_text")]
    pub lease: Duration,
    /// Its wall clock less the store's, in milliseconds.
    pub skew_ms: i64,
    pub slots: usize,
    pub running: usize,
    /// How many of those are of the backlog.
    #[serde(default)]
    pub backlog: usize,
    /// How many alerts it runs beside those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alerts: usize,
    pub kinds: Vec<Arc<str>>,
    /// The options of those kinds that have any.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kind_options: BTreeMap<Arc<str>, KindOptions>,
    pub tags: Vec<Arc<str>>,
    pub limits: Limits,
    pub manifest: ManifestId,
    /// The namespace's epoch when it started or reloaded. The highest is in force.
    pub rank: u64,
    /// The epoch at which it last stored declarations; 0 if it has yet to, after rejoining.
    #[serde(default)]
    pub declared_at: u64,
    /// The rank with which it started.
    #[serde(default)]
    pub first_rank: u64,
    /// The epoch at which it stopped or was declared dead; 0 until then.
    #[serde(default)]
    pub left_at: u64,
    /// Since when it has declared what it declares now.
    #[serde(default)]
    pub manifest_since: Moment,
    /// The service that it says it belongs to.
    #[serde(default)]
    pub service: Option<Arc<str>>,
    /// The path of the file or program that its declarations come from.
    #[serde(default)]
    pub source: Option<Arc<str>>,
    /// How many claims it has made, by which peers know that there may be new results.
    #[serde(default)]
    pub claims: u64,
    pub release: String,
    pub zone_data: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_triggers: Option<MovedTriggers>,
    /// The zone that its declarations take from the machine.
    pub implied_zone: Option<String>,
}

/// An option that only a later release knows must not make its node's record unreadable.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum KindOptions {
    Known(Arc<JobOptions>),
    Unknown(serde_json::Value),
}

/// The triggers that would fire at other times by newer zone data on a node's machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MovedTriggers {
    /// The release of that data.
    pub version: String,
    pub folder: String,
    pub count: usize,
    /// The few that would move first.
    pub first: Vec<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NodeMode {
    Active,
    Standby,
    /// It takes no work, and stops when its runs have ended.
    Draining,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Gone {
    pub at: Moment,
    /// Whether it left by itself.
    pub cleanly: bool,
    /// Whether all its runs are known to have been dealt with.
    pub settled: bool,
    /// How long it is known to have been silent, while some of its runs await their takeover.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub silence: Option<Silence>,
}

impl Gone {
    pub fn new(at: Moment, cleanly: bool) -> Self {
        Self { at, cleanly, settled: false, silence: None }
    }
}

/// Real time since a node's last check-in, as far as its peers have seen it pass.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Silence {
    pub length: Duration,
    pub measured_at: Moment,
}

impl Node {
    /// How long its record stays once it is gone.
    pub const KEPT_FOR: Duration = Duration::from_secs(3600);

    pub fn takes_work(&self) -> bool {
        self.gone.is_none() && self.mode == NodeMode::Active
    }

    pub fn can_run(&self, kind: &str, tag: Option<&str>) -> bool {
        self.kinds.iter().any(|known| **known == *kind)
            && tag.is_none_or(|tag| self.tags.iter().any(|own| **own == *tag))
    }

    pub fn lease_ends(&self) -> Moment {
        self.checked_in + self.lease
    }
}

/// The jobs in which runs of one claim have yet to end. It goes with the last, and is how peers
/// find a dead node's runs without an index that every fire would have to update.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub node: Uuid,
    pub jobs: Vec<RecordId>,
}

pub(crate) type ManifestId = u64;

extensible! {
    /// What a node declares: for the hash of each name, the hash of its definition.
    #[derive(Clone, Debug, Default)]
    pub(crate) struct Manifest {
        lines: Vec<(u64, u64)>,
    }
    added {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Declared {
    Job,
    Trigger,
    Calendar,
}

impl Manifest {
    pub fn line(what: Declared, key: &str, definition: &impl Serialize) -> (u64, u64) {
        let text = serde_json::to_vec(definition).expect("definitions are plain data");
        (Self::name(what, key), xxh3_64(&text))
    }

    pub fn new(mut lines: Vec<(u64, u64)>) -> Self {
        lines.sort_unstable();
        Self::of(lines)
    }

    pub fn id(&self) -> ManifestId {
        xxh3_64(&postcard::to_allocvec(self).expect("manifests are plain data"))
    }

    /// The hash of the definition, if it is declared.
    pub fn definition(&self, what: Declared, key: &str) -> Option<u64> {
        let found = self.lines.binary_search_by_key(&Self::name(what, key), |&(name, _)| name);
        found.ok().map(|index| self.lines[index].1)
    }

    pub fn declares(&self, what: Declared, key: &str) -> bool {
        self.definition(what, key).is_some()
    }

    /// The hash of each name, and that of its definition.
    pub fn lines(&self) -> &[(u64, u64)] {
        &self.lines
    }

    pub fn names(&self) -> impl Iterator<Item = u64> {
        self.lines.iter().map(|&(name, _)| name)
    }

    pub fn name(what: Declared, key: &str) -> u64 {
        xxh3_64_with_seed(key.as_bytes(), what as u64)
    }
}

impl Claim {
    pub fn of(node: Uuid, jobs: Vec<RecordId>) -> Self {
        Self { node, jobs }
    }
}
