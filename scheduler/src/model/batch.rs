//! A named set of enqueued jobs.

use serde::{Deserialize, Serialize};

use super::extensible::is_default;
use super::{FinalState, Moment, Ties, Unknown};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StoredBatch {
    /// Tells it from earlier and later batches of its name.
    pub serial: i64,
    pub created: Moment,
    /// Whether it may end. Until then it waits for more members.
    pub closed: bool,
    /// Whether someone has cancelled it, or something that it follows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled: bool,
    /// How many members it has. A batch that is part of it counts as one.
    pub total: u64,
    pub counts: EndCounts,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended: Option<(FinalState, Moment)>,
    /// How often it has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ends: u32,
    pub ties: Ties,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl StoredBatch {
    pub fn final_state(&self) -> Option<FinalState> {
        self.ended.map(|(state, _)| state)
    }

    pub fn state(&self) -> BatchState {
        match self.final_state() {
            Some(FinalState::Succeeded) => BatchState::Succeeded,
            Some(FinalState::Dead) => BatchState::Failed,
            Some(FinalState::Cancelled) => BatchState::Cancelled,
            None if self.cancelled => BatchState::Cancelling,
            None if !self.closed => BatchState::Open,
            None if self.ties.unmet > 0 => BatchState::Waiting,
            None => BatchState::Running,
        }
    }

    /// How many members are unfinished, have succeeded, are dead and were cancelled, for reports.
    pub fn members(&self) -> [u64; 4] {
        let EndCounts { succeeded, dead, cancelled } = self.counts;
        let [succeeded, dead, cancelled] = [succeeded, dead, cancelled].map(|it| it.max(0) as u64);
        [self.total.saturating_sub(succeeded + dead + cancelled), succeeded, dead, cancelled]
    }

    /// How many members wait or run, as far as it has been told.
    pub fn unfinished(&self) -> u64 {
        let EndCounts { succeeded, dead, cancelled } = self.counts;
        self.total.saturating_add_signed(-(succeeded + dead + cancelled))
    }
}

/// How many members have ended in each way, or a change in that. Changes can arrive out of order,
/// so a count may be below zero for a moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EndCounts {
    pub succeeded: i64,
    pub dead: i64,
    pub cancelled: i64,
}

impl EndCounts {
    /// The change that one member makes by going from one state to another.
    pub fn change(from: Option<FinalState>, to: Option<FinalState>) -> Self {
        let step = |state| i64::from(to == Some(state)) - i64::from(from == Some(state));
        Self {
            succeeded: step(FinalState::Succeeded),
            dead: step(FinalState::Dead),
            cancelled: step(FinalState::Cancelled),
        }
    }
}

impl std::ops::AddAssign for EndCounts {
    fn add_assign(&mut self, more: Self) {
        self.succeeded += more.succeeded;
        self.dead += more.dead;
        self.cancelled += more.cancelled;
    }
}

/// How a batch stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BatchState {
    /// It has not been closed, so it cannot end. Its members run meanwhile.
    Open,
    /// Its members are held back until what it follows has ended.
    Waiting,
    /// Some of its members wait or run.
    Running,
    /// It has been cancelled, and some members have yet to end.
    Cancelling,
    /// All of its members have succeeded.
    Succeeded,
    /// It has ended with dead letters, and goes on if they are retried.
    Failed,
    /// It has ended, and it or one of its members was cancelled.
    Cancelled,
    /// Its record makes no sense to this release.
    Unreadable,
}

impl BatchState {
    /// Whether no member waits or runs, and none can be added.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}
