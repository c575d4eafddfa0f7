//! Passing what a node has committed on to its listeners and its metrics, if it has any.

use std::sync::Arc;

use super::core::Core;
use super::events::Event;
use super::run::Active;
use crate::ledger::Committed;
use crate::model::{Cause, Entry, Outcome, Past, Record, RecordId, Run, RunId};
use crate::rules::finish::Report;

impl Core {
    fn is_observed(&self) -> bool {
        !self.listeners.is_empty() || self.meters.get().is_some()
    }

    pub fn observe_commit(&self, committed: &Committed, runs: &[(RecordId, Run)]) {
        if !self.is_observed() {
            return;
        }
        for past in &committed.history {
            let entry = committed.record(&past.job).and_then(|record| record.body.get::<Entry>());
            let job = entry.and_then(|entry| entry.job.as_ref());
            self.observe_past(past, job.map(|job| &job.spec.kind));
        }
        self.observe_starts(
            runs.iter().filter_map(|(job, run)| Some((committed.record(job)?, run))),
        );
        for trigger in committed.finished() {
            self.listeners.tell(Event::TriggerFinished { trigger: trigger.clone() });
        }
    }

    pub fn observe_starts<'a>(&self, runs: impl Iterator<Item = (&'a Record, &'a Run)>) {
        if !self.is_observed() {
            return;
        }
        for (record, run) in runs {
            let entry = record.body.get::<Entry>();
            let Some(job) = entry.and_then(|entry| entry.job.as_ref()) else { continue };
            let (key, kind, fire) = (&record.id.key, &job.spec.kind, &run.fire);
            self.meters.get().inspect(|meters| meters.started(kind, run));
            if self.listeners.is_empty() {
                continue;
            }
            if fire.cause == Cause::Schedule && fire.attempt == 1 {
                let trigger = fire.trigger.as_ref().unwrap_or(key).clone();
                let scheduled_at = fire.scheduled.into();
                self.listeners.tell(Event::TriggerFired { trigger, scheduled_at });
            }
            let run = RunId { job: key.clone(), number: run.number };
            self.listeners.tell(Event::RunStarted {
                run,
                kind: kind.clone(),
                attempt: fire.attempt,
            });
        }
    }

    /// Tells of a run whose success was committed in its handler's own transaction.
    pub fn observe_enlisted(&self, active: &Active, report: &Report) {
        let Active { record, run, .. } = active;
        if self.is_observed() && report.end.outcome() == Outcome::Succeeded {
            let past = Past {
                job: record.id.clone(),
                number: run.number,
                position: 0,
                cause: run.fire.cause,
                trigger: run.fire.trigger.clone(),
                scheduled: run.fire.scheduled,
                started: Some(run.started),
                ended: report.ended.max(run.started),
                node: None,
                attempt: run.fire.attempt,
                outcome: Outcome::Succeeded,
                detail: None,
            };
            self.observe_past(&past, Some(&active.job().spec.kind));
        }
    }

    fn observe_past(&self, past: &Past, kind: Option<&Arc<str>>) {
        self.meters.get().inspect(|meters| meters.ended(kind, past));
        if !self.listeners.is_empty()
            && let Some(event) = Event::of(past, kind)
        {
            self.listeners.tell(event);
        }
    }
}
