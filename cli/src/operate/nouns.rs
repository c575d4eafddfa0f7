//! What can be done with each kind of thing.

use campanile::{Limit, Noun, Scope};
use clap::Subcommand;

use super::act::backfill::BackfillArgs;
use super::act::calendar::SetCalendar;
use super::act::cluster;
use super::act::define::{self, AddJob, AddTrigger, SetLimit};
use super::act::delete::{self, Delete};
use super::act::pause::{self, Terms};
use super::confirm::Consent;
use super::session::Session;
use crate::error::Result;

#[derive(Subcommand)]
pub(crate) enum Triggers {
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
    /// Run a trigger's occurrences in a range of the past
    Backfill(BackfillArgs),
    /// Store a trigger
    Add(Box<AddTrigger>),
    /// Delete triggers, and the jobs that came with them
    Delete(Delete),
    /// Delete the declared triggers and jobs that no live node declares any more
    Prune(Consent),
}

impl Triggers {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::Pause { key, terms } => pause::pause(cx, Scope::trigger(&key), terms).await,
            Self::Resume { key } => pause::resume(cx, Scope::trigger(&key)).await,
            Self::Backfill(it) => it.execute(cx).await,
            Self::Add(it) => it.execute(cx).await,
            Self::Delete(it) => it.execute(cx, Noun::Trigger).await,
            Self::Prune(consent) => delete::prune(cx, consent).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Jobs {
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
            Self::Pause { key, terms } => pause::pause(cx, Scope::job(&key), terms).await,
            Self::Resume { key } => pause::resume(cx, Scope::job(&key)).await,
            Self::Add(it) => it.execute(cx).await,
            Self::Delete(it) => it.execute(cx, Noun::Job).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Nodes {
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
            Self::Standby(it) => cluster::standby(cx, &it.node).await,
            Self::Activate(it) => cluster::activate(cx, &it.node).await,
            Self::Drain(it) => cluster::drain(cx, &it.node).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Calendars {
    /// Store or replace a calendar. The triggers that follow it move at once
    Set(Box<SetCalendar>),
    /// Delete calendars that nothing uses
    Delete(Delete),
}

impl Calendars {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::Set(it) => it.execute(cx).await,
            Self::Delete(it) => it.execute(cx, Noun::Calendar).await,
        }
    }
}

#[derive(Subcommand)]
pub(crate) enum Limits {
    /// Give a group a limit, in place of any that it has
    Set(SetLimit),
    /// Remove a group's limit
    #[command(alias = "delete")]
    Lift {
        /// The group's name
        group: String,
    },
}

impl Limits {
    pub(super) async fn execute(self, cx: &mut Session) -> Result {
        match self {
            Self::Set(it) => it.execute(cx).await,
            Self::Lift { group } => define::set_limit(cx, &group, Limit::default()).await,
        }
    }
}
