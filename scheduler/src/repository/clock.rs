use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::model::Moment;

/// The store's clock between readings: the best reading so far, plus monotonic time since.
/// It says when to look; only a reading says that something is due.
pub(crate) struct StoreClock {
    best: Mutex<Option<Anchor>>,
    still: AtomicBool,
}

#[derive(Clone, Copy)]
struct Anchor {
    now: Moment,
    received: Instant,
    confirmed: Instant,
}

impl Anchor {
    fn at(self, instant: Instant) -> Moment {
        self.now + (instant - self.received)
    }
}

impl StoreClock {
    pub(super) fn new() -> Self {
        Self { best: Mutex::new(None), still: AtomicBool::new(false) }
    }

    /// Says that no time passes between readings, as on a clock that a test moves.
    pub fn stand_still(&self) {
        self.still.store(true, Relaxed);
    }

    pub fn stands_still(&self) -> bool {
        self.still.load(Relaxed)
    }

    /// Takes in a reading from a call that began at `sent` and has just returned.
    pub(super) fn observe(&self, now: Moment, sent: Instant) {
        let received = Instant::now();
        let mut best = self.best.lock();
        // A slow call says little: keep an estimate that it does not contradict.
        let possible = now..=now + (received - sent);
        *best = Some(match *best {
            Some(old) if !self.still.load(Relaxed) && possible.contains(&old.at(received)) => {
                Anchor { confirmed: received, ..old }
            }
            _ => Anchor { now, received, confirmed: received },
        });
    }

    pub fn now(&self) -> Moment {
        let estimate = |reading: Anchor| match self.still.load(Relaxed) {
            true => reading.now,
            false => reading.at(Instant::now()),
        };
        self.best.lock().map_or(Moment::default(), estimate)
    }

    /// How long ago it was last read.
    pub fn age(&self) -> Duration {
        self.best.lock().map_or(Duration::MAX, |reading| reading.confirmed.elapsed())
    }
}
