//! The names of queues. A ready queue is named for what it takes to run its records, so a node
//! never reads a row that it cannot run.

use std::sync::Arc;

use uuid::Uuid;

use super::key::SEPARATOR;
use super::{Key, ManifestId, Moment, Place, Queue, RecordId, Scope};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Route {
    pub lane: QueueLane,
    pub priority: i16,
    pub kind: Arc<str>,
    pub tag: Option<Arc<str>>,
    /// The job's group, if that has a limit.
    pub limited: Option<Arc<str>>,
    pub via: Via,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum QueueLane {
    /// Housekeeping, which takes no slot.
    Chores,
    /// Scheduled fires that may have to cancel a run, which cannot wait for a free slot.
    Preempt,
    Scheduled,
    Backlog,
    /// Jobs that are told of another's trouble, which have a few slots of their own.
    Alerts,
}

/// Narrows a route to some nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Via {
    Any,
    Manifest(ManifestId),
    Node(Uuid),
}

const LANES: [(QueueLane, char); 5] = [
    (QueueLane::Chores, 'c'),
    (QueueLane::Preempt, 'p'),
    (QueueLane::Scheduled, 's'),
    (QueueLane::Backlog, 'b'),
    (QueueLane::Alerts, 'a'),
];

impl Route {
    pub fn chores(via: Via) -> Self {
        Self {
            lane: QueueLane::Chores,
            priority: 0,
            kind: "".into(),
            tag: None,
            limited: None,
            via,
        }
    }

    /// Where a job's watch stands once it has found the job overdue, so that every node can tell
    /// from the heads of the queues whether there is anything to report.
    pub fn overdue() -> Self {
        Self { priority: 1, ..Self::chores(Via::Any) }
    }

    /// Where the chores stand that serve lines, so that reports can find jobs which no node has seen yet.
    pub fn lines() -> Self {
        Self { priority: 2, ..Self::chores(Via::Any) }
    }

    pub fn queue(&self) -> Queue {
        let via = match self.via {
            Via::Any => String::new(),
            Via::Manifest(manifest) => format!("m{manifest}"),
            Via::Node(node) => format!("n{node}"),
        };
        let head = format!("{}{}{}", Queue::READY, LANES[self.lane as usize].1, self.priority);
        let (tag, limited) = (self.tag.as_deref(), self.limited.as_deref());
        let parts = [&head, &*self.kind, tag.unwrap_or(""), limited.unwrap_or(""), &via];
        Queue(parts.join(&SEPARATOR.to_string()).trim_end_matches(SEPARATOR).into())
    }

    /// `None` for a queue that is not ready, or that a later release has named.
    pub fn of(queue: &Queue) -> Option<Self> {
        let mut parts = queue.0.strip_prefix(Queue::READY)?.split(SEPARATOR);
        let head = parts.next()?;
        let (lane, priority) =
            LANES.iter().find_map(|&(lane, letter)| Some((lane, head.strip_prefix(letter)?)))?;
        let mut part = || parts.next().filter(|part| !part.is_empty());
        let (kind, tag, limited) = (part().unwrap_or(""), part(), part());
        let via = match part().map(|via| via.split_at_checked(1)) {
            None => Via::Any,
            Some(Some(("m", manifest))) => Via::Manifest(manifest.parse().ok()?),
            Some(Some(("n", node))) => Via::Node(node.parse().ok()?),
            Some(_) => return None,
        };
        let (tag, limited) = (tag.map(Arc::from), limited.map(Arc::from));
        let route =
            Self { lane, priority: priority.parse().ok()?, kind: kind.into(), tag, limited, via };
        parts.next().is_none().then_some(route)
    }
}

/// What a parked record waits for. Whatever ends the wait empties the queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Pause(Scope),
    /// The end of a job's run, or a call from the line of a key's gate.
    Turn(RecordId),
    /// A node that declares it and takes work.
    Declarer,
    /// The success of an enqueued job, for a follower of format 1.
    Success(Key),
    /// Being closed, which a batch waits for.
    Closing,
}

impl Wait {
    pub fn queue(&self) -> Queue {
        let name = match self {
            Self::Pause(Scope::All) => "wpa".into(),
            Self::Pause(Scope::Group(group)) => format!("wpg{group}"),
            Self::Pause(Scope::Batch(batch)) => format!("wpb{batch}"),
            Self::Pause(Scope::Kind(kind)) => format!("wpk{kind}"),
            Self::Pause(Scope::Job(job)) => format!("wpj{job}"),
            Self::Pause(Scope::Trigger(trigger)) => format!("wpt{trigger}"),
            Self::Turn(id) => format!("wt{}{}", id.space.letter(), id.key),
            Self::Declarer => "wd".into(),
            Self::Closing => "wc".into(),
            Self::Success(job) => format!("ws{job}"),
        };
        Queue(name.into())
    }
}

impl Queue {
    /// No record stands here. Waking nodes with it tells them that the settings have changed.
    pub(crate) fn news() -> Self {
        Self(format!("{}!", Self::READY).into())
    }

    pub(crate) fn at(self, at: Moment) -> Place {
        Place { queue: self, at: at.into() }
    }
}
