//! The shape of a pipeline, which its root's definition holds.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Key;
use super::extensible::is_default;
use crate::schedule::duration_text;

/// The root and then its steps, each after all that it follows.
pub(crate) type Graph = Arc<Vec<Step>>;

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
