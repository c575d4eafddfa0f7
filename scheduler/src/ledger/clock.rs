use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::model::Moment;

/// The store's clock between readings: the best reading so far, plus monotonic time since.
/// It says when to look; only a reading says that something is due.
pub(crate) struct StoreClock(Mutex<Option<Reading>>);

#[derive(Clone, Copy)]
struct Reading {
    now: Moment,
    received: Instant,
    confirmed: Instant,
}

impl Reading {
    fn at(self, instant: Instant) -> Moment {
        self.now + (instant - self.received)
    }
}

impl StoreClock {
    pub(super) fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Takes in a reading from a call that began at `sent` and has just returned.
    pub(super) fn observe(&self, now: Moment, sent: Instant) {
        let received = Instant::now();
        let mut best = self.0.lock();
        // A slow call says little: keep an estimate that it does not contradict.
        let possible = now..=now + (received - sent);
        *best = Some(match *best {
            Some(old) if possible.contains(&old.at(received)) => {
                Reading { confirmed: received, ..old }
            }
            _ => Reading { now, received, confirmed: received },
        });
    }

    pub fn now(&self) -> Moment {
        self.0.lock().map_or(Moment::default(), |reading| reading.at(Instant::now()))
    }

    /// How long ago it was last read.
    pub fn age(&self) -> Duration {
        self.0.lock().map_or(Duration::MAX, |reading| reading.confirmed.elapsed())
    }
}
