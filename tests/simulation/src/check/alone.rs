//! What may run side by side, and the tokens that protect against what a freeze lets through.

use std::collections::BTreeMap;
use std::ops::Range;

use campanile::{Cause, Outcome, Overlap, Timestamp};

use super::{Case, Promise, Verdict};
use crate::history::{Execution, FaultKind, History, Record};

const HOOK_SLOTS: usize = 10;

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let history = case.history;
    let mut gates = BTreeMap::<Gate, (usize, Vec<&Execution>)>::new();
    for run in &history.executions {
        for (gate, most) in gates_of(history, run) {
            gates.entry(gate).or_insert((most, Vec::new())).1.push(run);
        }
    }
    for (gate, (most, runs)) in gates.iter().filter(|(_, (most, runs))| runs.len() > *most) {
        let exclusive = matches!(gate, Gate::Job(..) | Gate::Key(_));
        if let Some(crowd) = crowd(history, runs, *most) {
            let promise = if exclusive { Promise::Alone } else { Promise::Limits };
            verdict.broken(promise, format!("{gate:?} was held at once by {crowd}"));
        }
        if exclusive && let Some(pair) = runs.windows(2).find(|two| two[0].token >= two[1].token) {
            let (earlier, later) = (pair[0], pair[1]);
            if !is_frozen(history, later, later.during.start) {
                verdict.broken(Promise::Tokens, format!("{later} came after {earlier}"));
            }
        }
    }
    skipped_overlaps_stay_skipped(case, verdict);
}

/// Something of which only so many runs may have a share. Some are one for each node.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Gate<'a> {
    Job(&'a str, Option<&'a str>),
    Key(&'a str),
    Limit((&'a str, &'a str), Option<&'a str>),
    Slots(&'a str),
    HookSlots(&'a str),
}

fn gates_of<'a>(history: &'a History, run: &'a Execution) -> Vec<(Gate<'a>, usize)> {
    let (terms, node) = (history.terms(&run.job), &*run.node);
    let tied = history.is_every_node(&run.trigger).then_some(node);
    let limits = history.limits_on(&run.job).into_iter().flat_map(|(scope, limit)| {
        [(None, limit.cluster), (Some(node), limit.per_node)]
            .map(|(node, most)| Some((Gate::Limit(scope, node), most? as usize)))
    });
    let others = [
        terms.overlap.is_exclusive().then_some((Gate::Job(&run.job, tied), 1)),
        terms.exclusive_key.as_deref().map(|key| (Gate::Key(key), 1)),
        match terms.is_hook {
            true => Some((Gate::HookSlots(node), HOOK_SLOTS)),
            false => history.slots.map(|slots| (Gate::Slots(node), slots)),
        },
    ];
    limits.chain(others).flatten().collect()
}

/// The stretches in which a run's node was frozen, or had only just woken.
fn freezes(history: &History, run: &Execution) -> impl Iterator<Item = Range<Timestamp>> {
    let freezes = history.faults.iter().filter(|fault| fault.kind == FaultKind::Freeze);
    let own = freezes.filter(|fault| fault.node.as_ref() == Some(&run.node));
    own.map(|fault| fault.during.start..fault.during.end + history.waking)
}

fn is_frozen(history: &History, run: &Execution, at: Timestamp) -> bool {
    freezes(history, run).any(|freeze| freeze.contains(&at))
}

/// Names more than `most` runs that were at work at one instant, if there are such.
fn crowd(history: &History, runs: &[&Execution], most: usize) -> Option<String> {
    // Their number grows only when one starts or wakes.
    let wakings = runs.iter().flat_map(|run| {
        freezes(history, run).map(|freeze| freeze.end).filter(|at| run.during.contains(at))
    });
    let mut instants: Vec<_> = runs.iter().map(|run| run.during.start).chain(wakings).collect();
    instants.sort_unstable();
    let (mut open, mut coming) = (Vec::<&Execution>::new(), runs.iter().peekable());
    instants.into_iter().find_map(|at| {
        open.extend(std::iter::from_fn(|| coming.next_if(|run| run.during.start <= at)));
        open.retain(|run| at < run.during.end);
        let working = || open.iter().filter(|run| !is_frozen(history, run, at));
        (open.len() > most && working().count() > most)
            .then(|| working().map(ToString::to_string).collect::<Vec<_>>().join(" and "))
    })
}

/// Under `skip`, a fire that was scheduled while a run was at work does not run after it.
fn skipped_overlaps_stay_skipped(case: &Case, verdict: &mut Verdict) {
    let history = case.history;
    if history.steps().next().is_some() {
        return;
    }
    let skipping = case.jobs.iter().filter(|(key, _)| history.terms(key).overlap == Overlap::Skip);
    for (_, job) in skipping {
        for pair in job.executions.windows(2) {
            let (run, next) = (pair[0], pair[1]);
            let succeeded = job.record_of(run).is_some_and(|r| r.outcome == Outcome::Succeeded);
            let edited = |key: &String| history.triggers[key].timings.len() > 1;
            // Without the backfills before it, the run might have started at its own instant.
            let delayed = |it: &&Record| it.cause == Cause::Backfill && it.number < run.token;
            let end = match job.records.iter().any(delayed) {
                true => run.scheduled + run.during.end.duration_since(run.during.start),
                false => run.during.end,
            };
            if succeeded
                && run.cause != Cause::Backfill
                && job.is_first_start(next)
                && next.cause == Cause::Schedule
                && run.during.start < next.scheduled
                && next.scheduled + history.tolerance < end
                && !history.is_every_node(&next.trigger)
                && !next.trigger.as_ref().is_some_and(edited)
            {
                verdict.broken(Promise::Policies, format!("{next} was not skipped for {run}"));
            }
        }
    }
}
