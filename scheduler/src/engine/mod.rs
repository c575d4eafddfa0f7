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
mod events;
mod handler;
mod health;
mod launch;
mod lease;
mod life;
mod listeners;
mod meters;
mod middleware;
mod observe;
mod record;
mod recover;
mod run;
mod runs;
mod scheduler;
mod services;
mod signals;
mod stand_in;
mod start;
mod survey;
mod tally;
pub mod testing;
mod trim;

pub use builder::Builder;
pub use context::Context;
pub use events::{EndedRun, Event};
pub use handler::{Ending, JobError, JobFuture, JobResult};
pub use health::{Health, Overdue};
pub use middleware::Next;
pub use scheduler::Scheduler;
pub use services::{Service, ServiceContext};
