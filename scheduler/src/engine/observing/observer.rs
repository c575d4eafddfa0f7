//! Passing what a node has committed on to its listeners and its metrics, if it has any.

use std::sync::{Arc, OnceLock};

use super::events::Event;
use super::listeners::Listeners;
use super::meters::Meters;
use crate::engine::running::run::Started;
use crate::model::{Cause, Entry, HistoryRecord, RunId};
use crate::repository::Committed;

pub(crate) struct Observer {
    pub listeners: Listeners,
    /// Set once the program is found to have a recorder.
    pub meters: OnceLock<Meters>,
}

impl Observer {
    fn is_observed(&self) -> bool {
        !self.listeners.is_empty() || self.meters.get().is_some()
    }

    pub fn observe_commit(&self, committed: &Committed, runs: &[Started]) {
        if !self.is_observed() {
            return;
        }
        for recorded in &committed.history {
            let entry =
                committed.record(&recorded.job).and_then(|record| record.body.get::<Entry>());
            let job = entry.and_then(|entry| entry.job.as_ref());
            self.observe_history(recorded, job.map(|job| &job.spec.kind));
        }
        self.observe_starts(runs);
        for trigger in committed.finished() {
            self.listeners.tell(Event::TriggerFinished { trigger: trigger.clone() });
        }
    }

    pub fn observe_starts(&self, runs: &[Started]) {
        if !self.is_observed() {
            return;
        }
        for started in runs {
            let run = started.run();
            let (key, kind, fire) = (&started.record.id.key, &started.job().spec.kind, &run.fire);
            self.meters.get().inspect(|meters| meters.started(kind, run));
            if self.listeners.is_empty() {
                continue;
            }
            if fire.cause == Cause::Schedule && fire.is_first_start() {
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

    pub fn observe_history(&self, recorded: &HistoryRecord, kind: Option<&Arc<str>>) {
        self.meters.get().inspect(|meters| meters.ended(kind, recorded));
        if !self.listeners.is_empty()
            && let Some(event) = Event::of(recorded, kind)
        {
            self.listeners.tell(event);
        }
    }
}
