//! A pause drops only the occurrences that fall within it.

use std::ops::RangeInclusive;
use std::time::Duration;

use campanile::{Scope, Timestamp};

use super::{Case, Promise, Verdict};
use crate::history::{Action, History, Operation, Rule, group_of};

/// A call that failed may still take effect for this long.
const IN_DOUBT_FOR: Duration = Duration::from_secs(8);

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let history = case.history;
    if history.steps().next().is_some() {
        return;
    }
    for record in history.records.iter().filter(|it| it.dropped_by == Some(Rule::Pause)) {
        let Some(trigger) = record.trigger.as_deref() else { continue };
        let timings = &history.triggers[trigger].timings;
        let jitter = timings.iter().map(|timing| timing.jitter).max().unwrap_or_default();
        let was_paused = |at: Timestamp| {
            let mut pauses =
                history.actions.iter().filter_map(|it| may_hold(history, it, &record.job, trigger));
            pauses.any(|held| *held.start() <= at + jitter && at <= *held.end())
        };
        if !was_paused(record.first) || !was_paused(record.last) {
            verdict.broken(Promise::Orders, format!("{record} reaches beyond its pause"));
        }
    }
}

/// The longest that an action can have paused a trigger for.
fn may_hold(
    history: &History,
    action: &Action,
    job: &str,
    trigger: &str,
) -> Option<RangeInclusive<Timestamp>> {
    let Operation::Pause { scope, lasting, .. } = &action.operation else { return None };
    let began_by =
        action.during.end + if action.acknowledged { Duration::ZERO } else { IN_DOUBT_FOR };
    let resumes = history.acknowledged().filter(|other| {
        began_by < other.during.start && other.operation == Operation::Resume(scope.clone())
    });
    let expiry = lasting.map_or(Timestamp::MAX, |lasting| began_by + lasting);
    let end = resumes.map(|resume| resume.during.end).fold(expiry, Timestamp::min);
    covers(scope, job, Some(trigger)).then_some(action.during.start..=end)
}

pub(super) fn covers(scope: &Scope, job: &str, trigger: Option<&str>) -> bool {
    match scope {
        // The one kind that is paused has a group of its own name.
        Scope::Group(group) | Scope::Kind(group) => group_of(job) == &**group,
        Scope::Job(key) => job == &**key,
        Scope::Trigger(key) => trigger == Some(key),
        // Its members are not known from their keys.
        Scope::Batch(_) => false,
        _ => true,
    }
}
