use std::sync::Arc;

use parking_lot::RwLock;

use crate::attendance::Attendance;
use crate::history::History;
use crate::records::Records;

/// All that the store keeps for one namespace.
#[derive(Default)]
pub(crate) struct Namespace {
    /// Stands in for the locks on all records: one transaction at a time may lock or commit.
    pub(crate) writer: Arc<tokio::sync::Mutex<()>>,
    /// Held only within a call, never across an `await`.
    pub(crate) contents: RwLock<Contents>,
    pub(crate) attendance: Attendance,
}

#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) records: Records,
    pub(crate) history: History,
}
