use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Firing, JobSpec, Key, Moment, RecordId, Unknown, is_default};

/// The kind of a dead letter that stands for a row of the inbox which could not become a job.
pub(crate) const REJECTED_KIND: &str = "campanile.rejected";

/// A fire that has used up its attempts. It is stored under the id of its last run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Dead {
    pub job: RecordId,
    /// The job as it was, in case it is gone by the time this is retried.
    pub spec: Arc<JobSpec>,
    pub fire: Firing,
    pub at: Moment,
    /// The batches that its job is in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub batches: Vec<Key>,
    /// The start and the end of what its last run wrote. It outlives that run's history.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: String,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Dead {
    pub fn can_be_retried(&self) -> bool {
        &*self.spec.kind != REJECTED_KIND
    }

    pub fn new(job: RecordId, spec: Arc<JobSpec>, fire: Firing, at: Moment) -> Self {
        Self {
            job,
            spec,
            fire,
            at,
            batches: Vec::new(),
            output: String::new(),
            unknown: Unknown::default(),
        }
    }
}
