//! What a node knows of the ready queues, between readings of them.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::model::{Lane, Moment, Place, Queue, Route};

/// How soon a queue is tried again whose due records other nodes hold, at first and at most.
const BACK_OFF: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(100));
/// How soon a queue is tried again whose group is at its limit, unless a run ends here first.
const WHILE_LIMITED: Duration = Duration::from_millis(250);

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
}

/// What a claim found in one queue.
#[derive(Clone, Copy, Debug)]
pub(super) enum Found {
    /// Nothing that it could lock.
    Nothing,
    /// All that was due.
    All,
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
    }

    pub fn note(&mut self, Place { queue, at }: Place) {
        let at = Moment::from(at);
        if let Some(head) = self.0.get_mut(&queue) {
            head.at = Some(head.at.map_or(at, |known| known.min(at)));
            if head.missed.is_some_and(|(missed, _)| Some(missed) != head.at) {
                (head.missed, head.not_before) = (None, None);
            }
        } else if let Some(route) = Route::of(&queue) {
            let (not_before, missed) = (None, None);
            self.0.insert(
                queue.clone(),
                Head { queue, route, at: Some(at), deep: false, not_before, missed },
            );
        }
    }

    /// Takes in what a claim found, and says whether the heads must be read again.
    pub fn found(&mut self, queue: &Queue, found: Found) -> bool {
        let Some(head) = self.0.get_mut(queue) else { return false };
        head.deep = matches!(found, Found::More(_));
        match found {
            Found::More(at) => (head.at, head.missed) = (Some(at), None),
            Found::Limited => head.not_before = Some(Instant::now() + WHILE_LIMITED),
            Found::All => (head.at, head.missed) = (None, None),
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
    /// How long until it is worth a claim. `None` if that is not known.
    pub fn due_in(&self, now: Moment) -> Option<Duration> {
        let held = self.not_before.map(|until| until.saturating_duration_since(Instant::now()));
        Some(self.at?.since(now).max(held.unwrap_or_default()))
    }

    /// The lane whose slots its runs take.
    pub fn lane(&self) -> Lane {
        if self.route.lane == Lane::Preempt { Lane::Scheduled } else { self.route.lane }
    }
}
