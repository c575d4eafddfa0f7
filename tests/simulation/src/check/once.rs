//! Each fire starts once, never early, and under a key of its own.

use std::collections::BTreeMap;
use std::time::Duration;

use campanile::{Cause, Outcome};

use super::{Case, Promise, Verdict};
use crate::history::{Execution, Operation, Record};

/// Dropping this much of a schedule may end a series of runs.
const LONG_STRETCH: Duration = Duration::from_secs(30);
const DAY: i64 = 86_400;

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let history = case.history;
    let mut by_key = BTreeMap::<_, Vec<&Execution>>::new();
    let mut by_occurrence = BTreeMap::new();
    for run in &history.executions {
        by_key.entry(run.key).or_default().push(run);
        if run.trigger.is_some() {
            let node = history.is_every_node(&run.trigger).then_some(&run.node);
            // A fire that makes up for moved occurrences goes by one of them, at another time of day.
            let time = run.nominal.as_second() % DAY;
            let first =
                by_occurrence.entry((&run.trigger, run.scheduled, time, node)).or_insert(run);
            if first.key != run.key {
                verdict.broken(Promise::SameKey, format!("{first} and {run} have different keys"));
            }
        }
        // A wait that was counted on a wrong clock is counted again, but keeps its instant.
        let recounted = run.trigger.is_none() && history.was_reanchored();
        if history.high_water(run.during.start) < run.scheduled && !recounted {
            verdict.broken(Promise::NeverEarly, format!("{run} started early"));
        }
    }
    for mut runs in by_key.into_values() {
        let first = runs[0];
        let fire = |run: &Execution| (run.job.clone(), run.trigger.clone(), run.nominal);
        if let Some(other) = runs[1..].iter().find(|run| fire(run) != fire(first)) {
            verdict.broken(Promise::SameKey, format!("{first} and {other} share a key"));
        }
        // A backfill repeats occurrences on purpose.
        runs.retain(|run| run.cause != Cause::Backfill);
        // So do its steps, and those of a root that is run again. `pipelines` counts them.
        let root = case.job(&history.pipeline.root).records.iter();
        // A moved occurrence may go by two instants: its own, and that of the fire that made it up.
        let is_of_it = |it: &Record| runs.iter().any(|run| it.covers(run.scheduled));
        let root_runs = root.filter(|it| it.claimed && !it.again && is_of_it(it)).count();
        runs.retain(|run| run.cause != Cause::Step || root_runs <= 1);
        runs.sort_by_key(|run| run.token);
        for pair in runs.windows(2) {
            let (earlier, later) = (pair[0], pair[1]);
            let outcome = case.job(&earlier.job).record_of(earlier).map(|record| record.outcome);
            let follows = match outcome {
                Some(Outcome::Snoozed) => earlier.attempt <= later.attempt,
                Some(outcome) => outcome.is_failure() && earlier.attempt < later.attempt,
                None => false,
            };
            // Of what a trigger ran while the clock was ahead, only the last series is remembered,
            // and not what an edit left to be caught up on.
            let forgotten = || {
                let broke_off = case.job(&earlier.job).records.iter().any(|record| {
                    !record.claimed
                        && earlier.scheduled < record.first
                        && record.first + LONG_STRETCH < record.last
                });
                let edited = earlier
                    .trigger
                    .as_ref()
                    .is_some_and(|key| history.triggers[key].timings.len() > 1);
                history.was_reanchored()
                    && earlier.during.start < earlier.scheduled
                    && (broke_off || edited)
            };
            // Re-anchoring also forgets what an edit of the calendar had moved elsewhere.
            let moved_again = || {
                let between = earlier.during.start..later.during.start;
                let mut reanchorings =
                    history.actions.iter().filter(|it| it.operation == Operation::Reanchor);
                earlier.scheduled != later.scheduled
                    && reanchorings.any(|it| between.contains(&it.during.end))
            };
            if !follows && !forgotten() && !moved_again() {
                let message =
                    format!("{later} repeats {earlier}, which is on record as {outcome:?}");
                verdict.broken(Promise::Once, message);
            }
        }
    }
    for pair in case.jobs.values().flat_map(|job| job.records.windows(2)) {
        if pair[0].number == pair[1].number {
            verdict.broken(Promise::Once, format!("{} and {} share a number", pair[0], pair[1]));
        }
    }
}
