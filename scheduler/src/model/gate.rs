//! What runs take turns at.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Key, Unknown};

/// What a job or a gate knows of those that wait for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Waiters {
    pub any: bool,
    /// Some are tied to nodes, so the first in line may not be the one that can go.
    pub mixed: bool,
    /// A chore is stored that will look at them again.
    #[serde(alias = "minded")]
    pub recheck_stored: bool,
}

/// An exclusive key, a group's limit or a service, while it is held or waited for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gate {
    pub holders: Vec<Holder>,
    pub waiters: Waiters,
    /// The greatest fencing token of any holder so far.
    pub number: i64,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub job: Key,
    pub number: i64,
    pub node: Uuid,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Holder {
    pub fn new(job: Key, number: i64, node: Uuid) -> Self {
        Self { job, number, node, unknown: Unknown::default() }
    }
}
