//! What a node knows of the ready queues, between readings of them.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::{Moment, Place, Queue, QueueLane, Route};

/// How soon a queue is tried again whose due records other nodes hold, at first and at most.
const BACK_OFF: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(100));
/// How soon a queue is tried again whose group is at its limit, unless a run ends here first.
const WHILE_LIMITED: Duration = Duration::from_millis(250);
/// How long another transaction may hold the head of a queue before that is worth a warning.
const STALLED: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Agenda(BTreeMap<Queue, Head>);

#[derive(Clone)]
pub(super) struct Head {
    pub queue: Queue,
    pub route: Route,
    /// Nothing in the queue is known to be earlier. `None` until it has been read again.
    pub at: Option<Moment>,
    /// The last claim from it left more behind, so two at once will not be in each other's way.
    pub deep: bool,
    pub not_before: Option<Instant>,
    /// The head that the last claim failed to get, and how long that was waited out.
    missed: Option<(Moment, Duration)>,
    /// The head that claims have had to pass over, and since when, until that has been reported.
    passed: Option<(Moment, Option<Instant>)>,
}

/// What a claim found in one queue.
#[derive(Clone, Copy, Debug)]
pub(super) enum Found {
    /// Nothing that it could lock.
    Nothing,
    /// All that was due.
    All,
    /// All that was due, but for the head.
    AllBehind,
    /// More than it could take, from this instant on.
    More(Moment),
    /// A group at its limit.
    Limited,
}

impl Agenda {
    /// Takes in the heads of all ready queues.
    pub fn replace(&mut self, heads: Vec<Place>) {
        self.0.values_mut().for_each(|head| head.at = None);
        heads.into_iter().for_each(|head| self.note(head));
        self.0.retain(|_, head| head.at.is_some());
        for head in self.0.values_mut() {
            // A record that left, and comes back at the same instant, has not been held meanwhile.
            head.passed.take_if(|(at, _)| Some(*at) != head.at);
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
            let (not_before, missed, passed) = (None, None, None);
            self.0.insert(
                queue.clone(),
                Head { queue, route, at: Some(at), deep: false, not_before, missed, passed },
            );
        }
    }

    /// Takes in what a claim found, and says whether the heads must be read again.
    pub fn found(&mut self, queue: &Queue, found: Found) -> bool {
        let Some(head) = self.0.get_mut(queue) else { return false };
        head.deep = matches!(found, Found::More(_));
        head.watch_for_stall(matches!(found, Found::Nothing | Found::AllBehind));
        match found {
            Found::More(at) => (head.at, head.missed) = (Some(at), None),
            Found::Limited => head.not_before = Some(Instant::now() + WHILE_LIMITED),
            Found::All | Found::AllBehind => (head.at, head.missed) = (None, None),
            Found::Nothing => {
                let wait = head.missed.map_or(BACK_OFF.0, |(_, wait)| BACK_OFF.1.min(wait * 2));
                head.missed = head.at.take().map(|at| (at, wait));
                head.not_before = head.missed.map(|_| Instant::now() + wait);
            }
        }
        head.at.is_none()
    }

    /// A run has ended here, so a limit may have room.
    pub fn retry_limited(&mut self) {
        let limited = self.0.values_mut().filter(|head| head.route.limited.is_some());
        limited.filter(|head| head.missed.is_none()).for_each(|head| head.not_before = None);
    }

    pub fn heads(&self) -> impl Iterator<Item = &Head> {
        self.0.values()
    }
}

impl Head {
    /// Warns, once, when claim after claim finds the same due record locked.
    fn watch_for_stall(&mut self, passed_over: bool) {
        let head = self.at.filter(|_| passed_over && self.route.lane != QueueLane::Chores);
        match &mut self.passed {
            Some((at, since)) if Some(*at) == head => {
                if since.take_if(|since| since.elapsed() > STALLED).is_some() {
                    tracing::warn!(
                        kind = &*self.route.kind,
                        due = %at.timestamp(),
                        "due fires are waiting, because a stalled node or client holds their lock"
                    );
                }
            }
            _ => self.passed = head.map(|at| (at, Some(Instant::now()))),
        }
    }

    /// How long until it is worth a claim. `None` if that is not known.
    pub fn due_in(&self, now: Moment) -> Option<Duration> {
        let held = self.not_before.map(|until| until.saturating_duration_since(Instant::now()));
        Some(self.at?.since(now).max(held.unwrap_or_default()))
    }

    /// The lane whose slots its runs take.
    pub fn lane(&self) -> QueueLane {
        if self.route.lane == QueueLane::Preempt { QueueLane::Scheduled } else { self.route.lane }
    }
}
