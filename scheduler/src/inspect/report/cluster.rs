use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Count, Sample, Seconds, named};
use crate::model::Limit;

/// How things stand with a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NodeState {
    /// It takes work.
    Live,
    /// It lives, and has been told to take no work.
    Standby,
    /// It takes no work, and stops when its runs have ended.
    Draining,
    /// Its lease has run out, and no peer has declared it dead.
    Silent,
    /// It ended without saying so.
    Dead,
    /// It stopped cleanly.
    Stopped,
    /// Its record makes no sense to this release, so only its id is known.
    Unreadable,
}

named!(NodeState: Live, Standby, Draining, Silent, Dead, Stopped, Unreadable);

impl NodeState {
    /// Whether it is live, on standby or draining.
    pub fn is_alive(self) -> bool {
        matches!(self, Self::Live | Self::Standby | Self::Draining)
    }
}

/// A node. One that is gone stays on record for an hour.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct NodeInfo {
    /// Its id, which is new at each start.
    pub id: Uuid,
    /// Its name, or its id if its record cannot be read.
    pub name: String,
    /// How things stand with it.
    pub state: NodeState,
    /// When it started, unless that cannot be read.
    pub started_at: Option<Timestamp>,
    /// When it last checked in, unless that cannot be read.
    pub checked_in_at: Option<Timestamp>,
    /// How long ago that was.
    pub check_in_age: Option<Seconds>,
    /// How long it counts as alive after a check-in.
    pub lease: Seconds,
    /// When it stopped or was declared dead.
    pub gone_at: Option<Timestamp>,
    /// Its wall clock less the store's, in milliseconds.
    pub skew_ms: i64,
    /// How many runs it had at its last check-in.
    pub running: usize,
    /// How many it can have.
    pub slots: usize,
    /// The kinds that it has handlers for.
    pub kinds: Vec<String>,
    /// Its tags.
    pub tags: Vec<String>,
    /// Its release of campanile.
    pub release: String,
    /// Its version of the zone data.
    pub zone_data: String,
    /// Whether it is alive, and so is another node of the same name.
    pub shares_name: bool,
    /// Why it is unreadable.
    pub problem: Option<String>,
}

/// A limit in force.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LimitInfo {
    /// Its [scope](crate::LimitScope): a group's name, `kind/NAME` or `key/NAME`.
    pub group: String,
    /// The limit in force.
    pub limit: Limit,
    /// How many runs it covers now. For a key, those of all its values.
    pub running: usize,
    /// The node whose declaration is in force, unless an operator set it.
    pub declared_by: Option<String>,
    /// The work that is due and waits for it, the longest waiting first.
    pub waiting: Sample<LimitWait>,
}

/// The jobs of one kind that wait for a limit, or for one value of a key.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LimitWait {
    /// The value, if the limit is a key's.
    pub value: Option<String>,
    /// Their kind.
    pub kind: String,
    /// How many they are.
    pub jobs: Count,
    /// How long the oldest has been due.
    pub oldest_age: Seconds,
}

/// Something that an operator or a program did.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ActionInfo {
    /// When.
    pub at: Timestamp,
    /// Who, if they gave a name.
    pub by: Option<String>,
    /// What, such as `pause`.
    pub verb: String,
    /// To what, such as `trigger "nightly"`.
    pub subject: String,
    /// A pause's reason, a backfill's range or the like.
    pub note: Option<String>,
}

/// The two lanes that share a node's slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Lane {
    /// Scheduled fires and manual starts.
    Scheduled,
    /// Enqueued jobs, retries, catch-up and backfill.
    Backlog,
}

named!(Lane: Scheduled, Backlog);

/// The work of one kind that stands in line. What is known to wait for a pause or for another job does not.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct QueueInfo {
    /// The kind.
    pub kind: String,
    /// The lane.
    pub lane: Lane,
    /// The tag that a node needs to run it.
    pub tag: Option<String>,
    /// How many are due.
    pub due: Count,
    /// How many are not due yet.
    pub later: Count,
    /// When the earliest is or was due.
    pub first_due_at: Timestamp,
    /// How long the oldest has been due.
    pub oldest_age: Option<Seconds>,
    /// How many live nodes can run it.
    pub nodes: usize,
    /// The limits that some of what is due waits for: a group's name, `kind/NAME`, `key/NAME` or
    /// `exclusive key`.
    pub waits_for: Vec<String>,
}
