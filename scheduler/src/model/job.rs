use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    FormerGraph, Graph, Json, Key, Moment, Outcome, Role, Run, StoredPause, Ties, Waiters,
    extensible, is_default,
};
use crate::schedule::duration_text;

/// A stored piece of work.
#[derive(Clone, Debug)]
pub(crate) struct StoredJob {
    pub spec: Arc<JobSpec>,
    pub state: StoredJobState,
}

impl StoredJob {
    pub fn is_retired(&self) -> bool {
        self.spec.declared && self.state.rare().retired
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobSpec {
    pub kind: Arc<str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub args: Option<Json>,
    #[serde(default = "JobOptions::shared", skip_serializing_if = "is_default_options")]
    pub options: Arc<JobOptions>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub declared: bool,
    /// Stored for its own sake, so it outlives its triggers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub durable: bool,
    /// Set while it has yet to get the options of its kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherits: Option<Inherits>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pipeline: Option<Role>,
}

impl JobSpec {
    /// The pipeline of which it is the root.
    pub fn graph(&self) -> Option<&Graph> {
        if let Some(Role::Root(graph)) = &self.pipeline { Some(graph) } else { None }
    }

    /// The root of the pipeline that it is in, which may be itself.
    pub fn root(&self) -> Option<&Key> {
        match self.pipeline.as_ref()? {
            Role::Root(graph) => graph.first().map(|root| &root.job),
            Role::StepOf(root) => Some(root),
        }
    }
}

/// Marks a job that was defined without its Rust type, and so lacks [`Job::options`](crate::Job::options).
/// Most options show by themselves whether they were given. This says it for those that do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Inherits {
    #[serde(skip_serializing_if = "is_default")]
    pub own_overlap: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub own_backoff: bool,
}

fn is_default_options(options: &Arc<JobOptions>) -> bool {
    *options == *DEFAULT_OPTIONS
}

static DEFAULT_OPTIONS: LazyLock<Arc<JobOptions>> = LazyLock::new(Arc::default);

/// How a job runs. Each field has a method of the same name that sets it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct JobOptions {
    /// What it is for, for people.
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    /// What happens when it is due while it runs.
    #[serde(skip_serializing_if = "is_default")]
    pub overlap: Overlap,
    /// How long a run may take.
    #[serde(with = "duration_text::option", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub timeout: Option<Duration>,
    /// How long a run may go without a sign of life.
    #[serde(with = "duration_text::option", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub heartbeat_timeout: Option<Duration>,
    /// How often a failed run is tried again, if not the default.
    #[serde(skip_serializing_if = "is_default")]
    pub retries: Option<u32>,
    /// How long retries wait.
    #[serde(skip_serializing_if = "is_default")]
    pub backoff: Backoff,
    /// Whether an interrupted run starts again, if not the default (it does).
    #[serde(skip_serializing_if = "is_default")]
    pub rerun: Option<bool>,
    /// How long after its node's last check-in a run is taken over, if not the default.
    #[serde(with = "duration_text::option", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub takeover_after: Option<Duration>,
    /// The most slots that its runs hold on one node, if not the default.
    #[serde(skip_serializing_if = "is_default")]
    pub max_slots: Option<u32>,
    /// The tag that a node needs to run it.
    #[serde(skip_serializing_if = "is_default")]
    pub requires_tag: Option<Arc<str>>,
    /// Whether only nodes that declare it may run it.
    #[serde(skip_serializing_if = "is_default")]
    pub local: bool,
    /// Jobs that share this key run one at a time.
    #[serde(skip_serializing_if = "is_default")]
    pub exclusive_key: Option<Arc<str>>,
    /// Its value for each key, such as `tenant`. The limit of a key holds for each value by itself.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, String>))]
    pub keys: BTreeMap<Arc<str>, Arc<str>>,
    /// Whether it holds back those behind it at its keys while it waits to be tried again.
    #[serde(skip_serializing_if = "is_default")]
    pub strict_order: bool,
    /// How long it may go without a success before it counts as overdue.
    #[serde(with = "duration_text::option", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub must_succeed_within: Option<Duration>,
    /// The key of the job that is told when this one fails for good or is overdue.
    #[serde(skip_serializing_if = "is_default")]
    pub on_failure: Option<Arc<str>>,
    /// The key of the job that is told of this one's first success after an alert.
    #[serde(skip_serializing_if = "is_default")]
    pub on_recovery: Option<Arc<str>>,
    /// Whether it gets the alerts about a job that keeps failing at growing intervals.
    #[serde(skip_serializing_if = "is_default")]
    pub space_alerts: bool,
    /// Whether the alerts that it gets about one job are folded into one while they wait.
    #[serde(skip_serializing_if = "is_default")]
    pub fold_alerts: bool,
    /// The jobs that it follows as a step of a pipeline. [`JobDef`](crate::JobDef) sets this and the
    /// next two.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Vec<Arc<str>>,
    /// Whether the step runs however those before it ended.
    #[serde(skip_serializing_if = "is_default")]
    pub always: bool,
    /// How long the step waits before it is skipped, if not as long as its root says, or a week.
    #[serde(with = "duration_text::option", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub wait_for: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub(crate) unique_key: Option<Key>,
    #[serde(with = "duration_text::option", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub(crate) unique_for: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) if_waiting: IfWaiting,
    #[serde(with = "duration_text::option", skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub(crate) longest_wait: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) traceparent: Option<String>,
}

impl JobOptions {
    /// The defaults, which most jobs have and so share.
    pub(crate) fn shared() -> Arc<Self> {
        DEFAULT_OPTIONS.clone()
    }

    pub(crate) fn has_keys(&self) -> bool {
        self.exclusive_key.is_some() || !self.keys.is_empty() || self.debounces()
    }

    /// Whether later calls with its de-duplication key replace it or follow it.
    pub(crate) fn debounces(&self) -> bool {
        self.if_waiting != IfWaiting::Keep
    }

    pub(crate) fn reruns(&self) -> bool {
        self.rerun.unwrap_or(true)
    }
}

/// What enqueueing does to a waiting job that has the same de-duplication key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum IfWaiting {
    /// It stays as it is.
    #[default]
    Keep,
    /// It gets the new arguments, and keeps its start.
    Replace,
    /// It gets the new arguments and the new start.
    Reschedule,
}

impl FromStr for IfWaiting {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(text))
    }
}

/// What happens when a job is due while it runs, on any node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Overlap {
    /// The fire starts when the running one ends.
    #[default]
    Wait,
    /// A fire scheduled before the last run ended is recorded and dropped.
    Skip,
    /// The running one is cancelled, and the fire starts when it has ended.
    Replace,
    /// Runs go side by side.
    Allow,
}

impl Overlap {
    /// Whether at most one run in the cluster holds the job.
    pub fn is_exclusive(self) -> bool {
        self != Self::Allow
    }
}

impl fmt::Display for Overlap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Overlap {
    type Err = serde::de::value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(text))
    }
}

/// The wait before a retry: it doubles from `first` up to `longest`, and up to a quarter of it is
/// taken off at random so that jobs that failed together do not return together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Backoff {
    /// The wait before the first retry; 10 s by default.
    #[serde(with = "duration_text")]
    #[cfg_attr(feature = "openapi", schema(value_type = String, default = "10s"))]
    pub first: Duration,
    /// The longest wait; 6 h by default.
    #[serde(with = "duration_text")]
    #[cfg_attr(feature = "openapi", schema(value_type = String, default = "6h"))]
    pub longest: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { first: Duration::from_secs(10), longest: Duration::from_secs(6 * 3600) }
    }
}

extensible! {
    #[derive(Clone, Debug, Default)]
    pub(crate) struct StoredJobState {
        /// The last number given to a run or a history record. It is the fencing token.
        pub number: i64,
        pub running: Vec<Run>,
        /// How many history records it has had.
        pub recorded: u64,
        /// The last 16 outcomes, four bits each, the latest lowest.
        recent: u64,
        /// When the latest unbroken series of runs began.
        pub busy_since: Moment,
        pub last_ended: Moment,
        pub last_success: Option<Moment>,
        pub failing: bool,
        pub waiters: Waiters,
        /// How an enqueued job ended.
        pub ended: Option<FinalState>,
        rare: Option<Box<RareState>>,
    }
    added {}
}

extensible! {
    /// What few jobs have, kept apart so that the rest stay small.
    #[derive(Clone, Debug, Default)]
    pub(crate) struct RareState {
        pub pause: Option<StoredPause>,
        pub carried: Option<Json>,
        /// Reruns and retries, which go before its other fires.
        pub owed: Vec<Owed>,
        /// How many of its triggers have another key.
        pub links: u32,
        /// How many requests to run it are stored.
        pub requests: u32,
        /// Whether enqueued jobs of format 1 wait for its success.
        pub followed: bool,
        /// Since when `must_succeed_within` has applied.
        pub watched_since: Option<Moment>,
        /// Deleted, but kept until its runs end so that it stays exclusive.
        pub deleted: bool,
        pub result: Option<Json>,
        pub error: Option<String>,
    }
    added {
        /// How much later its current or last run ends than it would have without backfills.
        pub backfill_delay: Duration,
        /// Someone has taken it out of the declarations.
        pub retired: bool,
        /// When it was declared again after that.
        pub returned_at: Option<Moment>,
        /// The nodes on which the last fire of an every-node trigger failed.
        pub failing_on: Vec<uuid::Uuid>,
        /// What an enqueued job waits for, what waits for it, and which batch it is in.
        #[serde(rename = "!ties")]
        pub ties: Option<Box<Ties>>,
        /// The steps that were to follow those of its fires that a deploy found unfinished.
        pub former_graph: Option<FormerGraph>,
        /// How many alerts it has raised since its last success, if a hook needs to know.
        pub alerts: u64,
        /// When its hook may next be told.
        pub spacing: Spacing,
        /// For a hook: when it may next be told of the enqueued jobs of each kind.
        pub kind_spacing: BTreeMap<Key, Spacing>,
    }
}

/// How far a series of alerts at growing intervals has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Spacing {
    pub told: u32,
    pub quiet_until: Moment,
}

static NO_RARE_STATE: LazyLock<RareState> = LazyLock::new(RareState::default);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Owed {
    pub request: Key,
    pub due: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum FinalState {
    Succeeded,
    Cancelled,
    /// It is a dead letter, and may yet be retried.
    Dead,
}

impl StoredJobState {
    pub fn rare(&self) -> &RareState {
        self.rare.as_deref().unwrap_or(&NO_RARE_STATE)
    }

    pub fn rare_mut(&mut self) -> &mut RareState {
        self.rare.get_or_insert_default()
    }

    /// How many things an enqueued job still waits for.
    pub fn unmet(&self) -> u64 {
        self.rare.as_ref().and_then(|rare| rare.ties.as_ref()).map_or(0, |ties| ties.unmet)
    }

    /// The batches that an enqueued job is in, its own first.
    pub fn batches(&self) -> &[Key] {
        self.rare().ties.as_ref().map_or(&[], |ties| &ties.batches)
    }

    /// Starting from the clock keeps numbers growing when a job is deleted and stored again.
    pub fn next_number(&mut self, now: Moment) -> i64 {
        self.number = (self.number + 1).max(now.micros());
        self.number
    }

    /// Counts a history record, and returns its position among the job's.
    pub fn count(&mut self, outcome: Outcome) -> u64 {
        self.recent = self.recent << 4 | outcome as u64;
        self.recorded += 1;
        self.recorded
    }

    /// The last outcomes, latest first.
    pub fn recent(&self) -> impl Iterator<Item = Outcome> {
        let codes = (0..self.recorded.min(16)).map(|nth| self.recent >> (4 * nth) & 15);
        codes.filter_map(|code| Outcome::ALL.get(code as usize).copied())
    }
}
