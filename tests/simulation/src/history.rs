//! What was asked of a cluster, what was done to it, and what it did.
//!
//! Instants are in *real* time, which never steps, unless they say that they are by the store's
//! clock. A node is named by a text that no other start of a node shares.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use campanile::inspect::Finding;
use campanile::schedule::{Calendars, Timing};
use campanile::{Cause, Limit, Misfire, Outcome, Overlap, Scope, Timestamp};
use uuid::Uuid;

use crate::graphs::Graphs;
use crate::pipelines::PipelineTerms;

/// All that the checker goes by.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// The terms of each stored job by its key, and of enqueued jobs by their group.
    pub jobs: BTreeMap<String, JobTerms>,
    /// The terms of each trigger.
    pub triggers: BTreeMap<String, TriggerTerms>,
    /// Every state that the calendars were in, the last one last. May be empty.
    pub calendars: Vec<Calendars>,
    /// The limits by their scopes as text, which never changed.
    pub limits: BTreeMap<String, Limit>,
    /// How many slots each node had.
    pub slots: Option<usize>,
    /// Every call of a handler, in the order of their starts.
    pub executions: Vec<Execution>,
    /// The store's history, read after every node had stopped.
    pub records: Vec<Record>,
    /// What operators and programs asked for.
    pub actions: Vec<Action>,
    /// The jobs and batches that were to wait for one another.
    pub graphs: Graphs,
    /// The stored jobs that were to follow one another.
    pub pipeline: PipelineTerms,
    /// What went wrong.
    pub faults: Vec<Fault>,
    /// What a monitor was told when it asked whether all is well, in order. May be empty.
    pub readings: Vec<Reading>,
    /// The triggers that live nodes declared differently throughout the calm.
    pub differing: Vec<String>,
    /// A trigger that had to fire on time throughout, because the only trouble was other jobs'.
    pub bystander: Option<String>,
    /// A stretch after all faults and their takeovers were over, in which runs were short, no
    /// pause held and nobody interfered. The nodes were stopped at its end.
    pub calm: Range<Timestamp>,
    /// The nodes that took work throughout the calm.
    pub survivors: Vec<String>,
    /// How late a run may start in the calm.
    pub tolerance: Duration,
    /// How long a node may go on acting when it wakes from a freeze.
    pub waking: Duration,
}

/// What a job was promised.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobTerms {
    /// Its overlap rule.
    pub overlap: Overlap,
    /// Its exclusive key.
    pub exclusive_key: Option<String>,
    /// Its kind, if that may have a limit.
    pub kind: String,
    /// Its value for each key.
    pub keys: BTreeMap<String, String>,
    /// Whether its jobs are all due at once and of one priority, so that they start in order.
    pub in_order: bool,
    /// Whether a later job may take its place, so that it is not tried again.
    pub debounced: bool,
    /// Whether it starts again after an interruption.
    pub rerun: bool,
    /// Whether it is the `on_failure` job of another.
    pub is_hook: bool,
}

/// What a trigger was promised.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TriggerTerms {
    /// Its job's key.
    pub job: String,
    /// Every schedule that it may have had.
    pub timings: Vec<Timing>,
    /// Its misfire policy.
    pub misfire: Misfire,
    /// Whether it has a horizon.
    pub horizon: bool,
    /// Whether it fires on every node.
    pub every_node: bool,
    /// How long a fire may wait before it is overdue.
    pub threshold: Duration,
    /// Whether some release lacks it.
    pub retirable: bool,
    /// An instant by which it was stored, on the store's clock.
    pub stored_by: Timestamp,
    /// How it stood in the calm.
    pub finally: Finally,
}

/// How a trigger stood in the calm.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Finally {
    /// It had one of its schedules.
    #[default]
    Any,
    /// It had the schedule with this index.
    Timing(usize),
    /// It had been taken out of the declarations.
    Orphaned,
}

/// One call of a handler.
#[derive(Clone, Debug, PartialEq)]
pub struct Execution {
    /// The job's key.
    pub job: String,
    /// The trigger whose occurrence it was.
    pub trigger: Option<String>,
    /// What started its first attempt.
    pub cause: Cause,
    /// The instant that it was for, by the store's clock.
    pub scheduled: Timestamp,
    /// The same, or the instant that a calendar moved it from.
    pub nominal: Timestamp,
    /// When it was claimed, by the store's clock, if that is known.
    pub claimed: Option<Timestamp>,
    /// Which attempt it was.
    pub attempt: u32,
    /// Its idempotency key.
    pub key: Uuid,
    /// Its fencing token.
    pub token: i64,
    /// Where it ran.
    pub node: String,
    /// From its start until it returned, was dropped or died with its node.
    pub during: Range<Timestamp>,
    /// `Succeeded`, `Failed`, `Snoozed`, `Cancelled` if it saw that it was to stop, or `Interrupted`.
    pub outcome: Outcome,
}

/// One record of the store's history. Its instants are by the store's clock.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// The job's key.
    pub job: String,
    /// Its number, which for a run is the fencing token.
    pub number: i64,
    /// The trigger whose occurrence it is.
    pub trigger: Option<String>,
    /// What started its first attempt.
    pub cause: Cause,
    /// The first of the occurrences that it stands for.
    pub first: Timestamp,
    /// The last of them. For a run it is the same.
    pub last: Timestamp,
    /// When the run was claimed, or the occurrences were dropped.
    pub handled: Timestamp,
    /// Whether it is of a run.
    pub claimed: bool,
    /// Which attempt it is.
    pub attempt: u32,
    /// What became of it.
    pub outcome: Outcome,
    /// When it ended or was dropped.
    pub ended: Option<Timestamp>,
    /// Which rule dropped or stopped it, if it is one that the checker asks about.
    pub dropped_by: Option<Rule>,
    /// Whether another attempt was to follow.
    pub again: bool,
    /// Whether it became a dead letter.
    pub dead: bool,
}

/// A rule that costs a job fires or runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// It fell within a pause.
    Pause,
    /// It met a run, under the overlap rule `skip`.
    Skip,
    /// A fire met it, under the overlap rule `replace`.
    Replace,
}

/// The verdict at one instant.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// When it was asked for.
    pub at: Timestamp,
    /// Whether all was said to be well.
    pub ok: bool,
    /// The concerns, and then the notes.
    pub findings: Vec<Finding>,
    /// The job of each run that the store took to be in progress.
    pub running: Vec<String>,
}

/// One call of a client.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    /// What was asked for.
    pub operation: Operation,
    /// From the call to its return.
    pub during: Range<Timestamp>,
    /// If not, it may or may not have taken effect.
    pub acknowledged: bool,
}

/// What a client was asked for. Instants are by the store's clock.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Operation {
    Pause {
        scope: Scope,
        lasting: Option<Duration>,
        replace: bool,
    },
    Resume(Scope),
    Standby {
        node: String,
    },
    Activate {
        node: String,
    },
    Enqueue {
        /// The job that was stored, or the earlier one that it repeats.
        job: String,
        kind: String,
        unique_key: Option<String>,
        after: Option<String>,
    },
    RunNow {
        job: String,
        scheduled: Timestamp,
    },
    Backfill {
        trigger: String,
        instants: Vec<Timestamp>,
    },
    Cancel {
        job: String,
    },
    CancelRun {
        job: String,
        token: i64,
    },
    Reanchor,
    /// Something that the checker need not know more of.
    Other(&'static str),
}

/// Something that was done to the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// What it was.
    pub kind: FaultKind,
    /// The node that it struck, unless it struck the store.
    pub node: Option<String>,
    /// How long it lasted.
    pub during: Range<Timestamp>,
}

/// The sorts of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    /// A node was killed.
    Crash,
    /// A node was stopped in its tracks, and later went on.
    Freeze,
    /// A node could not reach the store.
    Partition,
    /// A node's calls to the store were slow.
    Slowness,
    /// Every call to the store took up to a second.
    SlowStore,
    /// The store failed over to a replica that was behind.
    Failover,
    /// A reload failed, and its node went on as it was.
    FailedReload,
    /// The store was down.
    Outage,
    /// A commit was made, and its reply was lost.
    LostReply,
    /// A commit was lost on its way.
    LostCommit,
    /// A commit was given up for lost, and may have been made later.
    LateCommit,
    /// A node heard nothing of what others wrote.
    LostNotifications,
    /// A node was told to stop.
    Stop,
    /// A node took on other declarations.
    Redeploy,
    /// The store's clock stepped by this many microseconds.
    ClockStep(i64),
}

impl History {
    /// The terms of a stored or enqueued job.
    pub(crate) fn terms(&self, job: &str) -> &JobTerms {
        let terms = self.jobs.get(job).or_else(|| self.jobs.get(group_of(job)));
        terms.unwrap_or_else(|| panic!("the history has no terms for job {job:?}"))
    }

    /// The limits that cover a job, each under its scope and, for a key, the job's value.
    pub(crate) fn limits_on(&self, job: &str) -> Vec<((&str, &str), Limit)> {
        let terms = self.terms(job);
        let shared = [group_of(job).into(), format!("kind/{}", terms.kind)].map(|it| (it, ""));
        let keys = terms.keys.iter().map(|(name, value)| (format!("key/{name}"), &**value));
        let limited = shared.into_iter().chain(keys).filter_map(|(scope, value)| {
            let (scope, limit) = self.limits.get_key_value(&scope)?;
            Some(((&**scope, value), *limit))
        });
        limited.collect()
    }

    pub(crate) fn is_every_node(&self, trigger: &Option<String>) -> bool {
        trigger.as_ref().is_some_and(|trigger| self.triggers[trigger].every_node)
    }

    /// When the store's clock stepped, and by how many microseconds.
    pub(crate) fn steps(&self) -> impl Iterator<Item = (Timestamp, i64)> {
        self.faults.iter().filter_map(|fault| match fault.kind {
            FaultKind::ClockStep(by) => Some((fault.during.start, by)),
            _ => None,
        })
    }

    pub(crate) fn was_set_back(&self) -> bool {
        self.steps().any(|(_, by)| by < 0)
    }

    pub(crate) fn was_reanchored(&self) -> bool {
        self.actions.iter().any(|action| action.operation == Operation::Reanchor)
    }

    /// What the store's clock showed at a real instant.
    pub(crate) fn store_time(&self, real: Timestamp) -> Timestamp {
        shifted(real, self.steps().filter(|&(at, _)| at <= real).map(|(_, by)| by).sum())
    }

    /// The most that the store's clock had shown by a real instant.
    pub(crate) fn high_water(&self, real: Timestamp) -> Timestamp {
        let steps = self.steps().filter(|&(at, _)| at <= real);
        let before = steps.map(|(at, by)| shifted(self.store_time(at), -by));
        before.fold(self.store_time(real), Timestamp::max)
    }

    pub(crate) fn acknowledged(&self) -> impl Iterator<Item = &Action> {
        self.actions.iter().filter(|action| action.acknowledged)
    }
}

impl Record {
    /// Whether it stands for this instant.
    pub fn covers(&self, instant: Timestamp) -> bool {
        (self.first..=self.last).contains(&instant)
    }
}

pub(crate) fn group_of(key: &str) -> &str {
    key.split_once('/').map_or("default", |(group, _)| group)
}

pub(crate) fn shifted(instant: Timestamp, micros: i64) -> Timestamp {
    Timestamp::from_microsecond(instant.as_microsecond() + micros).expect("an instant in range")
}
