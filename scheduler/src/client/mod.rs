//! The one interface to a store for programs, the command line and the HTTP API.

mod backfill;
mod batches;
mod dead_letters;
mod enlisted;
mod enqueue;
mod handle;
mod import;
mod keys;
mod nodes;
mod operation;
mod pauses;
mod pipelines;
mod predecessors;
mod prune;
mod reanchor;
mod reset;
mod results;
mod runs;
mod schedules;
mod transfer;
mod waiting;

pub use backfill::Backfill;
pub use batches::EnqueuedBatch;
pub use dead_letters::DeadFilter;
pub use enlisted::Enlisted;
pub use enqueue::Enqueued;
pub use handle::Client;
pub use keys::check_namespace;
pub(crate) use keys::{could_be_key, lookup};
pub use pauses::{Pause, PauseInfo, Paused};
pub use reanchor::Reanchored;
pub use results::JobEnd;
pub use runs::Requested;
pub(crate) use transfer::SealedPosition;
pub use transfer::{Export, ExportedJob, ExportedPause, ExportedTrigger, ImportOptions, Imported};
pub use waiting::{WaitingFilter, WaitingJobs};
