//! The runs of pipelines, and what they and their steps tell one another.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::extensible::is_default;
use super::key::SEPARATOR;
use super::{Firing, Graph, Key, Moment, RecordId, Space, Step, Unknown};
use crate::schedule::Stretch;

/// What follows from one fire of a root, for as long as any of it is unfinished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredPipelineRun {
    /// Tells it from earlier and later runs for the same fire, such as a backfill's.
    pub serial: i64,
    /// The root's fire.
    pub fire: Firing,
    pub began: Moment,
    /// In the order of the graph, so the root is the first.
    pub steps: Vec<StoredStep>,
    /// Those that a deploy has taken out. If another puts one back, it must not run twice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former: Vec<StoredStep>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoredStep {
    pub step: Step,
    pub state: StepState,
    /// When it has been in that state for too long.
    pub until: Moment,
    /// The highest attempt that is known of. A backfill of the root counts its own from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempt: u32,
    /// The dead letter that its failure left.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dead_letter: Option<Key>,
}

/// How a step, or the root, stands in one run of its pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StepState {
    /// It waits for the steps that it follows.
    Waiting,
    /// Its turn has come. It is due, runs, or waits for a retry.
    Active,
    /// It has succeeded.
    Succeeded,
    /// It has failed, and may be run again.
    Failed,
    /// It was skipped or cancelled.
    Skipped,
}

impl StoredPipelineRun {
    pub fn step(&self, job: &str) -> Option<&StoredStep> {
        self.steps.iter().find(|it| *it.step.job == *job)
    }

    /// The steps that have failed, and that others wait for.
    pub fn stalled_at(&self) -> impl Iterator<Item = &Key> {
        let failed = self.steps.iter().filter(|it| it.state == StepState::Failed);
        failed.map(|it| &it.step.job).filter(|&job| {
            let mut waiting = self.steps.iter().filter(|it| it.state == StepState::Waiting);
            waiting.any(|it| !it.step.always && it.step.after.contains(job))
        })
    }
}

impl Firing {
    /// Tells apart the fires that a root has for one instant.
    pub fn pipeline_nonce(&self) -> i64 {
        match (self.trigger.as_deref(), self.node) {
            (None, None) => self.nonce,
            (trigger, node) => {
                let (trigger, node) = (trigger.unwrap_or_default(), node.unwrap_or_default());
                xxh3_64(format!("{trigger}\n{node}\n{}", self.nonce).as_bytes()) as i64
            }
        }
    }
}

impl RecordId {
    /// What the keys of a root's runs for an instant start with. They sort by their instants.
    pub(crate) fn pipeline_runs_at(root: &str, at: Moment) -> String {
        format!("{root}{SEPARATOR}{:016x}", at.micros())
    }

    pub(crate) fn pipeline_run(root: &str, fire: &Firing) -> Self {
        let start = Self::pipeline_runs_at(root, fire.scheduled);
        Self::new(Space::PIPELINE, format!("{start}.{:x}", fire.pipeline_nonce()))
    }

    /// Where a step waits to start, so that its run can find it there.
    pub(crate) fn step_request(job: &str, serial: i64) -> Self {
        Self::request(job, format_args!("step-{serial:016x}"))
    }
}

/// How a step or a root has ended, with no further attempt to come.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StepEnd {
    pub state: StepState,
    pub attempt: u32,
    pub dead_letter: Option<Key>,
}

/// Why a step does not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum StepSkip {
    Upstream,
    WaitedTooLong,
    TakenOut,
    RootGone,
    Cancelled,
    Restarted,
}

/// The first two are for a run of a pipeline, and the rest for a step's job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum StepNotice {
    RootEnded {
        root: Key,
        fire: Firing,
        graph: Graph,
        end: StepEnd,
    },
    Ended {
        run: Key,
        serial: i64,
        job: Key,
        end: StepEnd,
    },
    Start {
        job: Key,
        serial: i64,
        fire: Firing,
    },
    /// History is to say that it did not run.
    Skip {
        job: Key,
        fire: Firing,
        stretch: Option<Stretch>,
        why: StepSkip,
    },
    /// It is not to start after all, unless it has.
    Withdraw {
        job: Key,
        serial: i64,
        why: StepSkip,
    },
}

impl StepNotice {
    pub fn recipient(&self) -> RecordId {
        match self {
            Self::RootEnded { root, fire, .. } => RecordId::pipeline_run(root, fire),
            Self::Ended { run, .. } => RecordId::new(Space::PIPELINE, run.clone()),
            Self::Start { job, .. } | Self::Skip { job, .. } | Self::Withdraw { job, .. } => {
                RecordId::job(job.clone())
            }
        }
    }
}
