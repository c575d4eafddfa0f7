//! Triggers fire when their schedules say, and history explains each occurrence that did not run.

use std::collections::BTreeSet;
use std::time::Duration;

use campanile::schedule::{Calendars, Schedule, Timing};
use campanile::{Cause, Misfire, Outcome, Timestamp};

use super::{Case, Promise, Verdict};
use crate::history::{Execution, Finally, History, Record, TriggerTerms, shifted};

/// A trigger, with what became of its occurrences.
struct Trigger<'a> {
    history: &'a History,
    key: &'a str,
    terms: &'a TriggerTerms,
    /// First attempts only, as are the records.
    runs: Vec<&'a Execution>,
    records: Vec<&'a Record>,
    /// Each schedule that it may have had, under each state of the calendars.
    versions: Vec<(usize, Timing, &'a Calendars)>,
}

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let (history, none) = (case.history, [Calendars::default()]);
    let calendars = if history.calendars.is_empty() { &none } else { &history.calendars[..] };
    for (key, terms) in &history.triggers {
        let own = |trigger: &Option<String>, cause, attempt| {
            (trigger.as_ref(), cause, attempt) == (Some(key), Cause::Schedule, 1)
        };
        let job = case.job(&terms.job);
        let runs = job.executions.iter().filter(|run| own(&run.trigger, run.cause, run.attempt));
        let records = job.records.iter().filter(|r| own(&r.trigger, r.cause, r.attempt));
        let (runs, records) = (runs.copied().collect(), records.copied().collect());
        let mut trigger = Trigger { history, key, terms, runs, records, versions: Vec::new() };
        let timings = terms.timings.iter().map(|timing| trigger.with_phase(timing));
        if let Some(timings) = timings.collect::<Option<Vec<_>>>() {
            for (index, timing) in timings.into_iter().enumerate() {
                let states =
                    &calendars[..if timing.calendar.is_some() { calendars.len() } else { 1 }];
                trigger.versions.extend(states.iter().map(|state| (index, timing.clone(), state)));
            }
            trigger.runs_are_occurrences(verdict);
            trigger.occurrences_are_accounted_for(verdict);
        }
        trigger.fires_in_the_calm(verdict);
        trigger.keeps_its_policy(verdict);
    }
}

impl Trigger<'_> {
    /// A timing whose instants can be worked out, unless they depend on what happened.
    fn with_phase(&self, timing: &Timing) -> Option<Timing> {
        let keeps_phase =
            matches!(self.terms.misfire, Misfire::FireOnce | Misfire::Skip | Misfire::FireAll);
        match timing.schedule {
            Schedule::AfterRun(_) => None,
            Schedule::Every { .. } if !keeps_phase => None,
            Schedule::Every { .. } if timing.start.is_none() => {
                let recorded = self.records.iter().map(|record| record.first);
                let first = recorded.chain(self.runs.iter().map(|run| run.scheduled)).min()?;
                let steady = self.terms.timings.len() == 1 && !self.history.was_set_back();
                steady.then(|| timing.clone().start(first))
            }
            _ => Some(timing.clone()),
        }
    }

    /// The instants within `after` and `through` that all of these versions have.
    fn common(
        &self,
        timing: Option<usize>,
        after: Timestamp,
        through: Timestamp,
    ) -> Vec<Timestamp> {
        let versions =
            self.versions.iter().filter(|(index, ..)| timing.is_none_or(|t| t == *index));
        let instants = versions.map(|(_, timing, calendars)| {
            let table = timing.table(self.key, calendars).expect("a timing that was stored");
            let counted = timing.schedule.repeat().and(timing.start);
            let all = table.preview(counted.map_or(after, |start| shifted(start, -1)));
            let all = all.map(|fire| shifted(fire.at, 0)).skip_while(|&at| at <= after);
            all.take_while(|&at| at <= through).collect::<BTreeSet<_>>()
        });
        instants.reduce(|a, b| &a & &b).into_iter().flatten().collect()
    }

    fn runs_are_occurrences(&self, verdict: &mut Verdict) {
        for run in &self.runs {
            let has_it = |(_, timing, calendars): &(_, Timing, &Calendars)| {
                let table = timing.table(self.key, calendars).expect("a timing that was stored");
                let mut fires = table.preview(shifted(run.scheduled, -1)).map(|fire| fire.at);
                timing.schedule.repeat().is_some()
                    || fires.find(|&at| at >= run.scheduled) == Some(run.scheduled)
            };
            // An edit of the calendar may move an occurrence into the past. It is then made up.
            let makes_up = |(_, timing, calendars): &(_, Timing, &Calendars)| {
                let bare = timing.clone().calendar(None);
                let beats = bare.table(self.key, calendars).ok();
                let beat = beats.and_then(|it| it.preview(shifted(run.nominal, -1)).next());
                beat.is_some_and(|beat| beat.at == run.nominal)
            };
            let is_made_up = run.nominal != run.scheduled
                && self.versions.len() > self.terms.timings.len()
                && self.versions.iter().any(makes_up);
            if !is_made_up && !self.versions.iter().any(has_it) {
                verdict.broken(Promise::NeverEarly, format!("{run} is off its schedule"));
            }
        }
    }

    fn occurrences_are_accounted_for(&self, verdict: &mut Verdict) {
        let (history, terms) = (self.history, self.terms);
        // An orphan is accounted for only when it is declared again.
        let through = match terms.finally {
            Finally::Orphaned => self.records.iter().map(|record| record.last).max(),
            _ => Some(history.store_time(history.calm.end) - self.allowance()),
        };
        let through = through.unwrap_or(terms.stored_by).min(history.store_time(history.calm.end));
        for instant in self.common(None, terms.stored_by, through) {
            let mut records = self.records.iter().filter(|record| record.covers(instant));
            let Some(record) = records.next() else {
                // With no node to take it, an every-node trigger has no occurrence.
                if !terms.every_node {
                    let message = format!("nothing explains {} at {instant}", self.key);
                    return verdict.broken(Promise::Accounted, message);
                }
                continue;
            };
            if let Some(other) = records.find(|other| other.claimed != record.claimed)
                && !terms.every_node
                && !history.was_set_back()
                && record.outcome != Outcome::Snoozed
            {
                verdict.broken(Promise::Accounted, format!("{record} contradicts {other}"));
            }
        }
    }

    fn fires_in_the_calm(&self, verdict: &mut Verdict) {
        let (history, terms, key) = (self.history, self.terms, self.key);
        let after = history.store_time(history.calm.start);
        let through = history.store_time(history.calm.end) - self.allowance();
        let in_calm = self.runs.iter().find(|run| history.calm.start < run.during.start);
        let timing = match terms.finally {
            Finally::Any => None,
            Finally::Timing(index) => Some(index),
            Finally::Orphaned => {
                let broken = |run| verdict.broken(Promise::Orders, format!("{run} is an orphan's"));
                return in_calm.into_iter().for_each(broken);
            }
        };
        // It may have run every instant up to where the clock had been, and does not run them again.
        if history.was_reanchored() && terms.misfire == Misfire::FireAll {
            return;
        }
        let endless = |timing: &Timing| !timing.is_one_shot() && timing.schedule.repeat().is_none();
        let skipped = |from, to| {
            let mut skipped = self.records.iter().filter(|r| r.outcome == Outcome::Skipped);
            skipped.any(|record| from <= record.first && record.last <= to)
        };
        // Another trigger of its job may replace a run before its handler is called.
        let replaced = |from, to| {
            let mut cancelled = self.records.iter().filter(|r| r.outcome == Outcome::Cancelled);
            cancelled.any(|record| record.claimed && from <= record.last && record.last <= to)
        };
        if self.versions.is_empty() && terms.timings.iter().all(endless) {
            if in_calm.is_none() && !skipped(after, through) && !replaced(after, through) {
                verdict.broken(Promise::NeverStuck, format!("{key} did not fire in the calm"));
            }
            return;
        }

        for instant in self.common(timing, after, through) {
            let prompt = self.runs.iter().filter(|run| {
                let on_time = history.store_time(run.during.start) <= instant + self.allowance();
                // It may have run while the clock was ahead.
                run.scheduled == instant && (on_time || run.during.start < history.calm.start)
            });
            let wanted = if terms.every_node { history.survivors.len() } else { 1 };
            if prompt.count() < wanted
                && !(skipped(instant, instant) && self.shares_its_job())
                && !replaced(instant, instant)
            {
                let message = format!("{key} did not fire on time at {instant}, in the calm");
                return verdict.broken(Promise::NeverStuck, message);
            }
        }
    }

    /// How long after its instant a run may start, in the calm.
    fn allowance(&self) -> Duration {
        let jitter = self.terms.timings.iter().map(|timing| timing.jitter).max();
        jitter.unwrap_or_default() + self.history.tolerance
    }

    fn shares_its_job(&self) -> bool {
        self.history.triggers.values().filter(|other| other.job == self.terms.job).count() > 1
    }

    fn keeps_its_policy(&self, verdict: &mut Verdict) {
        let terms = self.terms;
        let declared_throughout = terms.finally != Finally::Orphaned && terms.timings.len() == 1;
        if terms.misfire == Misfire::FireAll && !terms.horizon && declared_throughout {
            for record in self.records.iter().filter(|record| record.outcome == Outcome::Missed) {
                verdict.broken(Promise::Policies, format!("fire-all dropped {record}"));
            }
        }
    }
}
