//! A clustered cron scheduler and background job runner.

#[cfg(feature = "conformance")]
pub mod conformance;
mod rules;
pub mod schedule;
pub mod store;
