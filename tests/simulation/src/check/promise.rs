//! What the checker holds a cluster to, and what it finds.

use std::fmt;

/// What a cluster promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    /// No attempt starts twice, and none follows a recorded success.
    Once,
    /// Nothing starts before its time, or at a time that its schedule lacks.
    NeverEarly,
    /// Each occurrence runs, or history says why not. Restarts keep a schedule's phase.
    Accounted,
    /// What was acknowledged is done, what was cut off runs again, and history tells the truth.
    NothingLost,
    /// Attempts at one fire share an idempotency key, and nothing else has it.
    SameKey,
    /// Runs that exclude one another do not overlap.
    Alone,
    /// Slots, limits and rates hold, and the jobs of a key start in order.
    Limits,
    /// Fencing tokens grow.
    Tokens,
    /// Once the faults are over, everything fires on time again.
    NeverStuck,
    /// Pauses, standby and cancels hold, and a pause drops what falls within it and no more.
    Orders,
    /// The misfire and overlap policies hold, and a backfill costs no fire or run.
    Policies,
    /// The verdict is not OK while work is overdue, and is OK once all is well again.
    NoSilentFailure,
    /// What hangs delays nothing else, and a slow store kills no run.
    TroubleStaysLocal,
}

/// One way in which a promise was broken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Which.
    pub promise: Promise,
    /// How.
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.promise, self.message)
    }
}

#[derive(Default)]
pub(super) struct Verdict(pub Vec<Violation>);

impl Verdict {
    pub fn broken(&mut self, promise: Promise, message: String) {
        self.0.push(Violation { promise, message });
    }
}
