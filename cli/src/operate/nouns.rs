//! What can be done with each kind of thing.

use campanile::{Limit, Noun, RunId, Scope};
use clap::Subcommand;

use super::act::backfill::BackfillArgs;
use super::act::calendar::SetCalendar;
use super::act::dead::{Fate, Settle};
use super::act::define::{self, AddJob, AddTrigger, Reschedule, SetLimit};
use super::act::delete::{Delete, Prune};
use super::act::pause::{self, Terms};
use super::act::retention::{self, SetRetention};
use super::act::run::{self, RunNow};
use super::act::waiting::{self, Matching};
use super::act::{batches, cluster};
use super::confirm::Consent;
use super::read::listing::Extent;
use super::read::output::OutputArgs;
use super::read::{self, dead, jobs, nodes, runs, settings, triggers};
use super::session::Session;
use crate::error::Result;

#[derive(Subcommand)]
pub(crate) enum Triggers {
    /// List triggers, by key
    #[command(alias = "ls")]
    List(triggers::List),
    /// Show a trigger, with its coming fires
    Show {
        /// The trigger's key
        key: String,
    },
    /// Stop a trigger from firing. Runs in progress go on
    Pause {
        /// The trigger's key
        key: String,
        #[command(flatten)]
        terms: Terms,
    },
    /// End a trigger's pause. A recurring trigger makes up nothing
    Resume {
        /// The trigger's key
        key: String,
    },
    /// Start a trigger's job now, also if it is paused
    Run(RunNow),
    /// Run a trigger's occurrences in a range of the past
    Backfill(BackfillArgs),
    /// Store a trigger
    Add(Box<AddTrigger>),
    /// Give a trigger another schedule, which counts from now
    Reschedule(Box<Reschedule>),
    /// Delete triggers, and the jobs that came with them
    Delete(Delete),
    /// Delete the triggers and jobs that were taken out of a file or a program
    Prune(Prune),
}

impl Triggers {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::List(it) => it.execute(cx).await,
            Self::Show { key } => triggers::show(cx, &key).await,
            Self::Pause { key, terms } => pause::pause(cx, Scope::trigger(&key), terms).await,
            Self::Resume { key } => pause::resume(cx, Scope::trigger(&key)).await,
            Self::Run(it) => it.execute(cx).await,
            Self::Backfill(it) => it.execute(cx).await,
            Self::Add(it) => it.execute(cx).await,
            Self::Reschedule(it) => it.execute(cx).await,
            Self::Delete(it) => it.execute(cx, Noun::Trigger).await,
            Self::Prune(it) => it.execute(cx).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Jobs {
    /// List stored jobs, and then enqueued ones
    #[command(alias = "ls")]
    List(jobs::List),
    /// Show a job, with its triggers, runs in progress and waiting starts
    Show {
        /// The job's key
        key: String,
    },
    /// Start a job as soon as its overlap rule allows, also if it is paused
    Run(RunNow),
    /// Cancel an enqueued job, or a stored job's runs and waiting starts. Its triggers go on
    ///
    /// Given a filter instead of a key, it cancels all waiting jobs that match, after asking.
    Cancel {
        /// The job's key
        #[arg(required_unless_present = "matching", conflicts_with = "matching")]
        key: Option<String>,
        #[command(flatten)]
        which: Box<Matching>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Give all waiting jobs that match a filter another priority
    Prioritize {
        /// Higher goes first
        #[arg(allow_negative_numbers = true, requires = "matching")]
        priority: i16,
        #[command(flatten)]
        which: Box<Matching>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Stop a job from starting, whatever triggers it. Runs in progress go on
    Pause {
        /// The job's key
        key: String,
        #[command(flatten)]
        terms: Terms,
    },
    /// End a job's pause
    Resume {
        /// The job's key
        key: String,
    },
    /// Store a job, for triggers to start or to be run by hand
    Add(Box<AddJob>),
    /// Delete jobs with their triggers and waiting starts. History stays
    Delete(Delete),
}

impl Jobs {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::List(it) => it.execute(cx).await,
            Self::Show { key } => jobs::show(cx, &key).await,
            Self::Run(it) => it.execute(cx).await,
            Self::Cancel { key: Some(key), .. } => run::cancel_job(cx, &key).await,
            Self::Cancel { key: None, which, consent } => {
                waiting::amend(cx, *which, None, consent).await
            }
            Self::Prioritize { priority, which, consent } => {
                waiting::amend(cx, *which, Some(priority), consent).await
            }
            Self::Pause { key, terms } => pause::pause(cx, Scope::job(&key), terms).await,
            Self::Resume { key } => pause::resume(cx, Scope::job(&key)).await,
            Self::Add(it) => it.execute(cx).await,
            Self::Delete(it) => it.execute(cx, Noun::Job).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Batches {
    /// List batches and their progress, by name
    #[command(alias = "ls")]
    List(Extent),
    /// Show a batch and its progress
    Show(BatchName),
    /// Store an empty batch, to fill with `enqueue --batch`
    Open(batches::Open),
    /// Let a batch end as soon as none of its members waits or runs
    Close(BatchName),
    /// Wait until a batch has ended, and fail if it did not succeed
    Wait(BatchName),
    /// Stop a batch's members from starting. Runs in progress go on
    Pause {
        #[command(flatten)]
        batch: BatchName,
        #[command(flatten)]
        terms: Terms,
    },
    /// End a batch's pause
    Resume(BatchName),
    /// Cancel a batch, the members that wait or run, and whatever follows its success
    Cancel {
        #[command(flatten)]
        batch: BatchName,
        #[command(flatten)]
        consent: Consent,
    },
    /// Give the dead letters among a batch's members a fresh set of attempts
    Retry(BatchName),
}

#[derive(clap::Args)]
pub(crate) struct BatchName {
    /// The batch's name
    name: String,
}

impl Batches {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::List(it) => it.list(cx, async |client, page| client.batches(page).await).await,
            Self::Show(it) => read::batches::show(cx, &it.name).await,
            Self::Open(it) => it.execute(cx).await,
            Self::Close(it) => batches::close(cx, &it.name).await,
            Self::Wait(it) => read::batches::wait(cx, &it.name).await,
            Self::Pause { batch, terms } => {
                pause::pause(cx, Scope::batch(&batch.name), terms).await
            }
            Self::Resume(it) => pause::resume(cx, Scope::batch(&it.name)).await,
            Self::Cancel { batch, consent } => batches::cancel(cx, &batch.name, consent).await,
            Self::Retry(it) => batches::retry(cx, &it.name).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Pipelines {
    /// List the runs in which a step waits, is active or has failed
    #[command(alias = "ls")]
    List(read::pipelines::List),
}

impl Pipelines {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        let Self::List(list) = self;
        list.execute(cx).await
    }
}

#[derive(Subcommand)]
pub(crate) enum Runs {
    /// List the runs in progress, and then history, latest first
    #[command(alias = "ls")]
    List(Box<runs::List>),
    /// Show a run, with its error and output
    Show {
        /// A run's id, or a job's key for its latest run
        run: String,
    },
    /// Print the start and the end of what a run wrote
    #[command(alias = "logs")]
    Output(OutputArgs),
    /// Tell a run to end, on whichever node has it. It is not retried
    Cancel {
        /// The run's id
        run: String,
    },
}

impl Runs {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::List(it) => it.execute(cx).await,
            Self::Show { run } => runs::show(cx, &run).await,
            Self::Output(it) => it.execute(cx).await,
            Self::Cancel { run } => run::cancel_run(cx, &run).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Dead {
    /// List dead letters
    #[command(alias = "ls")]
    List(dead::List),
    /// Show a dead letter, with its arguments and errors
    Show {
        /// The id of its last run
        id: RunId,
    },
    /// Give dead letters a fresh set of attempts
    Retry(Settle),
    /// Delete dead letters
    Discard(Settle),
}

impl Dead {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::List(it) => it.execute(cx).await,
            Self::Show { id } => dead::show(cx, &id).await,
            Self::Retry(it) => it.execute(cx, Fate::Retry).await,
            Self::Discard(it) => it.execute(cx, Fate::Discard).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Nodes {
    /// List nodes, the living first
    #[command(alias = "ls")]
    List(Extent),
    /// Show a node, with its kinds, tags, clock and release
    Show(NodeName),
    /// Stop a node from claiming until it is activated. Its runs go on
    Standby(NodeName),
    /// Bring a node back from standby
    Activate(NodeName),
    /// Stop a node from claiming, and have it exit when its runs have ended
    Drain(NodeName),
}

#[derive(clap::Args)]
pub(crate) struct NodeName {
    /// The node's name, or its id or the first eight characters of that
    node: String,
}

impl Nodes {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::List(extent) => extent.list_these(cx, cx.client.nodes().await?),
            Self::Show(it) => nodes::show(cx, &it.node).await,
            Self::Standby(it) => cluster::standby(cx, &it.node).await,
            Self::Activate(it) => cluster::activate(cx, &it.node).await,
            Self::Drain(it) => cluster::drain(cx, &it.node).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Calendars {
    /// List calendars
    #[command(alias = "ls")]
    List(Extent),
    /// Show a calendar
    Show {
        /// Its name
        name: String,
    },
    /// Store or replace a calendar. The triggers that follow it move at once
    Set(Box<SetCalendar>),
    /// Delete calendars that nothing uses
    Delete(Delete),
}

impl Calendars {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::List(extent) => extent.list_these(cx, cx.client.calendars().await?),
            Self::Show { name } => settings::show_calendar(cx, &name).await,
            Self::Set(it) => it.execute(cx).await,
            Self::Delete(it) => it.execute(cx, Noun::Calendar).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Limits {
    /// List limits, and how many runs count against each
    #[command(alias = "ls")]
    List(Extent),
    /// Give a group, a kind or a key a limit, in place of any that it has
    Set(SetLimit),
    /// Remove a limit
    #[command(alias = "delete")]
    Lift {
        /// A group's name, kind/NAME or key/NAME
        scope: String,
    },
}

impl Limits {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::List(extent) => extent.list_these(cx, cx.client.limits().await?),
            Self::Set(it) => it.execute(cx).await,
            Self::Lift { scope } => define::set_limit(cx, &scope, Limit::default()).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Retention {
    /// Show how much history the namespace keeps
    Show,
    /// Change it. Nodes trim to it within five minutes
    Set(SetRetention),
}

impl Retention {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::Show => retention::show(cx).await,
            Self::Set(it) => it.execute(cx).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum JustList {
    /// List them
    #[command(alias = "ls")]
    List(Extent),
}

impl JustList {
    pub(super) async fn queues(self, cx: &mut Session) -> Result {
        let Self::List(extent) = self;
        extent.list_these(cx, cx.client.queues().await?)
    }

    pub(super) async fn actions(self, cx: &mut Session) -> Result {
        let Self::List(extent) = self;
        extent.list(cx, async |client, page| client.actions(page).await).await
    }

    pub(super) async fn pauses(self, cx: &mut Session) -> Result {
        let Self::List(extent) = self;
        extent.list(cx, async |client, page| client.pauses(page).await).await
    }
}
