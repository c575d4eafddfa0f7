//! What listeners are told.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::{HistoryRecord, Outcome, RunId};
use crate::schedule::Stretch;

/// Something that this node did or recorded. See [`Builder::listen`](crate::Builder::listen).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The node has joined the cluster.
    Started,
    /// A stop has begun.
    Stopping,
    /// The node has stopped. Nothing follows.
    Stopped,
    /// An occurrence was claimed for its first attempt, whose `RunStarted` follows.
    #[non_exhaustive]
    TriggerFired {
        /// The trigger's key.
        trigger: Arc<str>,
        /// The occurrence.
        scheduled_at: Timestamp,
    },
    /// Occurrences were dropped for being late, or for want of a node.
    #[non_exhaustive]
    TriggerMisfired {
        /// The trigger's key.
        trigger: Arc<str>,
        /// The occurrences.
        missed: Stretch,
    },
    /// Occurrences were dropped for a pause, an overlap or a later fire.
    #[non_exhaustive]
    TriggerSkipped {
        /// The trigger's key.
        trigger: Arc<str>,
        /// The occurrences.
        skipped: Stretch,
    },
    /// A trigger has no occurrence left. Its last run may be yet to end.
    #[non_exhaustive]
    TriggerFinished {
        /// The trigger's key.
        trigger: Arc<str>,
    },
    /// A run was claimed.
    #[non_exhaustive]
    RunStarted {
        /// The run, and its job's key.
        run: RunId,
        /// The job's kind.
        kind: Arc<str>,
        /// Which attempt it is, from 1.
        attempt: u32,
    },
    /// A run's end was recorded: one of this node's, or one that it took over from a dead peer.
    RunEnded(EndedRun),
    /// A service failed, or ended without being told to.
    #[non_exhaustive]
    ServiceFailed {
        /// Its name.
        service: Arc<str>,
        /// Why.
        error: String,
    },
    /// This listener fell so far behind that it was not told of this many events.
    Lagged(u64),
}

/// A run that has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EndedRun {
    /// The run, and its job's key.
    pub run: RunId,
    /// The job's kind, unless the job was deleted while it ran.
    pub kind: Option<Arc<str>>,
    /// The instant that it was for.
    pub scheduled_at: Timestamp,
    /// When it was claimed.
    pub started_at: Timestamp,
    /// When it ended.
    pub ended_at: Timestamp,
    /// Which attempt it was, from 1.
    pub attempt: u32,
    /// How it ended.
    pub outcome: Outcome,
    /// Why it did not succeed.
    pub error: Option<String>,
    /// When the next attempt is due.
    pub retry_at: Option<Timestamp>,
    /// Whether it became a dead letter.
    pub dead_letter: bool,
}

impl Event {
    pub(crate) fn of(record: &HistoryRecord, kind: Option<&Arc<str>>) -> Option<Self> {
        let detail = record.detail.as_deref();
        let Some(started) = record.started else {
            let (trigger, stretch) = (record.trigger_key()?.clone(), occurrences(record));
            return match record.outcome {
                Outcome::Missed => Some(Self::TriggerMisfired { trigger, missed: stretch }),
                Outcome::Skipped => Some(Self::TriggerSkipped { trigger, skipped: stretch }),
                _ => None,
            };
        };
        Some(Self::RunEnded(EndedRun {
            run: record.id(),
            kind: kind.cloned(),
            scheduled_at: record.scheduled.into(),
            started_at: started.into(),
            ended_at: record.ended.into(),
            attempt: record.attempt,
            outcome: record.outcome,
            error: detail.and_then(|detail| detail.message.clone()),
            retry_at: detail.and_then(|detail| detail.again).map(Into::into),
            dead_letter: detail.is_some_and(|detail| detail.dead),
        }))
    }
}

/// What a record of something that did not run stands for.
pub(crate) fn occurrences(record: &HistoryRecord) -> Stretch {
    let at = record.scheduled.into();
    let stretch = record.detail.as_ref().and_then(|detail| detail.stretch);
    stretch.unwrap_or(Stretch { first: at, last: at, count: Some(1) })
}
