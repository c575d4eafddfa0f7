//! What a test and its node processes tell each other.
//!
//! A node is given a [`Role`] as its argument, and writes a journal of [`Event`]s, one JSON value a
//! line, to its standard output. The journal is what really ran, whatever the store believes.

mod journal;
mod plan;

pub use journal::{Event, Start};
pub use plan::{JobPlan, KIND, Plan, RELEASE, Role, TriggerPlan, Work};

/// The exit status of a node that could not join its cluster.
pub const NOT_STARTED: u8 = 3;
