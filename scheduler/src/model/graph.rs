//! The shape of a pipeline, which its root's definition holds.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::extensible::is_default;
use super::{Key, Moment};
use crate::schedule::duration_text;

/// The root and then its steps, each after all that it follows.
pub(crate) type Graph = Arc<Vec<Step>>;

/// The pipeline that a job was the root of, until a deploy took that out or gave it another root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FormerGraph {
    pub graph: Graph,
    pub until: Moment,
}

/// What a job is to a pipeline. It is worked out from the `after` of the jobs declared with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    Root(Graph),
    /// A step, with the key of its root.
    StepOf(Key),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Step {
    pub job: Key,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Vec<Key>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub always: bool,
    #[serde(with = "duration_text")]
    pub wait_for: Duration,
}
