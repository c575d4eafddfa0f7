//! A history as the checks read it.

use std::collections::BTreeMap;
use std::fmt;

use campanile::{Cause, Outcome};

use crate::history::{Execution, History, Record};

/// A history, sorted by job.
pub(super) struct Case<'a> {
    pub history: &'a History,
    pub jobs: BTreeMap<&'a str, Job<'a>>,
}

#[derive(Default)]
pub(super) struct Job<'a> {
    /// By start.
    pub executions: Vec<&'a Execution>,
    /// By number.
    pub records: Vec<&'a Record>,
}

impl<'a> Case<'a> {
    pub fn new(history: &'a History) -> Self {
        let mut jobs = BTreeMap::<&str, Job>::new();
        for execution in &history.executions {
            jobs.entry(&execution.job).or_default().executions.push(execution);
        }
        for record in &history.records {
            jobs.entry(&record.job).or_default().records.push(record);
        }
        jobs.values_mut().for_each(|job| job.records.sort_by_key(|record| record.number));
        Self { history, jobs }
    }

    pub fn job(&self, key: &str) -> &Job<'a> {
        static NOTHING: Job = Job { executions: Vec::new(), records: Vec::new() };
        self.jobs.get(key).unwrap_or(&NOTHING)
    }
}

impl Job<'_> {
    pub fn record_of(&self, execution: &Execution) -> Option<&Record> {
        let found = self.records.binary_search_by_key(&execution.token, |record| record.number);
        found.ok().map(|index| self.records[index])
    }

    /// Whether no run of its fire had begun before.
    pub fn is_first_start(&self, run: &Execution) -> bool {
        // Two backfills of one instant cannot be told apart, so then each may be the first.
        let same = |record: &&&Record| {
            (record.cause, &record.trigger, record.last) == (run.cause, &run.trigger, run.scheduled)
        };
        let mut earlier = self.records.iter().filter(same).filter(|it| it.number < run.token);
        run.attempt == 1
            && (run.cause == Cause::Backfill || earlier.all(|it| it.outcome != Outcome::Snoozed))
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
