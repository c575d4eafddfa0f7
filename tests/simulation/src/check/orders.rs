//! What operators order is obeyed.

use std::ops::Range;
use std::time::Duration;

use campanile::{Cause, Timestamp};

use super::graphs::is_member;
use super::pauses::covers;
use super::{Case, Promise, Verdict};
use crate::history::{Action, Execution, History, Operation};

/// How long a cancelled handler may ignore that before it is dropped.
const KILL_AFTER: Duration = Duration::from_secs(10);

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let history = case.history;
    let mut disobeyed = |run: &Execution, order: &Action| {
        verdict.broken(Promise::Orders, format!("{run} went against {order:?}"));
    };
    for order in history.acknowledged() {
        let Some(held) = in_force(history, order) else { continue };
        let by_store = history.store_time(held.start)..history.store_time(held.end);
        // Without the instant of the claim, a slow start cannot be told from a forbidden one.
        let claimed = |run: &Execution| {
            held.contains(&run.during.start) && run.claimed.is_some_and(|at| by_store.start < at)
        };
        let made_up = |run: &Execution| {
            let Some(key) = &run.trigger else { return false };
            let timing = &history.triggers[key].timings[0];
            (run.cause, run.attempt) == (Cause::Schedule, 1)
                && !timing.is_one_shot()
                && by_store.start < run.scheduled
                && run.scheduled + timing.jitter < by_store.end
        };
        let goes_against = |run: &&Execution| match &order.operation {
            Operation::Pause { scope, .. } => {
                (covers(scope, &run.job, run.trigger.as_deref())
                    || is_member(history, &run.job, scope))
                    && (claimed(run) || made_up(run))
                    && !is_meant(case, run)
            }
            Operation::Standby { node } => run.node == *node && claimed(run),
            Operation::CancelRun { job, token } => {
                let deadline = held.start + KILL_AFTER + history.tolerance;
                let hinders =
                    |during: &Range<_>| held.start < during.end && during.start < deadline;
                (&run.job, run.token) == (job, *token)
                    && deadline < run.during.end
                    && !history
                        .faults
                        .iter()
                        .any(|fault| hinders(&(fault.during.start..fault.during.end + KILL_AFTER)))
            }
            _ => false,
        };
        history.executions.iter().filter(goes_against).for_each(|run| disobeyed(run, order));
    }
}

/// The stretch for which an order certainly held, unless the store's clock blurs that.
fn in_force(history: &History, order: &Action) -> Option<Range<Timestamp>> {
    let ends_it = |other: &Action| match (&order.operation, &other.operation) {
        (Operation::Pause { scope, .. }, Operation::Resume(resumed)) => {
            (scope == resumed).then_some(other.during.start)
        }
        // Another pause can shorten it only by replacing it.
        (Operation::Pause { scope, .. }, Operation::Pause { scope: again, lasting, replace }) => {
            let sets_the_end = std::ptr::eq(order, other) || *replace && scope == again;
            lasting.filter(|_| sets_the_end).map(|lasting| other.during.start + lasting)
        }
        (Operation::Standby { node }, Operation::Activate { node: activated }) => {
            (node == activated).then_some(other.during.start)
        }
        _ => None,
    };
    if !matches!(
        order.operation,
        Operation::Pause { .. } | Operation::Standby { .. } | Operation::CancelRun { .. }
    ) {
        return None;
    }
    let later = |other: &&Action| !other.acknowledged || order.during.start <= other.during.end;
    let ends = history.actions.iter().filter(later).filter_map(ends_it);
    let end = ends.fold(history.calm.end, Timestamp::min);
    let blurred = history.was_set_back() || history.steps().any(|(at, _)| at <= end);
    (!blurred).then_some(order.during.end..end)
}

/// Whoever asks for a run during a pause means it, but not its retries or the runs after a snooze.
fn is_meant(case: &Case, run: &Execution) -> bool {
    matches!(run.cause, Cause::Manual | Cause::Backfill) && case.job(&run.job).is_first_start(run)
}
