use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use super::Seconds;
use crate::model::{Cause, Exit, Json, Outcome, Progress, RunId};
use crate::schedule::Stretch;

/// A run, or a stretch of occurrences that did not run.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct RunInfo {
    /// Its id.
    pub id: RunId,
    /// Its job's key.
    pub job: String,
    /// Its job's kind. A run from release 0.1.0 has none if its job was gone by the upgrade.
    pub kind: Option<String>,
    /// The key of the trigger behind it.
    pub trigger: Option<String>,
    /// What started its first attempt.
    pub cause: Cause,
    /// What became of it.
    pub outcome: Outcome,
    /// Which attempt it is, from 1.
    pub attempt: u32,
    /// The name of its node.
    pub node: Option<String>,
    /// The instant that it carries; for a stretch, the last one.
    pub scheduled_at: Timestamp,
    /// The instant that its trigger's calendar moved it from, if it was moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nominal_at: Option<Timestamp>,
    /// When it started, if it did.
    pub started_at: Option<Timestamp>,
    /// When it ended or was dropped. If its node died, when it was last known to run.
    pub ended_at: Option<Timestamp>,
    /// How long after its instant it started, jitter included. Retries and backfills have none.
    pub lateness: Option<Seconds>,
    /// How long it took, or has taken so far. That is not known if its node died.
    pub duration: Option<Seconds>,
    /// The error, or why it did not run.
    pub error: Option<String>,
    /// How its command or request ended.
    pub exit: Option<Exit>,
    /// The occurrences that did not run.
    pub stretch: Option<Stretch>,
    /// When the next attempt was set for.
    pub retry_at: Option<Timestamp>,
    /// Whether it became a dead letter, under the same id.
    pub dead_letter: bool,
    /// How far it has come, while it runs.
    pub progress: Option<Progress>,
    /// Whether it has been told to end, and has not yet.
    pub stopping: bool,
    /// If it counts as running though its node is dead or silent: when it was last known to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen_at: Option<Timestamp>,
}

impl RunInfo {
    /// Whether its node died, so that any [`ended_at`](Self::ended_at) is only when it was last
    /// known to run.
    pub fn is_unwitnessed(&self) -> bool {
        self.started_at.is_some() && self.duration.is_none()
    }
}

/// A run, with what a listing leaves out.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct RunDetail {
    /// The run.
    #[serde(flatten)]
    pub run: RunInfo,
    /// Its job's kind, as in [`run`](Self::run).
    #[serde(skip)]
    pub kind: Option<String>,
    /// Its own arguments, laid over those that its job has now.
    pub args: Option<Json>,
    /// What it returned.
    pub result: Option<Json>,
    /// The key that its handler sees, while it runs.
    pub idempotency_key: Option<Uuid>,
    /// The start and the end of what it wrote.
    pub output: String,
    /// How much it wrote in all.
    pub output_bytes: u64,
    /// The attempts at the same fire that are on record nearby, this one too, earliest first.
    pub attempts: Vec<RunInfo>,
}

/// What a run has written since it was last asked.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct RunOutput {
    /// The new output, with a line that stands for anything that was not kept.
    pub text: String,
    /// The offset to ask for next.
    pub offset: u64,
    /// Whether more can be had at once. One answer has about 16 MiB at most.
    pub more: bool,
    /// `running` while more may come.
    pub outcome: Outcome,
    /// How far it has come, while it runs.
    pub progress: Option<Progress>,
}

/// A fire that has used up its attempts.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct DeadLetter {
    /// The id of its last run.
    pub id: RunId,
    /// Its job's key.
    pub job: String,
    /// Its job's kind, unless it cannot be read.
    pub kind: Option<String>,
    /// The key of the trigger behind it.
    pub trigger: Option<String>,
    /// The arguments that it ran with.
    pub args: Option<Json>,
    /// The instant that it carries, unless it cannot be read.
    pub scheduled_at: Option<Timestamp>,
    /// When its last attempt was recorded, unless it cannot be read.
    pub died_at: Option<Timestamp>,
    /// How many attempts it had.
    pub attempts: u32,
    /// Why the latest attempts failed, the last one last.
    pub errors: Vec<String>,
    /// The start and the end of what its last run wrote.
    pub output: String,
    /// Why it cannot be read.
    pub problem: Option<String>,
}

/// Totals of runs over time.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TimeSeries {
    /// How long each bucket is.
    pub step: Seconds,
    /// Every bucket, empty ones too, earliest first. The last is still filling.
    pub buckets: Vec<Bucket>,
}

/// The runs that ended within one step.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Bucket {
    /// When it begins.
    pub at: Timestamp,
    /// How many runs ended.
    pub runs: u64,
    /// How many of them failed, timed out or were interrupted.
    pub failures: u64,
    /// How many occurrences were missed. A stretch too long to count counts as one.
    pub missed: u64,
    /// The mean of the runs' lateness.
    pub mean_lateness: Option<Seconds>,
    /// The greatest lateness.
    pub max_lateness: Option<Seconds>,
    /// The mean of their durations.
    pub mean_duration: Option<Seconds>,
}
