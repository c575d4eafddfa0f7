//! The checker: a history goes in, and the promises that it breaks come out.

mod alone;
mod backfills;
mod lost;
mod once;
mod orders;
mod pauses;
mod schedules;
mod silent;
mod unique;

use std::collections::BTreeMap;
use std::fmt;

use campanile::{Cause, Outcome};

use crate::history::{Execution, History, Record};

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
    /// Slots and the limits of groups hold.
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

/// Every way in which a history breaks the promises.
pub fn check(history: &History) -> Vec<Violation> {
    let mut jobs = BTreeMap::<&str, Job>::new();
    for execution in &history.executions {
        jobs.entry(&execution.job).or_default().executions.push(execution);
    }
    for record in &history.records {
        jobs.entry(&record.job).or_default().records.push(record);
    }
    jobs.values_mut().for_each(|job| job.records.sort_by_key(|record| record.number));
    let (case, mut verdict) = (Case { history, jobs }, Verdict::default());
    for check in [
        once::check,
        schedules::check,
        lost::check,
        alone::check,
        orders::check,
        pauses::check,
        unique::check,
        backfills::check,
        silent::check,
    ] {
        check(&case, &mut verdict);
    }
    verdict.0
}

/// A history, sorted by job.
struct Case<'a> {
    history: &'a History,
    jobs: BTreeMap<&'a str, Job<'a>>,
}

#[derive(Default)]
struct Job<'a> {
    /// By start.
    executions: Vec<&'a Execution>,
    /// By number.
    records: Vec<&'a Record>,
}

impl<'a> Case<'a> {
    fn job(&self, key: &str) -> &Job<'a> {
        static NOTHING: Job = Job { executions: Vec::new(), records: Vec::new() };
        self.jobs.get(key).unwrap_or(&NOTHING)
    }
}

impl Job<'_> {
    fn record_of(&self, execution: &Execution) -> Option<&Record> {
        let found = self.records.binary_search_by_key(&execution.token, |record| record.number);
        found.ok().map(|index| self.records[index])
    }

    /// Whether no run of its fire had begun before.
    fn is_first_start(&self, run: &Execution) -> bool {
        // Two backfills of one instant cannot be told apart, so then each may be the first.
        let same = |record: &&&Record| {
            (record.cause, &record.trigger, record.last) == (run.cause, &run.trigger, run.scheduled)
        };
        let mut earlier = self.records.iter().filter(same).filter(|it| it.number < run.token);
        run.attempt == 1
            && (run.cause == Cause::Backfill || earlier.all(|it| it.outcome != Outcome::Snoozed))
    }
}

#[derive(Default)]
struct Verdict(Vec<Violation>);

impl Verdict {
    fn broken(&mut self, promise: Promise, message: String) {
        self.0.push(Violation { promise, message });
    }
}

impl fmt::Display for Execution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { job, token, cause, scheduled, attempt, node, during, .. } = self;
        let (start, end) = (during.start, during.end);
        write!(f, "{job}@{token} ({cause} {scheduled}, try {attempt}, on {node} {start}..{end})")
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { job, number, cause, first, last, attempt, outcome, .. } = self;
        write!(f, "{job}@{number} ({cause} {first}..={last}, try {attempt}, {outcome})")
    }
}
