//! What a node knows of the ready queues, between readings of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::{Moment, Place, Queue, QueueLane, Route};

/// How soon a queue is tried again whose due records other nodes hold, at first and at most.
const BACK_OFF: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(100));
/// How soon a queue is tried again that a limit holds back, unless a run ends here first.
const WHILE_LIMITED: Duration = Duration::from_millis(250);
/// How long another transaction may hold the head of a queue before that is worth a warning.
const STALLED: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct QueueAgenda(BTreeMap<Queue, QueueHead>);

#[derive(Clone)]
pub(crate) struct QueueHead {
    pub queue: Queue,
    pub route: Route,
    /// Nothing in the queue is known to be earlier. `None` until it has been read again.
    pub at: Option<Moment>,
    /// The last claim from it left more behind, so two at once will not be in each other's way.
    pub deep: bool,
    pub not_before: Option<Instant>,
    /// Set while a limit holds it back, with when that lets it go if that is known.
    limited: Option<Option<Moment>>,
    /// The head that the last claim failed to get, and how long that was waited out.
    missed: Option<(Moment, Duration)>,
    passed: Option<Passed>,
}

/// A due record that one claim after another has found locked.
#[derive(Clone, Copy)]
struct Passed {
    at: Moment,
    first: Instant,
    last: Instant,
    reported: bool,
}

/// What a claim found in one queue.
#[derive(Clone, Copy, Debug)]
pub(crate) enum QueueOutcome {
    /// Nothing that it could lock.
    Nothing,
    /// All that was due.
    All,
    /// All that was due, but for the head.
    AllBehind,
    /// More than it could take, from this instant on.
    More(Moment),
    /// A kind or a group at its limit, until this instant if that is known.
    Limited(Option<Moment>),
}

impl QueueAgenda {
    /// Takes in the heads of all ready queues.
    pub fn replace(&mut self, heads: Vec<Place>) {
        self.0.values_mut().for_each(|head| head.at = None);
        heads.into_iter().for_each(|head| self.note(head));
        self.0.retain(|_, head| head.at.is_some());
        for head in self.0.values_mut() {
            // A record that left, and comes back at the same instant, has not been held meanwhile.
            head.passed.take_if(|passed| Some(passed.at) != head.at);
        }
    }

    pub fn note(&mut self, Place { queue, at }: Place) {
        let at = Moment::from(at);
        if let Some(head) = self.0.get_mut(&queue) {
            head.at = Some(head.at.map_or(at, |known| known.min(at)));
            if head.missed.is_some_and(|(missed, _)| Some(missed) != head.at) {
                (head.missed, head.not_before) = (None, None);
            }
        } else if let Some(route) = Route::of(&queue) {
            let (not_before, limited, missed, passed) = (None, None, None, None);
            self.0.insert(
                queue.clone(),
                QueueHead {
                    queue,
                    route,
                    at: Some(at),
                    deep: false,
                    not_before,
                    limited,
                    missed,
                    passed,
                },
            );
        }
    }

    /// Takes in what a claim found that began at `from`, and says whether the heads must be read again.
    pub fn found(
        &mut self,
        queue: &Queue,
        from: Moment,
        found: QueueOutcome,
        now: Instant,
    ) -> bool {
        let Some(head) = self.0.get_mut(queue) else { return false };
        head.deep = matches!(found, QueueOutcome::More(_));
        // The queue may have been read again since, and then has a head that nobody has tried for.
        let passed_over = matches!(found, QueueOutcome::Nothing | QueueOutcome::AllBehind);
        head.note_passed(Some(from).filter(|_| passed_over && head.at == Some(from)), now);
        if head.limited.take().is_some() {
            head.not_before = None;
        }
        match found {
            QueueOutcome::More(at) => (head.at, head.missed) = (Some(at), None),
            QueueOutcome::Limited(opens) => {
                (head.limited, head.missed) = (Some(opens), None);
                head.not_before = Some(now + WHILE_LIMITED);
            }
            QueueOutcome::All | QueueOutcome::AllBehind => (head.at, head.missed) = (None, None),
            QueueOutcome::Nothing => {
                let wait = head.missed.map_or(BACK_OFF.0, |(_, wait)| BACK_OFF.1.min(wait * 2));
                head.missed = head.at.take().map(|at| (at, wait));
                head.not_before = head.missed.map(|_| now + wait);
            }
        }
        head.at.is_none()
    }

    /// A run has ended here, so a limit may have room.
    pub fn retry_limited(&mut self) {
        let limited = self.0.values_mut().filter(|head| head.limited.is_some());
        limited.for_each(|head| head.not_before = None);
    }

    /// The kind and the instant of a due record that has been locked for too long. Each comes once.
    pub fn take_stall(&mut self) -> Option<(Arc<str>, Moment)> {
        self.0.values_mut().find_map(|head| {
            let passed = head.passed.as_mut().filter(|it| it.last - it.first > STALLED)?;
            (!std::mem::replace(&mut passed.reported, true))
                .then(|| (head.route.kind.clone(), passed.at))
        })
    }

    pub fn heads(&self) -> impl Iterator<Item = &QueueHead> {
        self.0.values()
    }
}

impl QueueHead {
    fn note_passed(&mut self, head: Option<Moment>, now: Instant) {
        let head = head.filter(|_| self.route.lane != QueueLane::Chores);
        match &mut self.passed {
            Some(passed) if Some(passed.at) == head => passed.last = now,
            _ => self.passed = head.map(|at| Passed { at, first: now, last: now, reported: false }),
        }
    }

    /// How long until it is worth a claim. `None` if that is not known.
    pub fn due_in(&self, store_now: Moment, now: Instant) -> Option<Duration> {
        let held = self.not_before.map(|until| until.saturating_duration_since(now));
        let opens = self.limited.flatten().map_or(Duration::MAX, |at| at.since(store_now));
        Some(self.at?.since(store_now).max(held.unwrap_or_default().min(opens)))
    }

    /// The lane whose slots its runs take.
    pub fn lane(&self) -> QueueLane {
        if self.route.lane == QueueLane::Preempt { QueueLane::Scheduled } else { self.route.lane }
    }
}
