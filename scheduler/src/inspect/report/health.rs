use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Count, JobInfo, NodeInfo, PauseInfo, RunInfo, Sample, Seconds, TriggerInfo, named};

/// A namespace at a glance.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Status {
    /// The namespace.
    pub namespace: String,
    /// The store's clock.
    pub at: Timestamp,
    /// Whether all is well: `concerns` is empty.
    pub ok: bool,
    /// What needs attention, gravest first. A pause does not.
    pub concerns: Vec<Finding>,
    /// What is worth knowing and needs no attention yet, such as a node that died and is not missed.
    pub notes: Vec<Finding>,
    /// Every node on record, the living first.
    pub nodes: Vec<NodeInfo>,
    /// How many triggers there are.
    pub triggers: u64,
    /// How many stored jobs there are.
    pub jobs: u64,
    /// The runs in progress, oldest first.
    pub running: Sample<RunInfo>,
    /// The triggers that are overdue, longest first.
    pub overdue_triggers: Sample<TriggerInfo>,
    /// The jobs that have not succeeded as recently as they must.
    pub overdue_jobs: Sample<JobInfo>,
    /// The stored jobs whose last run failed.
    pub failing: Sample<JobInfo>,
    /// The pauses that hold, widest first.
    pub pauses: Sample<PauseInfo>,
    /// How many triggers are retired.
    pub orphans: u64,
    /// How many dead letters there are.
    pub dead_letters: u64,
    /// How many enqueued jobs, retries and the like are due.
    pub backlog: Count,
    /// How long the oldest of them has been due.
    pub backlog_age: Option<Seconds>,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing. Unlike the others, it does not fail the verdict.
    Note,
    /// It may keep work from running as meant.
    Warning,
    /// Work is not running, or is failing.
    Error,
}

named!(Severity: Note, Warning, Error);

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingKind {
    /// The namespace holds no node and no work, as a mistyped one does.
    EmptyNamespace,
    /// There is work, and no node takes any.
    NoNodes,
    /// A node has stopped checking in.
    SilentNode,
    /// A node died within the last hour. It is an error while no live node can run its work.
    DeadNode,
    /// Live nodes share a name.
    SharedName,
    /// A node's clock differs from the store's.
    ClockSkew,
    /// The store's clock was ahead, and triggers wait in that future.
    ClockSetBack,
    /// Versions of the zone data differ.
    ZoneData,
    /// A node's machine has newer zone data, which would move a fire within a year.
    OldZoneData,
    /// Live nodes run different releases.
    MixedReleases,
    /// Declared triggers or jobs are retired, and can be pruned.
    Orphans,
    /// No live node declares some triggers or jobs, and nothing shows that they were taken out. It
    /// is an error once one of them is overdue.
    Unattended,
    /// Live nodes declare one key differently. It is an error after ten minutes.
    DifferingDeclarations,
    /// No live node has a kind or a tag that work needs.
    NoHandler,
    /// Records make no sense to this release.
    Unreadable,
    /// Triggers are overdue.
    OverdueTriggers,
    /// Manual starts, reruns, alerts or the fires of single nodes are overdue.
    OverdueStarts,
    /// Nodes have no free slot for what is overdue.
    SlotsFull,
    /// Runs go on more than a minute after their timeouts.
    StuckRuns,
    /// Jobs have not succeeded as recently as they must.
    OverdueJobs,
    /// The last runs of some jobs failed.
    Failing,
    /// There are dead letters.
    DeadLetters,
    /// A calendar in use was read from a feed, whose last date is at most a month away.
    CalendarRunsOut,
    /// Batches are open, and have had no new member for a day.
    OpenBatches,
    /// A node cannot read what the verdict goes by. Only its own health says so.
    NoVerdict,
    /// Steps of a pipeline wait for one that has failed.
    StalledPipelines,
    /// A row has waited in the inbox for more than a minute.
    OverdueInbox,
}

named!(
    FindingKind: EmptyNamespace, NoNodes, SilentNode, DeadNode, SharedName, ClockSkew, ClockSetBack,
    ZoneData, OldZoneData, MixedReleases, Orphans, Unattended, DifferingDeclarations, NoHandler,
    Unreadable, OverdueTriggers, OverdueStarts, SlotsFull, StuckRuns, OverdueJobs, Failing,
    DeadLetters, CalendarRunsOut, OpenBatches, StalledPipelines, OverdueInbox, NoVerdict
);

/// Something that is amiss, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Finding {
    /// What it is about.
    pub kind: FindingKind,
    /// How much it matters.
    pub severity: Severity,
    /// What is amiss, as a sentence.
    pub message: String,
    /// What to do, as a sentence.
    pub remedy: String,
    /// The keys or names concerned; at most ten.
    pub subjects: Vec<String>,
}

impl Finding {
    /// Whether it fails the verdict, as all but notes do.
    pub fn is_concern(&self) -> bool {
        self.severity > Severity::Note
    }
}
