//! Storing jobs, triggers and calendars, for nodes that declare them and clients that add them.

use std::sync::Arc;

use super::Txn;
use crate::error::{Error, Noun, Result};
use crate::model::key::SEPARATOR;
use crate::model::{JobSpec, Key, RecordId, Review, Space, TriggerSpec, Via};
use crate::rules::{WorkingSet, edit, membership, route};
use crate::schedule::Calendar;
use crate::store::{Lock, Scan};

/// The records that storing this trigger reads.
pub(crate) fn trigger_needs(
    records: &WorkingSet,
    key: &Key,
    spec: &TriggerSpec,
    needed: &mut Vec<RecordId>,
) {
    edit::needs(records, &RecordId::job(key.clone()), needed);
    needed.extend(spec.job.clone().map(RecordId::job));
}

impl Txn<'_> {
    /// Locks a job's requests, and those of its triggers that have another key, into the working set.
    pub async fn load_sources(&mut self, job: &RecordId) -> Result<Vec<RecordId>> {
        let counts =
            self.records.job(job).map(|job| (job.state.rare().links, job.state.rare().requests));
        let (links, requests) = counts.unwrap_or_default();
        let under = |space| Scan { prefix: RecordId::prefix_under(&job.key), ..Scan::of(space) };
        let mut sources = Vec::new();
        if links > 0 {
            for link in self.scan_all(under(Space::LINK)).await? {
                sources
                    .extend(link.id.key.split_once(SEPARATOR).map(|(_, key)| RecordId::job(key)));
                self.records.learn(link);
            }
        }
        if requests > 0 {
            sources.extend(self.scan_all(under(Space::REQUEST)).await?.into_iter().map(|r| r.id));
        }
        self.load(sources.clone(), Lock::Wait).await?;
        Ok(sources)
    }

    /// Refuses jobs whose alerts would go nowhere.
    pub async fn check_alerted(&mut self, hooks: Vec<RecordId>) -> Result<()> {
        self.load(hooks.clone(), Lock::None).await?;
        match hooks.iter().find(|hook| self.records.live_job(hook).is_none()) {
            Some(hook) => {
                let why = "it is named by on_failure or on_recovery, but is not stored";
                Err(Error::invalid(Noun::Job, &hook.key, why))
            }
            None => Ok(()),
        }
    }

    /// Stores a job, and moves what starts it to the queues that it now belongs in.
    pub async fn put_job(&mut self, id: &RecordId, spec: &Arc<JobSpec>) -> Result<()> {
        let reroutes = self.records.job(id).is_some_and(|old| edit::reroutes(&old.spec, spec));
        edit::put_job(&mut self.records, id, spec);
        if reroutes {
            let sources = self.load_sources(id).await?;
            sources.iter().for_each(|source| route::place(&mut self.records, source));
        }
        Ok(())
    }

    /// Stores or removes a calendar. Returns the chore that moves its triggers, if it needs one.
    pub async fn put_calendar(
        &mut self,
        name: &Key,
        calendar: Option<&Calendar>,
    ) -> Result<Option<RecordId>> {
        let id = RecordId::new(Space::CALENDAR, name.clone());
        self.load(vec![id.clone()], Lock::Wait).await?;
        let records = &mut self.records;
        let existed = records.exists(&id);
        if records.get::<Calendar>(&id) == calendar && existed == calendar.is_some() {
            return Ok(None);
        }
        let settings = records.settings_mut();
        settings.calendars_epoch = settings.epoch;
        // Triggers stored in this same transaction must see it.
        let calendars = Arc::make_mut(&mut Arc::make_mut(&mut records.cluster).calendars);
        match calendar {
            Some(calendar) => {
                calendars.insert(name.clone(), calendar.clone());
                records.put(&id, calendar.clone());
            }
            None => {
                calendars.remove(name);
                records.remove(&id);
            }
        }
        let changed = existed && calendar.is_some();
        Ok(changed.then(|| membership::review(records, Review::Calendar(name.clone()), Via::Any)))
    }
}
