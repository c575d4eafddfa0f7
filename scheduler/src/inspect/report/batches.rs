use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::basics::named;
use super::schedules::JobInfo;
use crate::client::PauseInfo;
pub use crate::model::BatchState;

/// A batch and its progress. A batch that is part of it counts as one member.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct BatchInfo {
    /// Its name.
    pub name: String,
    /// How it stands.
    pub state: BatchState,
    /// How many members it has.
    pub total: u64,
    /// How many of them have yet to start, or wait for a retry.
    pub waiting: u64,
    /// How many are running.
    pub running: u64,
    /// How many have succeeded.
    pub succeeded: u64,
    /// How many are dead letters, or batches that have failed.
    pub dead: u64,
    /// How many were cancelled.
    pub cancelled: u64,
    /// The batch that it is a member of.
    pub part_of: Option<String>,
    /// When it was stored.
    pub created_at: Option<Timestamp>,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// The pause that it has, or that a batch around it has.
    pub pause: Option<PauseInfo>,
    /// Why it cannot be read.
    pub problem: Option<String>,
}

named!(BatchState: Open, Waiting, Running, Cancelling, Succeeded, Failed, Cancelled, Unreadable);

/// Enqueued jobs and batches that are tied to one another.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Workflow {
    /// The one that was asked about, and then the others, the nearest first.
    pub steps: Vec<WorkflowStep>,
    /// Whether more are tied to these.
    pub truncated: bool,
}

/// A job or a batch within a workflow.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct WorkflowStep {
    /// The job, if it is one.
    pub job: Option<JobInfo>,
    /// The batch, if it is one.
    pub batch: Option<BatchInfo>,
    /// The indices of the steps that it follows.
    pub after: Vec<usize>,
    /// The index of the batch that it is a member of.
    pub part_of: Option<usize>,
}
