//! Processes in virtual time.
//!
//! Each has a paused runtime, and so a clock, of its own: a crash drops the runtime, and a freeze
//! stops driving it. Processes meet only in the store. One may run ahead of the others by as much as
//! a notification may be late, but waits for them to catch up before it touches the store.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use campanile::Timestamp;
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::{Instant, advance, sleep_until};

/// Virtual time since the simulation began.
pub(super) type Millis = u64;

/// 2030-01-01T00:00:00Z.
pub(super) const ORIGIN: Timestamp = Timestamp::constant(1_893_456_000, 0);

pub(super) fn instant(at: Millis) -> Timestamp {
    ORIGIN + Duration::from_millis(at)
}

pub(super) struct Process {
    runtime: Runtime,
    pub pace: Arc<Pace>,
    /// Its clock, as of the end of its last turn.
    pub at: Millis,
}

/// What the tasks of a process know of its time, and how they hand the turn back.
pub(super) struct Pace {
    born: Millis,
    origin: Instant,
    turn: Mutex<Turn>,
}

#[derive(Default)]
struct Turn {
    /// No other process will touch the store before this.
    safe_until: Millis,
    over: bool,
    driver: Option<Waker>,
    waiting: Vec<Waker>,
}

impl Process {
    pub fn new(born: Millis) -> Self {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build();
        let runtime = runtime.expect("a runtime without threads");
        let origin = runtime.block_on(async { Instant::now() });
        Self { runtime, pace: Arc::new(Pace { born, origin, turn: Mutex::default() }), at: born }
    }

    pub fn handle(&self) -> Handle {
        self.runtime.handle().clone()
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }

    /// Gives it a turn, which ends by `limit`. `others` is the earliest clock among the rest.
    pub fn drive(&mut self, others: Millis, limit: Millis, lookahead: Millis) {
        let (pace, horizon) = (&self.pace, limit.min(others.saturating_add(lookahead)));
        self.at = self.runtime.block_on(async {
            pace.turn.lock().begin(others.min(limit));
            let mut end =
                pin!(sleep_until(pace.origin + Duration::from_millis(horizon - pace.born)));
            poll_fn(|cx| {
                let mut turn = pace.turn.lock();
                turn.driver = Some(cx.waker().clone());
                if turn.over { Poll::Ready(()) } else { end.as_mut().poll(cx) }
            })
            .await;
            pace.now()
        });
    }

    /// Moves its clock on without running anything.
    pub fn skip_to(&mut self, now: Millis) {
        let _inside = self.runtime.enter();
        let skip = advance(Duration::from_millis(now.saturating_sub(self.at)));
        // The first poll moves the clock. The rest would only yield.
        let _ = futures_util::FutureExt::now_or_never(skip);
        self.at = self.at.max(now);
    }
}

impl Pace {
    /// Only for the tasks of its own process.
    pub fn now(&self) -> Millis {
        self.born + self.origin.elapsed().as_millis() as Millis
    }

    /// Waits until every other process has reached this one's time, and returns that.
    pub async fn in_step(&self) -> Millis {
        poll_fn(|cx| {
            let (now, mut turn) = (self.now(), self.turn.lock());
            if now <= turn.safe_until && !turn.over {
                return Poll::Ready(now);
            }
            turn.waiting.push(cx.waker().clone());
            turn.end();
            Poll::Pending
        })
        .await
    }

    /// Ends the turn here and now.
    pub async fn halt(&self) {
        self.turn.lock().end();
        self.in_step().await;
    }
}

impl Turn {
    fn begin(&mut self, safe_until: Millis) {
        (self.safe_until, self.over) = (safe_until, false);
        self.waiting.drain(..).for_each(Waker::wake);
    }

    fn end(&mut self) {
        self.over = true;
        self.driver.take().into_iter().for_each(Waker::wake);
    }
}
