use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Count, RunInfo, Sample, named};
use crate::client::PauseInfo;
use crate::model::{Cause, JobOptions, Json, Outcome, Scope, TriggerOptions};
use crate::schedule::{Calendar, Fire, Timing};

/// How things stand with a trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TriggerState {
    /// It waits for its next fire.
    Active,
    /// A run that it started is in progress.
    Running,
    /// It is due, and waits for another run to end.
    Blocked,
    /// It has been due for longer than its misfire threshold, and no node has taken it.
    Overdue,
    /// A pause covers it.
    Paused,
    /// No live node declares it, and nothing shows that it was taken out. Its fires wait.
    Unattended,
    /// It is retired: it was declared, and someone has taken it out.
    Orphaned,
    /// It will not fire again.
    Finished,
    /// It, its job or its calendar makes no sense to this release.
    Unreadable,
}

named!(TriggerState: Active, Running, Blocked, Overdue, Paused, Unattended, Orphaned, Finished, Unreadable);

/// A trigger.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TriggerInfo {
    /// Its key.
    pub key: String,
    /// The key of its job.
    pub job: String,
    /// Its job's kind, unless that cannot be read.
    pub kind: Option<String>,
    /// How things stand with it.
    pub state: TriggerState,
    /// Whether a fire has waited past its misfire threshold, with no pause, limit or run to hold
    /// it back. That can also be so while an earlier run goes on.
    pub overdue: bool,
    /// Its schedule in words.
    pub schedule: String,
    /// Its schedule as data, unless that cannot be read.
    pub timing: Option<Timing>,
    /// How it fires.
    pub options: TriggerOptions,
    /// When it fires next, jitter included. It is past while a fire waits. Under a pause it is the
    /// first fire after the expiry, if there is one.
    pub next_fire_at: Option<Timestamp>,
    /// The instant of the latest occurrence that it started.
    pub last_fire_at: Option<Timestamp>,
    /// The narrowest pause that covers it.
    pub pause: Option<PauseInfo>,
    /// Whether a program or a file declared it.
    pub declared: bool,
    /// How many runs of its job are in progress.
    pub running: usize,
    /// Whether its job's last run failed.
    pub failing: bool,
    /// When its job last succeeded.
    pub last_success_at: Option<Timestamp>,
    /// Its job's last 16 outcomes, latest first.
    pub recent: Vec<Outcome>,
    /// Why it is unreadable.
    pub problem: Option<String>,
}

/// A trigger, with what a listing leaves out.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TriggerDetail {
    /// The trigger.
    #[serde(flatten)]
    pub trigger: TriggerInfo,
    /// Its coming fires.
    pub coming: Vec<Fire>,
    /// The names of the live nodes that declare it, the one in force first.
    pub declared_by: Vec<String>,
}

/// How a job came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum JobOrigin {
    /// It was declared or added under a key.
    Stored,
    /// It was enqueued, to run once.
    Enqueued,
}

named!(JobOrigin: Stored, Enqueued);

/// How things stand with a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum JobState {
    /// A stored job with no run in progress.
    Idle,
    /// An enqueued job that waits for its first attempt.
    Waiting,
    /// An enqueued job that waits for another attempt.
    Retrying,
    /// A run of it is in progress.
    Running,
    /// A pause covers it.
    Paused,
    /// No live node declares it, and nothing shows that it was taken out.
    Unattended,
    /// It is retired: it was declared, and someone has taken it out.
    Orphaned,
    /// An enqueued job that has succeeded.
    Succeeded,
    /// An enqueued job that was cancelled or discarded.
    Cancelled,
    /// An enqueued job that is a dead letter.
    Dead,
    /// It makes no sense to this release.
    Unreadable,
}

named!(
    JobState: Idle, Waiting, Retrying, Running, Paused, Unattended, Orphaned, Succeeded, Cancelled, Dead,
    Unreadable
);

/// A stored or enqueued job.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct JobInfo {
    /// Its key.
    pub key: String,
    /// How it came to be.
    pub origin: JobOrigin,
    /// Its kind, unless that cannot be read.
    pub kind: Option<String>,
    /// How things stand with it.
    pub state: JobState,
    /// Its arguments.
    pub args: Option<Json>,
    /// How it runs.
    pub options: JobOptions,
    /// Whether a program or a file declared it.
    pub declared: bool,
    /// How many triggers it has.
    pub triggers: u32,
    /// The batch that it is a member of.
    pub batch: Option<String>,
    /// How many jobs and batches an enqueued job still waits for.
    pub waits_for: u64,
    /// How many of its runs are in progress.
    pub running: usize,
    /// How many of those were on a node that has died, and wait to be taken over.
    pub lost: usize,
    /// When an enqueued job's next attempt is due.
    pub due_at: Option<Timestamp>,
    /// The number of an enqueued job's next or present attempt.
    pub attempt: Option<u32>,
    /// The narrowest pause that covers it.
    pub pause: Option<PauseInfo>,
    /// Whether its last run failed, or that on any node if it fires on every node.
    pub failing: bool,
    /// If it fires on every node, the names of the live ones on which its last run failed.
    pub failing_on: Vec<String>,
    /// When its last run ended.
    pub last_ended_at: Option<Timestamp>,
    /// When it last succeeded.
    pub last_success_at: Option<Timestamp>,
    /// By when it must next succeed, if it has to succeed regularly.
    pub success_due_at: Option<Timestamp>,
    /// Its last 16 outcomes, latest first.
    pub recent: Vec<Outcome>,
    /// An enqueued job's latest error.
    pub error: Option<String>,
    /// Why it is unreadable.
    pub problem: Option<String>,
}

/// A job, with what a listing leaves out.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct JobDetail {
    /// The job.
    #[serde(flatten)]
    pub job: JobInfo,
    /// Its triggers; at most 100.
    pub schedules: Vec<TriggerInfo>,
    /// Its runs in progress.
    pub runs: Vec<RunInfo>,
    /// The starts that it is owed, earliest first; at most 100.
    pub waiting: Vec<WaitingStart>,
    /// What an enqueued job returned.
    pub result: Option<Json>,
    /// The state that it carries from one run to the next.
    pub carried: Option<Json>,
    /// The names of the live nodes that declare it, the one in force first.
    pub declared_by: Vec<String>,
}

/// A start that waits: an enqueued job, a manual start, a backfill, a retry or a rerun.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct WaitingStart {
    /// What it stems from.
    pub cause: Cause,
    /// The key of the trigger behind it.
    pub trigger: Option<String>,
    /// The instant that its run will carry.
    pub scheduled_at: Timestamp,
    /// When it may start.
    pub due_at: Timestamp,
    /// Which attempt it will be, from 1.
    pub attempt: u32,
    /// The end of the range, if more occurrences follow it.
    pub until: Option<Timestamp>,
}

/// What a pause of some scope covers, and the pauses that hold it now.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Coverage {
    /// How many triggers it covers. No index has their kinds, so among more than a thousand
    /// triggers those of a kind may not all be found.
    pub triggers: Count,
    /// How many enqueued jobs that wait it covers.
    pub waiting: Count,
    /// Whether it covers no trigger and no job, as a mistyped group does. A kind for which a node
    /// has a handler is never empty.
    pub empty: bool,
    /// If so, the group or kind that was probably meant.
    pub nearest: Option<String>,
    /// The pauses that hold all of it, the narrowest first. Its own is among them, if it has one.
    pub pauses: Vec<PauseInfo>,
    /// The other pauses that hold some of it, such as that of one trigger in a group.
    pub partial_pauses: Sample<PauseInfo>,
}

impl Coverage {
    /// What it covers in words, such as `2 triggers and 1000+ waiting jobs`.
    pub fn describe(&self) -> String {
        let counted = |count: Count, noun| match count == Count::from(1) {
            true => format!("1 {noun}"),
            false => format!("{count} {noun}s"),
        };
        let (triggers, jobs) =
            (counted(self.triggers, "trigger"), counted(self.waiting, "waiting job"));
        match (self.triggers.count, self.waiting.count) {
            (_, 0) => triggers,
            (0, _) if !self.triggers.capped => jobs,
            _ => format!("{triggers} and {jobs}"),
        }
    }

    /// The pauses that hold all or some of a scope, beside its own: what a resume leaves.
    pub fn other_pauses(&self, scope: &Scope) -> impl Iterator<Item = &PauseInfo> {
        self.pauses.iter().chain(&self.partial_pauses.first).filter(move |it| it.scope != *scope)
    }
}

/// A named calendar.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct CalendarInfo {
    /// Its name.
    pub name: String,
    /// What it excludes, in words.
    pub summary: String,
    /// The same as data, unless it cannot be read.
    pub calendar: Option<Calendar>,
    /// The names of the live nodes that declare it, the one in force first.
    pub declared_by: Vec<String>,
    /// Why it cannot be used.
    pub problem: Option<String>,
}

/// What fires in a coming window.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Agenda {
    /// The store's clock. Fires before it are waiting to start.
    pub from: Timestamp,
    /// How far the list is complete: the end of the window, unless it is `truncated`.
    pub until: Timestamp,
    /// Whether the window holds more fires than are listed.
    pub truncated: bool,
    /// The fires, earliest first.
    pub fires: Vec<AgendaEntry>,
}

/// One coming fire.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct AgendaEntry {
    /// The trigger's key.
    pub trigger: String,
    /// Its job's key.
    pub job: String,
    /// The occurrence's instant.
    pub scheduled_at: Timestamp,
    /// When it is to start: the same, plus any jitter.
    pub due_at: Timestamp,
    /// What a clock change does to it, in words.
    pub note: Option<String>,
}
