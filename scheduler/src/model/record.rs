use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Tells one write of a record from another. The writer picks it; it has no order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version(pub i64);

/// The name of a record within its namespace. Ids sort by [`Space::letter`], then by key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RecordId {
    /// What sort of record it is.
    pub space: Space,
    /// At most 512 bytes, without NUL.
    pub key: Arc<str>,
}

impl RecordId {
    /// The id of `key` in `space`.
    pub fn new(space: Space, key: impl Into<Arc<str>>) -> Self {
        Self { space, key: key.into() }
    }
}

/// A sort of record, with keys of its own. A store may meet spaces that are not named here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Space(u8);

impl Space {
    /// What operators did.
    pub const ACTION: Self = Self(b'a');
    /// Calendars, by name.
    pub const CALENDAR: Self = Self(b'b');
    /// The runs that a node took in one claim.
    pub const CLAIM: Self = Self(b'c');
    /// Dead letters.
    pub const DEAD: Self = Self(b'd');
    /// Enqueued jobs.
    pub const ENQUEUED: Self = Self(b'e');
    /// Unfinished runs of pipelines.
    pub const PIPELINE: Self = Self(b'f');
    /// Batches, by name.
    pub const BATCH: Self = Self(b'g');
    /// Pages of the long lists of a job's or a batch's predecessors, followers and members.
    pub const TIES: Self = Self(b'i');
    /// The job and the trigger that have one key.
    pub const JOB: Self = Self(b'j');
    /// The ties from a job to those of its triggers that have another key.
    pub const LINK: Self = Self(b'l');
    /// What nodes declare.
    pub const MANIFEST: Self = Self(b'm');
    /// Nodes and their check-ins.
    pub const NODE: Self = Self(b'n');
    /// The whole output of runs that wrote more than history keeps, in chunks.
    pub const OUTPUT: Self = Self(b'o');
    /// Progress and output of runs that have not ended.
    pub const PROGRESS: Self = Self(b'p');
    /// How much room that output takes.
    pub const OUTPUT_SIZE: Self = Self(b'q');
    /// Manual starts, backfills, retries and reruns of stored jobs.
    pub const REQUEST: Self = Self(b'r');
    /// Totals of runs over time.
    pub const TALLY: Self = Self(b't');
    /// De-duplication keys.
    pub const UNIQUE: Self = Self(b'u');
    /// The use of limits, and who holds a service.
    pub const GATE: Self = Self(b'v');
    /// Housekeeping that must survive a crash.
    pub const CHORE: Self = Self(b'w');
    /// What holds for the whole namespace. It sorts last, as it is locked last.
    pub const SETTINGS: Self = Self(b'z');

    /// The lower-case ASCII letter that stands for this space in storage.
    pub fn letter(self) -> char {
        self.0.into()
    }

    /// The space that a stored letter stands for.
    pub fn from_letter(letter: char) -> Option<Self> {
        letter.is_ascii_lowercase().then_some(Self(letter as u8))
    }
}

/// A position in a queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The queue.
    pub queue: Queue,
    /// Orders the queue. In a ready queue, it is when the record needs attention.
    pub at: Timestamp,
}

/// The name of a queue: at most 512 bytes, without NUL. It exists while a record stands in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Queue(pub Arc<str>);

impl Queue {
    /// What the names of ready queues start with.
    pub const READY: char = 'r';

    /// Whether nodes look here for work. Other queues hold records that wait for something.
    pub fn is_ready(&self) -> bool {
        self.0.starts_with(Self::READY)
    }
}

bitflags::bitflags! {
    /// Facts about a record that a [`Scan`](crate::store::Scan) can select by. A store keeps all 15 bits.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u16 {
        /// It holds a job.
        const JOB = 1;
        /// It holds a trigger.
        const TRIGGER = 1 << 1;
        /// It is an enqueued job that has not ended.
        const PENDING = 1 << 2;
        /// Its job has a run in progress.
        const RUNNING = 1 << 3;
        /// Its job or trigger has been given a pause of its own, which may have expired.
        const PAUSED = 1 << 4;
        /// Its trigger has run out, or its enqueued job has ended.
        const FINISHED = 1 << 5;
        /// Its job's last run failed, or steps of its pipeline wait for one that has failed.
        const FAILING = 1 << 6;
        /// Its job or trigger was declared by a node.
        const DECLARED = 1 << 7;
        /// Its trigger is retired or, if it has none, its job.
        const ORPHANED = 1 << 8;
        /// A node could not read it.
        const UNREADABLE = 1 << 9;
        /// Its job must succeed regularly.
        const WATCHED = 1 << 10;
        /// Its trigger belongs to a job with another key.
        const LINKED = 1 << 11;
        /// Its trigger follows a calendar or a zone's rules.
        const CIVIL = 1 << 12;
        /// It waits in a queue that is not ready, or is a gate at which others do.
        const PARKED = 1 << 13;
    }
}
