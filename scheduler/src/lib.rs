//! A clustered cron scheduler and background job runner.

mod client;
#[cfg(feature = "conformance")]
pub mod conformance;
mod define;
mod engine;
mod error;
pub mod inspect;
mod ledger;
mod model;
mod rules;
pub mod schedule;
pub mod store;
mod trace;

use std::time::Duration;

pub use client::{Backfill, Client, Enqueued, JobEnd, Pause, Reanchored, Requested};
pub use define::{Declarations, Enqueue, Job, JobDef, Trigger};
pub use engine::{
    Builder, Context, EndedRun, Ending, Event, Health, JobError, JobFuture, JobResult, Next,
    Overdue, Scheduler, Service, ServiceContext, testing,
};
pub use error::{Error, Noun, Problem, Result};
pub use jiff::Timestamp;
pub use model::{
    Alert, AlertKind, Backoff, Cause, Exit, JobOptions, Json, Limit, Outcome, Output, Overlap,
    Progress, RunId, Scope, TriggerOptions,
};
pub use rules::trim::Retention;
pub use schedule::Misfire;

/// The namespace of nodes and clients that name none.
pub const DEFAULT_NAMESPACE: &str = "default";

/// How often a node checks in unless told otherwise. Its lease is twice that.
pub const DEFAULT_CHECK_IN: Duration = Duration::from_millis(7500);
