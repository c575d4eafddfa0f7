//! What a node knows of the ready queues, between readings of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::ranking::Ranking;
use crate::model::{Moment, Place, Queue, QueueLane, Route};

pub(super) const QUEUES_PER_CLAIM: usize = 16;
/// Up to this many queues, reading all their heads costs about as much as reading one.
const FEW: usize = 64;
/// A busy node reads all heads again after this period, or after one for each so many queues.
const FRESH_FOR: Duration = Duration::from_millis(250);
const READ_PER_PERIOD: usize = 1000;
/// How soon a queue is tried again whose due records other nodes hold, at first and at most.
const BACK_OFF: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(100));
/// How soon a queue is tried again that a limit holds back, unless a run ends here first.
const WHILE_LIMITED: Duration = Duration::from_millis(250);
/// How long another transaction may hold the head of a queue before that is worth a warning.
const STALLED: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct QueueAgenda {
    heads: BTreeMap<Queue, QueueHead>,
    ranking: Ranking,
    /// The queues that a limit or a lock has held back.
    held: BTreeSet<Queue>,
    /// The queues whose heads claims have used up since they were read.
    unknown: BTreeSet<Queue>,
}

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
    /// Takes in the heads of these queues, or of all ready queues.
    pub fn replace(&mut self, heads: Vec<Place>, only: Option<Vec<Queue>>) {
        let found = BTreeSet::from_iter(heads.iter().map(|head| &head.queue));
        let read = only.unwrap_or_else(|| self.heads.keys().cloned().collect());
        for gone in read.iter().filter(|queue| !found.contains(queue)) {
            if let Some(head) = self.heads.remove(gone) {
                self.ranking.remove(gone, &head.route, head.rank());
                self.held.remove(gone);
            }
        }
        for Place { queue, at } in heads {
            self.edit_or_add(queue, at.into(), |head, at| {
                head.move_to(at);
                // A record that left, and comes back at the same instant, has not been held meanwhile.
                head.passed.take_if(|passed| passed.at != at);
            });
        }
    }

    pub fn note(&mut self, Place { queue, at }: Place) {
        self.edit_or_add(queue, at.into(), |head, at| head.move_to(at.min(head.rank())));
    }

    /// Takes in what a claim found that began at `from`, and says whether the heads must be read again.
    pub fn found(
        &mut self,
        queue: &Queue,
        from: Moment,
        found: QueueOutcome,
        now: Instant,
    ) -> bool {
        let is_unknown = self.edit(queue, |head| head.found(from, found, now)) == Some(true);
        if is_unknown {
            self.unknown.insert(queue.clone());
        }
        is_unknown
    }

    /// The queues whose heads claims have used up, unless it is as cheap to read all. Each comes once.
    pub fn take_unknown(&mut self) -> Option<Vec<Queue>> {
        let unknown = std::mem::take(&mut self.unknown);
        (self.heads.len() > FEW).then(|| Vec::from_iter(unknown))
    }

    /// How stale a busy node lets its knowledge of the queues become.
    pub fn fresh_for(&self) -> Duration {
        FRESH_FOR * self.heads.len().div_ceil(READ_PER_PERIOD).max(1) as u32
    }

    /// A run has ended here, so a limit may have room.
    pub fn retry_limited(&mut self) {
        for queue in &self.held {
            let limited = self.heads.get_mut(queue).filter(|head| head.limited.is_some());
            limited.into_iter().for_each(|head| head.not_before = None);
        }
    }

    /// The kind and the instant of a due record that has been locked for too long. Each comes once.
    pub fn take_stall(&mut self) -> Option<(Arc<str>, Moment)> {
        self.held.iter().find_map(|queue| {
            let head = self.heads.get_mut(queue)?;
            let passed = head.passed.as_mut().filter(|it| it.last - it.first > STALLED)?;
            (!std::mem::replace(&mut passed.reported, true))
                .then(|| (head.route.kind.clone(), passed.at))
        })
    }

    /// Tells it the store's clock, before it is asked for [`heads`](Self::heads).
    pub fn advance(&mut self, store_now: Moment) {
        self.ranking.advance(store_now);
    }

    /// The heads that matter now. Of queues that differ only in priority, those are the most urgent
    /// that are due, and the next to fall due.
    pub fn heads(&self, store_now: Moment, now: Instant) -> impl Iterator<Item = &QueueHead> {
        self.ranking.families().flat_map(move |family| {
            let mut ready = 0;
            let due = family.due().map(|queue| &self.heads[queue]).take_while(move |head| {
                ready += usize::from(head.due_in(store_now, now) == Some(Duration::ZERO));
                ready <= QUEUES_PER_CLAIM
            });
            due.chain(family.next().map(|queue| &self.heads[queue]))
        })
    }

    fn edit_or_add(&mut self, queue: Queue, at: Moment, change: fn(&mut QueueHead, Moment)) {
        if self.edit(&queue, |head| change(head, at)).is_none()
            && let Some(route) = Route::of(&queue)
        {
            self.ranking.insert(&queue, &route, at);
            self.heads.insert(queue.clone(), QueueHead::new(queue, route, at));
        }
    }

    fn edit<T>(&mut self, queue: &Queue, change: impl FnOnce(&mut QueueHead) -> T) -> Option<T> {
        let head = self.heads.get_mut(queue)?;
        let (rank, outcome) = (head.rank(), change(head));
        if head.rank() != rank {
            self.ranking.remove(queue, &head.route, rank);
            self.ranking.insert(queue, &head.route, head.rank());
        }
        match head.limited.is_some() || head.passed.is_some() {
            true => self.held.insert(queue.clone()),
            false => self.held.remove(queue),
        };
        Some(outcome)
    }
}

impl QueueHead {
    pub fn new(queue: Queue, route: Route, at: Moment) -> Self {
        let (not_before, limited, missed, passed) = (None, None, None, None);
        Self { queue, route, at: Some(at), deep: false, not_before, limited, missed, passed }
    }

    /// The instant by which it is ranked.
    fn rank(&self) -> Moment {
        self.at.unwrap_or(Moment::MAX)
    }

    fn move_to(&mut self, at: Moment) {
        self.at = Some(at);
        if self.missed.is_some_and(|(missed, _)| missed != at) {
            (self.missed, self.not_before) = (None, None);
        }
    }

    /// Says whether it must be read again.
    fn found(&mut self, from: Moment, found: QueueOutcome, now: Instant) -> bool {
        self.deep = matches!(found, QueueOutcome::More(_));
        // The queue may have been read again since, and then has a head that nobody has tried for.
        let passed_over = matches!(found, QueueOutcome::Nothing | QueueOutcome::AllBehind);
        self.note_passed(Some(from).filter(|_| passed_over && self.at == Some(from)), now);
        if self.limited.take().is_some() {
            self.not_before = None;
        }
        match found {
            QueueOutcome::More(at) => (self.at, self.missed) = (Some(at), None),
            QueueOutcome::Limited(opens) => {
                (self.limited, self.missed) = (Some(opens), None);
                self.not_before = Some(now + WHILE_LIMITED);
            }
            QueueOutcome::All | QueueOutcome::AllBehind => (self.at, self.missed) = (None, None),
            QueueOutcome::Nothing => {
                let wait = self.missed.map_or(BACK_OFF.0, |(_, wait)| BACK_OFF.1.min(wait * 2));
                self.missed = self.at.take().map(|at| (at, wait));
                self.not_before = self.missed.map(|_| now + wait);
            }
        }
        self.at.is_none()
    }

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
