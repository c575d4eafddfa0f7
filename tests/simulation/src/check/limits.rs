//! Rates, and the order in which the jobs of a key start. Both go by the store's clock.

use std::collections::BTreeMap;

use campanile::Rate;

use super::{Case, Promise, Verdict};
use crate::history::{FaultKind, Operation, Record};

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    // A store that forgets starts cannot count them.
    if case.history.faults.iter().any(|fault| fault.kind == FaultKind::Failover) {
        return;
    }
    if !case.history.was_set_back() {
        rates_hold(case, verdict);
    }
    if case.history.steps().next().is_none() {
        lines_keep_their_order(case, verdict);
    }
}

fn rates_hold(case: &Case, verdict: &mut Verdict) {
    let mut paced = BTreeMap::<_, (Rate, Vec<&Record>)>::new();
    for run in case.history.records.iter().filter(|record| record.claimed) {
        for (scope, limit) in case.history.limits_on(&run.job) {
            if let Some(rate) = limit.rate {
                paced.entry(scope).or_insert((rate, Vec::new())).1.push(run);
            }
        }
    }
    for (scope, (rate, mut runs)) in paced {
        runs.sort_by_key(|run| run.handled);
        let most = rate.starts as usize;
        let mut stretches = runs.windows(most + 1).map(|some| (some[0], some[most]));
        if let Some((first, last)) = stretches.find(|(a, b)| b.handled < a.handled + rate.period) {
            verdict.broken(
                Promise::Limits,
                format!("{scope:?} exceeded {rate} from {first} to {last}"),
            );
        }
    }
}

/// A job starts no later than those that were enqueued in its line after it had been acknowledged.
fn lines_keep_their_order(case: &Case, verdict: &mut Verdict) {
    let history = case.history;
    let in_line = history.acknowledged().filter_map(|action| {
        let Operation::Enqueue { job, .. } = &action.operation else { return None };
        let first = case.job(job).records.iter().find(|record| record.claimed)?;
        let terms = history.terms(job);
        terms.in_order.then_some((&terms.keys, &action.during, *first))
    });
    let in_line = Vec::from_iter(in_line);
    for (keys, enqueued, run) in &in_line {
        let mut behind = in_line.iter().filter(|it| it.0 == *keys && enqueued.end < it.1.start);
        if let Some((.., ahead)) = behind.find(|it| it.2.handled < run.handled) {
            verdict.broken(Promise::Limits, format!("{ahead} started before {run}"));
        }
    }
}
