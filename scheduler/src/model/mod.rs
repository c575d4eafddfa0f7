//! What is stored: plain data, and its encoding.

mod batch;
pub(crate) mod binary;
mod chore;
mod content;
mod dead;
mod entry;
mod extensible;
mod finite;
mod format1;
mod gate;
mod history;
mod job;
mod json;
pub(crate) mod key;
mod moment;
mod node;
mod notice;
pub(crate) mod packed;
mod record;
mod retention;
mod route;
mod run;
mod settings;
mod summary;
mod tally;
mod ties;
mod trigger;
mod unique;

pub use batch::BatchState;
pub(crate) use batch::{EndCounts, StoredBatch};
pub(crate) use chore::{Chore, Review};
pub use content::{Body, BodyDecoder, Record};
pub(crate) use content::{Content, KeptSpec, Stored};
pub(crate) use dead::Dead;
pub(crate) use entry::{Entry, Occurrences, Request};
pub(crate) use extensible::Unknown;
use extensible::{extensible, is_default};
pub(crate) use gate::{Gate, Holder, Waiters};
pub(crate) use history::{Action, Detail, HistoryRecord, RunProgress};
pub use history::{Alert, AlertKind, Exit, Outcome, Output, Progress};
pub use job::{Backoff, JobOptions, Overlap};
pub(crate) use job::{FinalState, Inherits, JobSpec, Owed, StoredJob};
pub use json::Json;
pub(crate) use key::Key;
pub(crate) use moment::Moment;
pub(crate) use node::{
    Claim, Declared, Gone, KindOptions, Manifest, ManifestId, MovedTriggers, Node, NodeMode,
    Silence,
};
pub(crate) use notice::{Announcement, Notice};
pub use record::{Flags, Place, Queue, RecordId, Space, Version};
pub use retention::Retention;
pub(crate) use route::{QueueLane, Route, Via, Wait};
pub use run::{Cause, RunId};
pub(crate) use run::{Firing, Run, Stop, Takeover};
pub use settings::{Limit, Scope};
pub(crate) use settings::{Settings, StoredPause};
pub(crate) use tally::{Tally, Totals};
pub(crate) use ties::{Awaits, List, Party, Predecessor, Tie, TiePage, TieTerms, Ties};
pub use trigger::TriggerOptions;
pub(crate) use trigger::{StoredTrigger, StoredTriggerState, TriggerSpec};
pub(crate) use unique::{Unique, UniqueHolder};
