//! What one record has to tell another.

use serde::{Deserialize, Serialize};

use super::{EndCounts, FinalState, Key, Party, RecordId, StepNotice};

/// News for a record that waits. It is delivered exactly once, but in no particular order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Notice {
    /// So many of the things that it waits for have happened.
    Met { to: Party, count: u64 },
    /// Something whose success it waits for has been cancelled.
    PredecessorCancelled { to: Party },
    /// The batch that it is a member of has been cancelled.
    BatchCancelled { to: Party },
    /// Members of a batch have ended.
    MembersEnded { batch: Key, change: EndCounts },
    /// News within a pipeline.
    Step(Box<StepNotice>),
}

impl Notice {
    pub fn recipient(&self) -> RecordId {
        match self {
            Self::Met { to, .. }
            | Self::PredecessorCancelled { to }
            | Self::BatchCancelled { to } => to.id(),
            Self::MembersEnded { batch, .. } => RecordId::batch(batch.clone()),
            Self::Step(notice) => notice.recipient(),
        }
    }

    /// Takes in another notice if one can stand for both, and says whether it did.
    pub fn absorb(&mut self, other: &Self) -> bool {
        match (self, other) {
            (Self::Met { to, count }, Self::Met { to: same, count: more }) if to == same => {
                *count += more;
            }
            (
                Self::MembersEnded { batch, change },
                Self::MembersEnded { batch: same, change: more },
            ) if batch == same => *change += *more,
            _ => return false,
        }
        true
    }
}

/// News for all followers of a party, or for all members of a batch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Announcement {
    /// It has ended. `nth` counts a batch's ends from 1.
    Ended { state: FinalState, nth: u32 },
    /// The batch has nothing left to wait for.
    Started,
    /// The batch has been cancelled.
    Cancelled,
}
