//! What the verdict goes by.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;
use uuid::Uuid;

use super::differences::Difference;
use crate::inspect::nodes::Roster;
use crate::inspect::queues::Head;
use crate::inspect::{JobInfo, Sample, TriggerInfo};
use crate::model::{Moment, RunId};
use crate::rules::ClusterState;

/// How many of each sort of thing the facts list.
pub(super) const LISTED: usize = 100;

/// A namespace at one moment, as far as it bears on whether all is well.
#[derive(Default)]
pub(crate) struct Facts {
    pub now: Moment,
    pub namespace: Arc<str>,
    pub cluster: Arc<ClusterState>,
    pub roster: Roster,
    pub heads: Vec<Head>,
    /// Whether it has no node and no job on record.
    pub is_empty: bool,
    /// Whether there is work, and no node that takes any.
    pub is_unstaffed: bool,
    /// The longest overdue first.
    pub overdue_triggers: Sample<TriggerInfo>,
    /// The jobs for which a manual start, a rerun, an alert or a node's own fire is overdue.
    pub overdue_starts: Sample<String>,
    /// How long the first row of the inbox has waited, if that is too long.
    pub overdue_inbox: Option<Duration>,
    /// The nodes that would run something that is overdue, if they had a free slot.
    pub full_nodes: BTreeSet<String>,
    /// The jobs that have outlasted their `must_succeed_within`, the longest first.
    pub overdue_jobs: Sample<JobInfo>,
    pub failing: Sample<JobInfo>,
    /// The runs that go on far past their timeouts.
    pub stuck_runs: Sample<RunId>,
    pub dead_letters: u64,
    /// The open batches to which nothing has been added for long.
    pub idle_batches: Sample<String>,
    /// The steps that have failed in some run of their pipeline, and that others wait for.
    pub failed_steps: Sample<String>,
    pub differences: Vec<Difference>,
    pub short_feeds: Vec<ShortFeed>,
    pub unreadable: Sample<String>,
    pub orphans: Sample<String>,
    pub unattended: BTreeSet<String>,
    /// Whether there may be more of those than were read.
    pub more_unattended: bool,
    /// The departed nodes that left something unattended.
    pub awaited_nodes: BTreeSet<Uuid>,
    /// The triggers and starts that wait in a future from which the store's clock was set back.
    pub ahead: Sample<String>,
    /// From when time alone may change the verdict, other than by a node falling silent.
    pub valid_until: Moment,
}

/// A calendar in use that was read from a feed, and has at most a month of it left.
pub(crate) struct ShortFeed {
    pub name: Arc<str>,
    pub last: Date,
}

impl Facts {
    /// Notes an instant at which something that was read will have to be judged otherwise.
    pub(super) fn expire_at(&mut self, at: Moment) {
        self.valid_until = self.valid_until.min(at);
    }
}
