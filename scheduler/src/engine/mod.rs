//! A node: the loops that wait, read and write, around the rules that decide.
//!
//! A fire passes through three of them: `dispatch` sees that a queue is due and has `claim` take a
//! batch from it, `run` calls each handler, and `record` writes the results.

mod agenda;
mod builder;
mod check_in;
mod chores;
mod claim;
mod context;
mod core;
mod declare;
mod dispatch;
mod handler;
mod health;
mod lease;
mod life;
mod record;
mod recover;
mod run;
mod scheduler;
mod signals;
mod survey;
mod trim;

pub use builder::Builder;
pub use context::Context;
pub use handler::{Ending, JobError, JobResult};
pub use health::{Health, Overdue};
pub use scheduler::Scheduler;
