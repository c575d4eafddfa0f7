//! Adding runs up.

use std::time::Duration;

use crate::model::{Cause, Past};

/// How long after its instant a run started. Later attempts and backfills are late on purpose.
pub(crate) fn lateness(past: &Past) -> Option<Duration> {
    let started = past.started.filter(|_| past.attempt == 1 && past.cause != Cause::Backfill)?;
    Some(started.since(past.scheduled))
}
