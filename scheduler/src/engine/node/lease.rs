//! What a node knows of its own standing, measured on a clock that cannot be set.

use std::ops::RangeInclusive;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::model::{Moment, Run};
use crate::rules::takeover;

/// The intervals at which a node may check in.
pub(crate) const CHECK_INS: RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(30);

pub(crate) struct Lease {
    pub length: Duration,
    /// On one host a node lives for as long as it holds its lock, and is never fenced.
    pub exact: bool,
    origin: Instant,
    suspended_before: Duration,
    state: Mutex<Contact>,
}

#[derive(Clone, Copy, Default)]
struct Contact {
    last: ClockReading,
    /// The lowest instant written by a later check-in that may or may not have been committed.
    doubt: Option<Moment>,
    /// Since when every check-in has worked, on time, by a store clock that kept pace.
    contact_since: Option<Duration>,
    /// Since when the store's clock has been seen to keep pace. `None` until the first check-in.
    steady_since: Option<Moment>,
    term: u64,
}

/// What the store's clock showed, and when.
#[derive(Clone, Copy, Default)]
pub(crate) struct ClockReading {
    /// The uptime before the store's clock was read, and after.
    pub sent: Duration,
    pub received: Duration,
    pub at: Moment,
}

impl Lease {
    pub fn new(length: Duration, exact: bool) -> Self {
        Self {
            length,
            exact,
            origin: Instant::now(),
            suspended_before: suspended(),
            state: Mutex::default(),
        }
    }

    /// How often the node checks in.
    pub fn interval(&self) -> Duration {
        self.length / 2
    }

    /// The time since the node started, counting any for which the machine was suspended.
    pub fn uptime(&self) -> Duration {
        // Whole seconds, so that the noise of reading two clocks stays out.
        let asleep =
            (suspended() + Duration::from_millis(900)).saturating_sub(self.suspended_before);
        self.origin.elapsed() + Duration::from_secs(asleep.as_secs())
    }

    fn kept_pace(&self, from: ClockReading, to: ClockReading) -> bool {
        let doubt = (from.received - from.sent) + (to.received - to.sent);
        takeover::kept_pace(from.at, to.at, to.sent.saturating_sub(from.sent), doubt, self.length)
    }

    /// Notes a check-in, and returns by how many milliseconds the store's clock has jumped, if it has.
    pub fn renew(&self, new: ClockReading) -> Option<i64> {
        let state = &mut *self.state.lock();
        let first = state.steady_since.is_none();
        let jumped = !first && !self.kept_pace(state.last, new);
        let elapsed = new.sent.saturating_sub(state.last.sent);
        if first || jumped || elapsed > self.length {
            state.contact_since = None;
        }
        state.contact_since.get_or_insert(new.sent);
        let jump = jumped.then(|| (new.at.micros() - (state.last.at + elapsed).micros()) / 1000);
        if first || jumped {
            state.steady_since = Some(new.at);
        }
        (state.last, state.doubt) = (new, None);
        jump
    }

    /// Notes a check-in that is about to be committed.
    pub fn attempt(&self, at: Moment) {
        let mut state = self.state.lock();
        state.doubt = Some(state.doubt.map_or(at, |lowest| lowest.min(at)));
    }

    pub fn break_contact(&self) {
        self.state.lock().contact_since = None;
    }

    /// How long ago the last check-in was.
    pub fn age(&self) -> Duration {
        self.uptime().saturating_sub(self.state.lock().last.sent)
    }

    /// How long until runs may have to be fenced. A node claims only while this is not zero.
    pub fn secure_for(&self) -> Duration {
        let secure = self.length - takeover::cancel_margin(self.length);
        if self.exact { Duration::MAX } else { secure.saturating_sub(self.age()) }
    }

    /// How long until peers may take a run over.
    pub fn until_takeover(&self, run: &Run) -> Option<Duration> {
        let Contact { last, doubt, .. } = *self.state.lock();
        let window = |at| takeover::window(run, at, self.length);
        let stepped_back = doubt.filter(|&doubt| doubt < last.at);
        let window = stepped_back.map_or(window(last.at), |at| window(at).min(window(last.at)));
        (!self.exact).then(|| (last.sent + window).saturating_sub(self.uptime()))
    }

    /// How long until the node has had `needed` of unbroken contact, and so may judge others by
    /// the store's clock. `None` while contact is broken.
    pub fn until_trusted(&self, needed: Duration) -> Option<Duration> {
        let since = self.state.lock().contact_since;
        let since = since.filter(|_| self.age() < self.length)?;
        Some((since + needed).saturating_sub(self.uptime()))
    }

    /// Whether a reading of the store's clock, taken since the uptime `sent`, can be judged by.
    pub fn trusts(&self, at: Moment, sent: Duration, needed: Duration) -> bool {
        let reading = ClockReading { sent, received: self.uptime(), at };
        let last = self.state.lock().last;
        let (from, to) = if last.sent <= sent { (last, reading) } else { (reading, last) };
        self.until_trusted(needed) == Some(Duration::ZERO) && self.kept_pace(from, to)
    }

    pub fn steady_since(&self) -> Option<Moment> {
        self.state.lock().steady_since
    }

    /// How often the node has found itself declared dead. Peers may have taken over the runs of
    /// earlier terms, whereas a run of this term that the store lacks has been forgotten.
    pub fn term(&self) -> u64 {
        self.state.lock().term
    }

    pub fn end_term(&self) {
        self.state.lock().term += 1;
    }
}

/// How long the machine has spent suspended, which its monotonic clock leaves out.
#[cfg(target_os = "linux")]
fn suspended() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    let read = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
    // In this order, a thread that is held up between the two readings errs low.
    read(ClockId::Boottime).saturating_sub(read(ClockId::Monotonic))
}

#[cfg(not(target_os = "linux"))]
fn suspended() -> Duration {
    Duration::ZERO
}
