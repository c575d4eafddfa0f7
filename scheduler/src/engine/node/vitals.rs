use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;

use crate::inspect::verdict::Verdict;
use crate::model::MovedTriggers;

/// A trigger that should have fired, or a job that should have succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Overdue {
    /// Its key.
    pub key: Arc<str>,
    /// By when.
    pub since: Timestamp,
}

/// What the node last found out about its namespace.
#[derive(Clone, Default)]
pub(crate) struct Survey {
    pub verdict: Verdict,
    pub overdue_triggers: Vec<Overdue>,
    pub overdue_jobs: Vec<Overdue>,
}

/// What a node's loops tell its health.
#[derive(Default)]
pub(crate) struct Vitals {
    /// Why the node stops, if nobody asked it to.
    pub failure: OnceLock<String>,
    /// Each check-in copies this into the node's record.
    pub moved_triggers: Mutex<Option<MovedTriggers>>,
    /// The start-up work that it is waiting for.
    pub starting: Mutex<Option<Arc<str>>>,
    pub survey: Mutex<Survey>,
}
