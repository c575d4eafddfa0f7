//! The verdict tells the truth: it is not OK while work is overdue, and is OK once all is well.

use std::time::Duration;

use campanile::inspect::{Finding, FindingKind};
use campanile::{Cause, Misfire, Outcome, Timestamp};

use super::{Case, Promise, Verdict};
use crate::history::{History, Operation, Reading, Record, TriggerTerms, shifted};

/// How long the next in line may take to be woken, when a job or a key has been let go.
const SLACK: Duration = Duration::from_secs(2);

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let history = case.history;
    let mut broken = |reading: &Reading, what: String| {
        verdict.broken(Promise::NoSilentFailure, format!("at {}, {what}", reading.at));
    };
    // Records are stamped by the store's clock, which can be held against real time until it steps.
    let is_steady = |reading: &&Reading| history.steps().all(|(at, by)| reading.at < at && by > 0);
    for reading in history.readings.iter().filter(is_steady) {
        for (key, terms) in &history.triggers {
            let Some(owed) = overdue(case, key, terms, reading) else { continue };
            if reading.ok {
                broken(reading, format!("the verdict was OK, though {owed} was overdue"));
            } else if waits_alone(history, terms)
                && !names(reading, FindingKind::OverdueTriggers, key)
            {
                broken(
                    reading,
                    format!("the verdict did not name {key}, though {owed} was overdue"),
                );
            }
        }
    }

    let calm = history.calm.start + history.tolerance..history.calm.end;
    for reading in history.readings.iter().filter(|reading| calm.contains(&reading.at)) {
        let concerns = reading.findings.iter().filter(|finding| finding.is_concern());
        for finding in concerns.clone().filter(|finding| !is_left_over(case, finding, reading)) {
            broken(reading, format!("all was well, and the verdict said: {}", finding.message));
        }
        if !reading.ok && concerns.count() == 0 {
            broken(reading, "the verdict was not OK, and named nothing".into());
        }
        let is_named = |key: &&String| names(reading, FindingKind::DifferingDeclarations, key);
        for key in history.differing.iter().filter(|key| !is_named(key)) {
            broken(reading, format!("the verdict did not say that {key} is declared differently"));
        }
    }
}

fn names(reading: &Reading, kind: FindingKind, key: &str) -> bool {
    let mut findings = reading.findings.iter().filter(|finding| finding.kind == kind);
    findings.any(|finding| finding.subjects.iter().any(|subject| subject == key))
}

/// The record of an occurrence that had then been owed for longer than its threshold, with nothing
/// that a user asked for in its way.
fn overdue<'a>(
    case: &'a Case,
    key: &str,
    terms: &TriggerTerms,
    reading: &Reading,
) -> Option<&'a Record> {
    // An edit, a retirement or a node's going may cancel what was owed.
    let [timing] = &terms.timings[..] else { return None };
    if terms.retirable || terms.every_node || is_held_by_a_run(case, &terms.job, reading) {
        return None;
    }
    let (job, at) = (case.job(&terms.job), reading.at);
    // The time that a fire spends behind its job's own runs does not count.
    let ends = job
        .records
        .iter()
        .filter(|run| run.claimed && run.handled <= at)
        .filter_map(|run| run.ended);
    let seen_running = |two: &&[Reading]| two[1].at <= at && two[0].running.contains(&terms.job);
    let taken_over = case.history.readings.windows(2).rfind(seen_running).map(|two| two[1].at);
    let free_since = ends
        .chain(taken_over)
        .chain(paused_until(case.history, at))
        .fold(terms.stored_by, Ord::max);
    // Nor is an instant owed while the calendar, as it then stands, excludes it.
    let is_always_on_schedule = |at: Timestamp| {
        case.history.calendars.iter().filter(|_| timing.calendar.is_some()).all(|calendars| {
            let table = timing.table(key, calendars).expect("a timing that was stored");
            table.preview(shifted(at, -1)).next().is_some_and(|fire| fire.at == at)
        })
    };
    job.records.iter().copied().find(|record| {
        (record.trigger.as_deref(), record.cause, record.attempt) == (Some(key), Cause::Schedule, 1)
            && free_since < record.first
            && record.first + timing.jitter + terms.threshold + SLACK < at
            && at < record.handled
            && is_always_on_schedule(record.first)
    })
}

/// Whether a run of the job, of its exclusive key or under one of its limits was in progress, had
/// only just ended or had just used its rate.
fn is_held_by_a_run(case: &Case, job: &str, reading: &Reading) -> bool {
    let history = case.history;
    let (key, limits) = (&history.terms(job).exclusive_key, history.limits_on(job));
    let is_in_the_way = |other: &String| {
        other == job
            || key.is_some() && history.terms(other).exclusive_key == *key
            || history.limits_on(other).iter().any(|limit| limits.contains(limit))
    };
    let periods = limits.iter().filter_map(|(_, limit)| Some(limit.rate?.period));
    let is_paced = periods.max().is_some_and(|period| {
        let recent = |run: &&Record| (reading.at - period..=reading.at).contains(&run.handled);
        history.records.iter().filter(recent).any(|run| run.claimed && is_in_the_way(&run.job))
    });
    // A takeover records a run as having ended at its node's last check-in, so readings count too.
    let has_just_ended = |run: &&Record| {
        run.claimed && run.ended.is_some_and(|end| (end..end + SLACK).contains(&reading.at))
    };
    let just_ended = history.records.iter().filter(has_just_ended).map(|run| &run.job);
    let before = history.readings.iter().rfind(|it| it.at < reading.at);
    let running = before.into_iter().chain([reading]).flat_map(|it| &it.running);
    is_paced || running.chain(just_ended).any(is_in_the_way)
}

/// The latest instant at which any pause that had been asked for by `at` may have held.
fn paused_until(history: &History, at: Timestamp) -> Option<Timestamp> {
    let asked = history.actions.iter().filter(|action| action.during.start <= at);
    let ends = asked.filter_map(|action| match &action.operation {
        Operation::Pause { lasting: Some(lasting), .. } => Some(action.during.end + *lasting),
        Operation::Pause { scope, lasting: None, .. } => {
            let resume = Operation::Resume(scope.clone());
            let resumes = history.acknowledged().filter(|it| it.operation == resume);
            Some(resumes.map(|it| it.during.end).max().unwrap_or(Timestamp::MAX))
        }
        _ => None,
    });
    ends.max()
}

/// Of several that wait for one job or key, only the first in line needs to be named.
fn waits_alone(history: &History, terms: &TriggerTerms) -> bool {
    let triggers = history.triggers.values().filter(|other| other.job == terms.job);
    triggers.count() == 1 && history.terms(&terms.job).exclusive_key.is_none()
}

/// Whether a concern is about a failure in the storm, which nothing has made good since.
fn is_left_over(case: &Case, finding: &Finding, reading: &Reading) -> bool {
    let history = case.history;
    let still_fails = |job: &String| {
        let job = case.job(job);
        let mut recent = job.executions.iter().filter(|run| history.calm.start < run.during.start);
        job.records.iter().any(|record| record.outcome.is_failure())
            && !recent.any(|run| {
                (run.cause, run.outcome) == (Cause::Schedule, Outcome::Succeeded)
                    && run.during.end + history.tolerance < reading.at
            })
    };
    match finding.kind {
        FindingKind::DeadLetters => history.records.iter().any(|record| record.dead),
        // It has run every instant up to where the clock had been, and rightly waits for that.
        FindingKind::ClockSetBack if history.was_reanchored() => {
            finding.subjects.iter().all(|key| {
                history.triggers.get(key).is_some_and(|terms| terms.misfire == Misfire::FireAll)
            })
        }
        FindingKind::Failing => finding.subjects.iter().all(still_fails),
        FindingKind::StalledPipelines => finding
            .subjects
            .iter()
            .all(|job| case.job(job).records.iter().any(|record| record.outcome.is_failure())),
        _ => false,
    }
}
