//! What a program hands to the scheduler: jobs, triggers and enqueued jobs, and their checks.

mod batch;
mod declarations;
mod enqueue;
pub(crate) mod inbox;
mod job;
mod limit;
mod options;
pub(crate) mod parameters;
mod pipelines;
mod trigger;

pub use batch::Batch;
pub use declarations::Declarations;
pub(crate) use declarations::{Checked, Plan, shared};
pub use enqueue::Enqueue;
pub use job::{Job, JobDef, JobOutput};
pub use trigger::Trigger;
