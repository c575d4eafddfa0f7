//! What ties enqueued jobs and batches to one another.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::extensible::is_default;
use super::key::SEPARATOR;
use super::{Key, RecordId, Space};

/// Something that can wait, and be waited for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Party {
    Job(Key),
    /// A batch's name, and the serial that tells it from a later batch of that name.
    Batch(Key, i64),
}

impl Party {
    pub fn id(&self) -> RecordId {
        match self {
            Self::Job(key) => RecordId::enqueued(key.clone()),
            Self::Batch(name, _) => RecordId::batch(name.clone()),
        }
    }

    /// Where a page of one of its lists is stored.
    pub fn page(&self, list: List, page: u32) -> RecordId {
        let list = list as u8;
        let key = match self {
            Self::Job(key) => format!("{key}{SEPARATOR}{list}.{page}"),
            Self::Batch(name, serial) => format!("{name}{SEPARATOR}{serial:x}.{list}.{page}"),
        };
        RecordId::new(Space::TIES, key)
    }
}

/// What a follower waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Awaits {
    Success,
    /// A batch's end with this number, however it goes. A batch that is retried ends again.
    End(u32),
    /// What it was to wait for had happened already.
    Nothing,
}

/// The party at the other end, and what the follower among the two waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tie(pub Party, pub Awaits);

/// The lists that a party has. Their numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum List {
    Followers = 0,
    Predecessors = 1,
    Members = 2,
}

/// A list of any length. Only its end is in its owner's record, which so stays small.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TieList {
    /// The numbers of the pages that hold its start.
    #[serde(skip_serializing_if = "is_default")]
    pub pages: Range<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub last: Vec<Tie>,
}

impl TieList {
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty() && self.last.is_empty()
    }
}

/// A full page of a list. It never changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TiePage(pub Vec<Tie>);

impl TiePage {
    pub const SIZE: usize = 256;
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Ties {
    /// The batch that it is a member of, then the one that this is part of, and so on.
    #[serde(skip_serializing_if = "is_default")]
    pub batches: Vec<Key>,
    /// How many things it still waits for: its predecessors, and the start of its batch.
    #[serde(skip_serializing_if = "is_default")]
    pub unmet: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub followers: TieList,
    #[serde(skip_serializing_if = "is_default")]
    pub predecessors: TieList,
    #[serde(skip_serializing_if = "is_default")]
    pub members: TieList,
}

impl Ties {
    pub fn list(&self, list: List) -> &TieList {
        match list {
            List::Followers => &self.followers,
            List::Predecessors => &self.predecessors,
            List::Members => &self.members,
        }
    }

    pub fn list_mut(&mut self, list: List) -> &mut TieList {
        match list {
            List::Followers => &mut self.followers,
            List::Predecessors => &mut self.predecessors,
            List::Members => &mut self.members,
        }
    }
}

/// The ties that a new job or batch asks for.
#[derive(Clone, Debug, Default)]
pub(crate) struct TieTerms {
    pub batch: Option<Key>,
    pub predecessors: Vec<Predecessor>,
}

/// An enqueued job or a batch to wait for.
#[derive(Clone, Debug)]
pub(crate) struct Predecessor {
    pub id: RecordId,
    /// Whether any end will do, or only a success.
    pub any_end: bool,
}

impl TieTerms {
    pub fn is_empty(&self) -> bool {
        self.batch.is_none() && self.predecessors.is_empty()
    }

    /// The records of all that it names.
    pub fn ids(&self) -> impl Iterator<Item = RecordId> {
        let batch = self.batch.clone().map(RecordId::batch);
        self.predecessors.iter().map(|predecessor| predecessor.id.clone()).chain(batch)
    }
}
