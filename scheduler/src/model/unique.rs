//! What keeps a job from being enqueued twice.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Key, Moment, Unknown};

/// A de-duplication key, with the jobs that hold it: at most one of each kind.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "UniqueLayout")]
pub(crate) struct Unique(pub Vec<UniqueHolder>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UniqueHolder {
    pub job: Key,
    /// Format 1 did not store it. The job's own record then says.
    pub kind: Option<Arc<str>>,
    /// Set when the job ends.
    pub expires: Option<Moment>,
    #[serde(flatten)]
    unknown: Unknown,
}

impl UniqueHolder {
    /// A job that has not ended.
    pub fn new(job: Key, kind: Arc<str>) -> Self {
        Self { job, kind: Some(kind), expires: None, unknown: Unknown::default() }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum UniqueLayout {
    ByKind(Vec<UniqueHolder>),
    Format1(UniqueHolder),
}

impl From<UniqueLayout> for Unique {
    fn from(stored: UniqueLayout) -> Self {
        match stored {
            UniqueLayout::ByKind(holders) => Self(holders),
            UniqueLayout::Format1(holder) => Self(vec![holder]),
        }
    }
}
