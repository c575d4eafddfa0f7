use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Limits, Moment, Retention, Unknown, extensible};

/// What holds for a whole namespace. It is rewritten whenever a node comes, goes or changes mode
/// and whenever a calendar changes, so its version says whether a cached cluster state is current.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    /// Grows with each rewrite.
    pub epoch: u64,
    /// The epoch at which a calendar last changed.
    pub calendars_epoch: u64,
    /// The epoch at which it last changed whose declarations are in force.
    pub declarations_epoch: u64,
    pub pause: Option<StoredPause>,
    pub group_pauses: BTreeMap<Arc<str>, StoredPause>,
    #[serde(rename = "!batch_pauses", skip_serializing_if = "BTreeMap::is_empty")]
    pub batch_pauses: BTreeMap<Arc<str>, StoredPause>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kind_pauses: BTreeMap<Arc<str>, StoredPause>,
    pub limits: Limits,
    /// The zone data that stored next fires follow.
    pub zone_data: String,
    /// `None` until somebody states one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<Retention>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Settings {
    pub fn retention(&self) -> Retention {
        self.retention.unwrap_or_default()
    }
}

extensible! {
    /// A pause is kept after it ends: a trigger that nobody looked at meanwhile must still drop
    /// what fell within it. Resuming is thus the same as expiring now.
    #[derive(Clone, Debug, PartialEq)]
    pub(crate) struct StoredPause {
        pub since: Moment,
        pub until: Option<Moment>,
        /// Whether `until` was given as an instant, rather than counted from `since`.
        pub dated: bool,
        pub reason: Option<String>,
        pub by: Option<Arc<str>>,
        /// Ended by hand, so that no change of clock can bring it back.
        pub resumed: bool,
    }
    added {
        /// When the scope was last paused again while this held.
        pub renewed: Option<Moment>,
        /// When the scope's earlier pauses began and ended, oldest first.
        pub earlier: Vec<(Moment, Moment)>,
    }
}

impl StoredPause {
    /// One without an end, a reason or an author.
    pub fn new(since: Moment) -> Self {
        let (until, dated, reason, by, resumed) = Default::default();
        Self::of(since, until, dated, reason, by, resumed)
    }

    pub fn holds(&self, now: Moment) -> bool {
        !self.resumed && self.until.is_none_or(|until| now < until)
    }
}

/// What a pause covers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Scope {
    /// Everything in the namespace.
    All,
    /// The triggers and jobs of a group, also those added later.
    Group(Arc<str>),
    /// A job, with all its triggers.
    Job(Arc<str>),
    /// One trigger.
    Trigger(Arc<str>),
    /// The members of a batch, and of the batches that are part of it.
    Batch(Arc<str>),
    /// The jobs of a kind, also those added later.
    Kind(Arc<str>),
}

impl Scope {
    /// The group of this name.
    pub fn group(name: &str) -> Self {
        Self::Group(name.into())
    }

    /// The group that a job or a trigger with this key is in.
    pub fn group_of(key: &str) -> Self {
        Self::group(super::key::group_of(key))
    }

    /// The kind of this name.
    pub fn kind(name: &str) -> Self {
        Self::Kind(name.into())
    }

    /// The job with this key.
    pub fn job(key: &str) -> Self {
        Self::Job(key.into())
    }

    /// The batch of this name.
    pub fn batch(name: &str) -> Self {
        Self::Batch(name.into())
    }

    /// The trigger with this key.
    pub fn trigger(key: &str) -> Self {
        Self::Trigger(key.into())
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("everything"),
            Self::Group(name) => write!(f, "group {name:?}"),
            Self::Batch(name) => write!(f, "batch {name:?}"),
            Self::Kind(name) => write!(f, "kind {name:?}"),
            Self::Job(key) => write!(f, "job {key:?}"),
            Self::Trigger(key) => write!(f, "trigger {key:?}"),
        }
    }
}
