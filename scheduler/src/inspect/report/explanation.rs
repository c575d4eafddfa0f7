use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{BatchInfo, JobInfo, PauseInfo, RunInfo, TriggerInfo, named};
use crate::model::{Limit, LimitScope, RunId};
use crate::schedule::Fire;

/// When something fires next and why, what holds it back, and what became of an occurrence.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Explanation {
    /// The key that was asked about.
    pub key: String,
    /// The store's clock.
    pub at: Timestamp,
    /// All of the rest, in plain sentences.
    pub sentences: Vec<String>,
    /// The trigger of that key or, for a job, the one that fires next.
    pub trigger: Option<TriggerInfo>,
    /// The job.
    pub job: Option<JobInfo>,
    /// The batch of that name, or the one that the job is a member of.
    pub batch: Option<BatchInfo>,
    /// The trigger's next fire.
    pub next: Option<Fire>,
    /// What holds it back now, or would if it were due.
    pub holds: Vec<Hold>,
    /// If live nodes declare it differently, the names of those that have each version.
    pub versions: Vec<Vec<String>>,
    /// The job's latest record in history.
    pub last_run: Option<RunInfo>,
    /// What became of the instant that was asked about.
    pub occurrence: Option<Occurrence>,
}

/// Something that keeps a fire from starting.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum Hold {
    /// A pause.
    #[non_exhaustive]
    Paused {
        /// The pause.
        pause: PauseInfo,
    },
    /// A run of the same job, which is exclusive.
    #[non_exhaustive]
    Running {
        /// The run.
        run: RunId,
        /// The name of its node.
        node: String,
        /// Whether that node is alive. If not, the run holds the job until it is taken over.
        node_alive: bool,
        /// When it started.
        since: Timestamp,
    },
    /// A rerun or retry of the same job goes first.
    RetryFirst,
    /// A run of another job holds its exclusive key.
    #[non_exhaustive]
    ExclusiveKey {
        /// The key.
        key: String,
        /// The run.
        run: RunId,
        /// The name of its node.
        node: String,
    },
    /// Its group, its kind or its value of a key is at its limit.
    #[non_exhaustive]
    Limit {
        /// Whose limit it is.
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        scope: LimitScope,
        /// The job's group.
        group: String,
        /// For a key, the job's value.
        value: Option<String>,
        /// The limit.
        limit: Limit,
        /// Which part of it is reached.
        reached: Reached,
        /// When that will be over, if it is known.
        until: Option<Timestamp>,
    },
    /// Others go first at one of its keys.
    #[non_exhaustive]
    InLine {
        /// The name of the key, unless it is the exclusive key.
        key: Option<String>,
        /// The job's value.
        value: String,
        /// The job or trigger that is to start next, if that is known.
        behind: Option<String>,
    },
    /// An enqueued job must succeed first.
    #[non_exhaustive]
    After {
        /// That job's key.
        job: String,
        /// Whether it is known to be a dead letter.
        dead: bool,
    },
    /// A batch must succeed or end first.
    #[non_exhaustive]
    AfterBatch {
        /// That batch's name.
        batch: String,
        /// Whether any end will do, or only a success.
        any_end: bool,
        /// Whether it has ended with dead letters.
        failed: bool,
    },
    /// Jobs or batches must end first, beside those that other holds name.
    #[non_exhaustive]
    AfterOthers {
        /// How many.
        count: u64,
    },
    /// The batch that it is a member of waits for something.
    #[non_exhaustive]
    BatchWaits {
        /// That batch's name.
        batch: String,
    },
    /// In one run of its pipeline, a step before it has yet to succeed.
    #[non_exhaustive]
    AfterStep {
        /// That step's key.
        job: String,
        /// The instant of that run.
        scheduled_at: Timestamp,
        /// Whether that step has failed, and so has to be run again.
        failed: bool,
        /// When this one is skipped, if it still waits then.
        skipped_after: Option<Timestamp>,
    },
    /// It has failed in one run of its pipeline, and may be run again for that instant.
    #[non_exhaustive]
    FailedStep {
        /// The key of this step, or root.
        job: String,
        /// The instant of that run.
        scheduled_at: Timestamp,
        /// Whether other steps wait for that.
        awaited: bool,
    },
    /// A calendar excludes what would be its next fire.
    #[non_exhaustive]
    Calendar {
        /// The calendar, which may be a base of its own.
        calendar: String,
        /// The first instant that is left out.
        excluded: Timestamp,
    },
    /// It is retired: it was declared, and someone has taken it out.
    Orphaned,
    /// No live node declares it, and nothing shows that it was taken out.
    #[non_exhaustive]
    Unattended {
        /// The name of the last node that declared it, while that is on record.
        last_node: Option<String>,
    },
    /// No live node takes work.
    NoNode,
    /// No live node that takes work has a handler for its kind.
    #[non_exhaustive]
    NoHandler {
        /// The kind.
        kind: String,
    },
    /// No live node that could run it has the tag that it requires.
    #[non_exhaustive]
    NoTag {
        /// The tag.
        tag: String,
    },
    /// No live node that could run it declares it.
    NoDeclarer,
    /// Its job's runs hold all the slots that one job may, on every node that could run it.
    #[non_exhaustive]
    MaxSlots {
        /// The names of those nodes.
        nodes: Vec<String>,
    },
    /// Every node that could run it had, at its last check-in, no free slot but those that it
    /// keeps for the other lane.
    #[non_exhaustive]
    NoSlot {
        /// The names of those nodes.
        nodes: Vec<String>,
    },
    /// It, its job or its calendar makes no sense to this release.
    #[non_exhaustive]
    Unreadable {
        /// What is wrong.
        why: String,
    },
}

/// The part of a limit that holds a job back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reached {
    /// As many run as may, or the last place is kept for a job that has waited longer.
    Runs,
    /// As many have started as its rate allows.
    Rate,
    /// A handler has [held](crate::Context::hold_rate) it.
    Held,
}

/// What became of one instant.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Occurrence {
    /// The instant of the occurrence, or the one asked about if it is none.
    pub at: Timestamp,
    /// What became of it.
    pub fate: Fate,
    /// Its attempts, earliest first, or the record of why it did not run.
    pub runs: Vec<RunInfo>,
    /// Why it was dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The calendar that excludes it.
    pub calendar: Option<String>,
    /// Where that calendar moves it to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<Timestamp>,
    /// The instant that it was moved from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nominal: Option<Timestamp>,
    /// If it is no occurrence, the one before it.
    pub previous: Option<Timestamp>,
    /// If it is no occurrence, the one after it.
    pub following: Option<Timestamp>,
}

/// What can become of an instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fate {
    /// It ran, or is running.
    Ran,
    /// It was missed, skipped or cancelled.
    Dropped,
    /// It is due, and no node has dealt with it yet.
    Waiting,
    /// It is still to come.
    Coming,
    /// A calendar excludes it.
    Excluded,
    /// The schedule has no occurrence then.
    NotScheduled,
    /// The trigger did not have its present schedule yet.
    BeforeSchedule,
    /// History holds nothing about it any more.
    NoRecord,
    /// It fires on another day because of a calendar, or did before that was edited.
    Moved,
    /// It is a step, and waits for those before it.
    AfterSteps,
}

named!(
    Fate: Ran, Dropped, Waiting, Coming, Excluded, NotScheduled, BeforeSchedule, NoRecord, Moved,
    AfterSteps
);
