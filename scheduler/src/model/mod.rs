//! What is stored: plain data, and its encoding.

mod chore;
mod content;
mod entry;
mod history;
mod job;
mod json;
pub(crate) mod key;
mod moment;
mod node;
mod record;
mod route;
mod run;
mod settings;
mod tally;
mod trigger;

pub(crate) use chore::{Chore, Review};
pub use content::{Body, BodyDecoder};
pub(crate) use content::{Content, KeptSpec, Stored, from_binary, to_binary};
pub(crate) use entry::{Entry, Gate, Holder, Occurrences, Request, Unique, Waiters};
pub(crate) use history::{Action, Dead, Detail, HistoryRecord, RunProgress};
pub use history::{Alert, AlertKind, Exit, Outcome, Output, Progress};
pub use job::{Backoff, JobOptions, Overlap};
pub(crate) use job::{FinalState, JobSpec, Owed, StoredJob};
pub use json::Json;
pub(crate) use key::Key;
pub(crate) use moment::Moment;
pub(crate) use node::{Claim, Declared, Gone, Manifest, ManifestId, Node, NodeMode};
pub use record::{Flags, Place, Queue, Record, RecordId, Space, Version};
pub(crate) use route::{QueueLane, Route, Via, Wait};
pub use run::{Cause, RunId};
pub(crate) use run::{Firing, Run, Stop, Takeover};
pub use settings::{Limit, Scope};
pub(crate) use settings::{Settings, StoredPause};
pub(crate) use tally::{Tally, Totals};
pub use trigger::TriggerOptions;
pub(crate) use trigger::{StoredTrigger, StoredTriggerState, TriggerSpec};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
