use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

use super::{Json, Key, Moment, RecordId, extensible};

/// Names a run or a history record: its job's key, `@`, and a number that grows within the job.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId {
    pub(crate) job: Key,
    pub(crate) number: i64,
}

impl RunId {
    /// The key of its job.
    pub fn job(&self) -> &str {
        &self.job
    }

    /// Its number, which for a run is the fencing token.
    pub fn number(&self) -> i64 {
        self.number
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.job, self.number)
    }
}

impl FromStr for RunId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.rsplit_once('@')
            .and_then(|(job, number)| Some(Self { job: job.into(), number: number.parse().ok()? }))
            .ok_or_else(|| format!("{text:?} is not a run id, which has the form JOB@NUMBER"))
    }
}

impl Serialize for RunId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for RunId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// What started a run's first attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cause {
    /// A trigger fell due.
    Schedule,
    /// It was enqueued.
    Enqueued,
    /// Someone asked for it to run now.
    Manual,
    /// Someone asked for a trigger's past occurrences.
    Backfill,
    /// Another job failed or is overdue.
    Alert,
    /// Its node started.
    AtStart,
    /// Its turn came in a run of its pipeline.
    Step,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Cause {
    /// The key of the trigger behind it, given the job's key and the trigger's if that differs.
    pub(crate) fn trigger<'a>(self, job: &'a Key, other: Option<&'a Key>) -> Option<&'a Key> {
        matches!(self, Self::Schedule | Self::Backfill).then(|| other.unwrap_or(job))
    }
}

extensible! {
    /// One reason to run a job, carried through all attempts at it.
    #[derive(Clone, Debug)]
    pub(crate) struct Firing {
        pub cause: Cause,
        /// The trigger's key, unless it is the job's own.
        pub trigger: Option<Key>,
        pub scheduled: Moment,
        /// Tells apart manual starts and alerts of one instant.
        pub nonce: i64,
        /// The one node that may run it.
        pub node: Option<Uuid>,
        pub priority: i16,
        /// Laid over the job's arguments.
        pub args: Option<Json>,
        /// Counts from 1.
        pub attempt: u32,
        pub failures: u32,
        /// How often its node died under it.
        pub crashes: u32,
        /// Why the latest attempts failed.
        pub errors: Vec<String>,
    }
    added {
        /// Whether a handler has snoozed it, which uses up no attempt.
        pub snoozed: bool,
        /// The instant that a calendar moved it from.
        pub nominal: Option<Moment>,
        /// The run of a pipeline that it is a step of.
        #[serde(rename = "!pipeline")]
        pub pipeline: Option<Box<PipelineRef>>,
        /// For a job with a key: by how many microseconds it follows those enqueued at its instant.
        pub sequence: u32,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PipelineRef {
    pub run: Key,
    pub serial: i64,
    /// The cause of the root's run.
    pub origin: Cause,
}

impl Firing {
    pub fn new(cause: Cause, scheduled: Moment) -> Self {
        let (trigger, nonce, node, priority, args, failures, crashes, errors) = Default::default();
        Self::of(
            cause, trigger, scheduled, nonce, node, priority, args, 1, failures, crashes, errors,
        )
    }

    /// Its cause or, for a step, that of its root.
    pub fn origin(&self) -> Cause {
        self.pipeline.as_ref().map_or(self.cause, |pipeline| pipeline.origin)
    }

    /// Whether no run of it has begun before.
    pub fn is_first_start(&self) -> bool {
        self.attempt == 1 && !self.snoozed
    }

    pub fn trigger_id(&self, job: &RecordId) -> Option<RecordId> {
        self.cause.trigger(&job.key, self.trigger.as_ref()).cloned().map(RecordId::job)
    }

    /// Whether both are attempts at the same fire of a job.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.cause, &self.trigger, self.scheduled, self.nonce, self.node)
            == (other.cause, &other.trigger, other.scheduled, other.nonce, other.node)
    }

    /// The same for every attempt at this fire, and for no other fire.
    pub fn idempotency_key(&self, namespace: &str, job: &str) -> Uuid {
        let trigger = self.trigger.as_deref().unwrap_or(job);
        // An occurrence keeps its key wherever an edit of its calendar moves it.
        let at = self.nominal.unwrap_or(self.scheduled).micros();
        let (nonce, node) = (self.nonce, self.node.unwrap_or_default());
        let name = format!("{namespace}\n{job}\n{trigger}\n{at}\n{nonce}\n{node}");
        Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes())
    }
}

/// A run in progress, as its job's record holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub number: i64,
    pub node: Uuid,
    pub fire: Firing,
    pub started: Moment,
    /// The terms of its takeover, fixed at its start so that its node and the peers agree.
    pub takeover: Takeover,
    /// The gates it holds.
    pub gates: Vec<Key>,
    /// Whether its trigger is a fixed delay, which counts from its end.
    pub awaited: bool,
    /// Set when someone wants it ended.
    pub stop: Option<Stop>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Takeover {
    After(std::time::Duration),
    /// The older it is, the longer peers wait.
    ByAge,
    /// The same, or until its job is needed again if that is later.
    ByNextFire(Option<Moment>),
}

/// Why a run is told to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stop {
    Cancelled,
    Replaced,
    TimedOut,
    /// Its node cannot check in.
    Fenced,
    Shutdown,
    /// The store no longer lists it, and another run may hold its job.
    Displaced,
    /// It gave no sign of life in time.
    Silent,
}

impl Run {
    #[allow(clippy::too_many_arguments)]
    pub fn of(
        number: i64,
        node: Uuid,
        fire: Firing,
        started: Moment,
        takeover: Takeover,
        gates: Vec<Key>,
        awaited: bool,
        stop: Option<Stop>,
    ) -> Self {
        Self { number, node, fire, started, takeover, gates, awaited, stop }
    }
}
