//! A clustered cron scheduler and background job runner.
//!
//! A job is a typed value, its handler a plain async function, and a trigger says when it runs:
//!
//! ```no_run
//! use campanile::{Context, Job, JobResult, Scheduler, Trigger};
//! use campanile_store_ram::RamStore;
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Greet(String);
//!
//! impl Job for Greet {
//!     const KIND: &str = "greet";
//! }
//!
//! async fn greet(Greet(name): Greet, cx: Context) -> JobResult {
//!     println!("Hello, {name}! It is {}.", cx.scheduled_at());
//!     Ok(())
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let scheduler = Scheduler::stateless(RamStore::new())
//!         .handle(greet)
//!         .declare(Trigger::cron("hello", "*/2 * * * * ?", Greet("world".into())))
//!         .start()
//!         .await?;
//!     scheduler.stop_on_signal()?.await;
//!     Ok(scheduler.stopped().await?)
//! }
//! ```
//!
//! Put `campanile_store_sql::SqlStore::connect(url).await?` in place of the memory store, and the
//! schedule survives restarts. Start the program on several machines, and each occurrence is
//! claimed by one of them, and moves to another if that one dies.
//!
//! | To | See |
//! |---|---|
//! | Set up, start and stop a node | [`Scheduler`], [`Builder`] |
//! | Write a handler | [`Job`], [`Builder::handle`], [`Context`], [`JobError`] |
//! | Run a job on a schedule | [`Trigger`], [`schedule`] |
//! | Run a job once, with retries | [`Client::enqueue`], [`Enqueue`] |
//! | Run a job after others, or many as one | [`Enqueue::after`], [`Batch`] |
//! | Run scheduled jobs as a pipeline | [`JobDef::after`] |
//! | Pause, run now, cancel or list, from any process | [`Client`] |
//! | Keep a task running, on every node or on one | [`Builder::service`] |
//! | See what a node does | [`Scheduler::health`], [`Builder::listen`], [`Builder::wrap`] |
//! | Test a month of schedule without waiting | [`testing`] |
//! | Write a store | [`store`] |
//!
//! No scheduler can make a side effect happen exactly once: a run that a crash cuts off runs again.
//! Give [`Context::idempotency_key`] to whatever must not act twice.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `chrono` | `chrono`, `chrono-tz` and `cron` values wherever an instant, a zone or a schedule is taken |
//! | `opentelemetry` | A run's span continues the trace that enqueued its job |
//! | `openapi` | The reports of [`inspect`] as `utoipa` schemas |
//! | `conformance` | The tests that every store must pass |

#![cfg_attr(docsrs, feature(doc_cfg))]

mod client;
#[cfg(feature = "conformance")]
pub mod conformance;
mod define;
mod engine;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod inspect;
mod model;
mod repository;
mod rules;
pub mod schedule;
mod setters;
pub mod store;
mod trace;
pub mod upgrade;

use std::time::Duration;

pub use client::{
    Backfill, Client, Enlisted, Enqueued, EnqueuedBatch, JobEnd, Pause, Paused, Reanchored,
    Requested, WaitingFilter, WaitingJobs, check_namespace,
};
pub use define::{Batch, Declarations, Enqueue, Job, JobDef, JobOutput, Trigger};
#[doc(hidden)]
pub use engine::SIGNAL_ECHO;
pub use engine::{
    Builder, Context, EndedRun, Ending, Event, Health, JobError, JobFuture, JobResult, Next,
    Overdue, Scheduler, Service, ServiceContext, testing,
};
pub use error::{Error, Noun, Problem, Result};
pub use jiff::Timestamp;
pub use model::{
    Alert, AlertKind, Backoff, Cause, Exit, IfWaiting, JobOptions, Json, Limit, LimitScope,
    Outcome, Overlap, Progress, Rate, Retention, RunId, Scope, TriggerOptions,
};
pub use rules::pause::PauseChange;
pub use schedule::Misfire;

/// The namespace of nodes and clients that name none.
pub const DEFAULT_NAMESPACE: &str = "default";

/// How often a node checks in unless told otherwise. Its lease is twice that.
pub const DEFAULT_CHECK_IN: Duration = Duration::from_millis(7500);
