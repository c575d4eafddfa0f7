//! What the engine promises, on whatever store it is given.
//!
//! Each case runs real nodes on a [`Rig`], which sets the store's clock. Schedules are hours apart
//! and a case goes to the instants that matter, so no outcome depends on how fast the machine is.

pub(super) mod backfills;
pub(super) mod batches;
pub(super) mod calendars;
pub(super) mod checkpoints;
mod clock;
pub(super) mod control;
pub(super) mod debounce;
pub(super) mod declarations;
pub(super) mod edits;
pub(super) mod enqueued;
pub(super) mod failures;
pub(super) mod followers;
pub(super) mod history;
pub(super) mod limits;
pub(super) mod many;
pub(super) mod misfires;
pub(super) mod order;
pub(super) mod overlap;
pub(super) mod pauses;
pub(super) mod pipelines;
pub(super) mod placement;
mod probe;
mod rig;
pub(super) mod shutdown;
pub(super) mod triggers;

pub use probe::{Call, Held, Quick, Seen};
pub use rig::{HOUR, MINUTE, Rig, hour, hourly, hours, linger, on_the_hour, until};
