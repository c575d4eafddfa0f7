use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::basics::named;
use crate::model::Cause;
pub use crate::model::StepState;

/// What follows from one fire of a pipeline's root, while any step is unfinished or may be run again.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct PipelineRun {
    /// The key of the root.
    pub root: String,
    /// The instant that the root and every step carry.
    pub scheduled_at: Timestamp,
    /// What started the root.
    pub cause: Cause,
    /// The steps that have failed, and that others wait for.
    pub stalled_at: Vec<String>,
    /// The root and then the steps, each after all that it follows.
    pub steps: Vec<StepInfo>,
}

/// A step, or the root, in one run of its pipeline.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct StepInfo {
    /// The key of its job.
    pub job: String,
    /// The jobs that it follows.
    pub after: Vec<String>,
    /// How it stands.
    pub state: StepState,
    /// When it is skipped, if it still waits then.
    pub skipped_after: Option<Timestamp>,
}

named!(StepState: Waiting, Active, Succeeded, Failed, Skipped);
