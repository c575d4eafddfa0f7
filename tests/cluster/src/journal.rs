use campanile::{Cause, Outcome, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// One line of a node's journal. Instants are real time, whatever the node's clock shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Event {
    /// It has joined the cluster.
    Ready { at: Timestamp },
    /// A handler was called.
    Started(Start),
    /// A handler returned or was dropped.
    Ended { job: String, token: i64, at: Timestamp, outcome: Outcome },
    /// It got no processor for a while.
    Stalled { from: Timestamp, until: Timestamp },
}

/// What a handler was told, and when.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Start {
    pub job: String,
    pub trigger: Option<String>,
    pub cause: Cause,
    pub scheduled: Timestamp,
    pub claimed: Timestamp,
    pub attempt: u32,
    pub key: Uuid,
    pub token: i64,
    pub at: Timestamp,
}
