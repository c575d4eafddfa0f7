//! What runs take turns at.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::key::SEPARATOR;
use super::{Key, LimitScope, Moment, RecordId, Scope, Space, Unknown, is_default};

/// What a job or a gate knows of those that wait for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Waiters {
    pub any: bool,
    /// Some are tied to nodes, so the first in line may not be the one that can go.
    pub mixed: bool,
    /// A chore is stored that will look at them again.
    #[serde(alias = "minded")]
    pub recheck_stored: bool,
}

/// The use of a limit or a service, while it is held or waited for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gate {
    /// The runs in progress, if the limit counts them.
    pub holders: Vec<Holder>,
    pub waiters: Waiters,
    /// The greatest fencing token of any holder so far.
    pub number: i64,
    /// The starts that may still count against a rate, oldest first. Each pair stands for some that
    /// came close together: when the last of them did, and how many they were.
    #[serde(default, skip_serializing_if = "is_default")]
    pub starts: Vec<(Moment, u32)>,
    /// From when and until when a handler has asked that nothing start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold: Option<(Moment, Moment)>,
    /// At a key: who has been called from its line and has yet to start. Only the first may. There
    /// is more than one only if a later arrival outranks the one that was called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turns: Vec<Turn>,
    /// At a fair key: how many it has called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub called: u32,
    /// At a key: the pauses for which jobs have left its line, and are yet to come back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: Vec<Scope>,
    /// At a group or a kind: for each lane, the queue that has been refused for longest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reservations: Vec<Reservation>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub job: Key,
    pub number: i64,
    pub node: Uuid,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Holder {
    pub fn new(job: Key, number: i64, node: Uuid) -> Self {
        Self { job, number, node, unknown: Unknown::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub entry: RecordId,
    /// Where it stood in the line.
    pub order: Moment,
}

/// Keeps a gate's last free place for the head of one queue, against those that came later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reservation {
    pub queue: Arc<str>,
    pub backlog: bool,
    pub order: Moment,
    /// The one node on which the place is kept, if it is that node's share that was full.
    pub node: Option<Uuid>,
    /// When it lapses, unless the head is refused again.
    pub until: Moment,
}

/// What a gate stands for, which its key says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GateName<'a> {
    Group(&'a str),
    Kind(&'a str),
    Exclusive(&'a str),
    Key { name: &'a str, value: &'a str },
}

impl<'a> GateName<'a> {
    pub fn id(self) -> RecordId {
        let parts: &[&str] = match self {
            Self::Group(name) => &["limit", name],
            Self::Kind(name) => &["kind", name],
            Self::Exclusive(key) => &["key", key],
            Self::Key { name, value } => &["each", name, value],
        };
        let key = parts.join(SEPARATOR.encode_utf8(&mut [0; 4]));
        RecordId::new(Space::GATE, key)
    }

    /// `None` for the gate of a service.
    pub fn of(id: &'a RecordId) -> Option<Self> {
        match id.key.split_once(SEPARATOR)? {
            ("limit", name) => Some(Self::Group(name)),
            ("kind", name) => Some(Self::Kind(name)),
            ("key", key) => Some(Self::Exclusive(key)),
            ("each", key) => {
                key.split_once(SEPARATOR).map(|(name, value)| Self::Key { name, value })
            }
            _ => None,
        }
    }

    /// Whether jobs wait for it in a line of its own. Keys are too many to have ready queues.
    pub fn has_line(self) -> bool {
        !matches!(self, Self::Group(_) | Self::Kind(_))
    }

    /// The scope whose limit it enforces, unless its limit is built in.
    pub fn scope(self) -> Option<LimitScope> {
        match self {
            Self::Group(name) => Some(LimitScope::group(name)),
            Self::Kind(name) => Some(LimitScope::kind(name)),
            Self::Key { name, .. } => Some(LimitScope::key(name)),
            Self::Exclusive(_) => None,
        }
    }
}
