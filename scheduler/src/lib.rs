//! A clustered cron scheduler and background job runner.

mod rules;
pub mod schedule;
pub mod store;
