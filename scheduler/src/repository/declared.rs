//! Storing what a node declares: first finding what differs, without locks, and then changing that.

use super::Txn;
use super::define::trigger_needs;
use crate::define::{Checked, Plan};
use crate::error::Result;
use crate::model::{Declared, JobSpec, Key, RecordId, TriggerSpec};
use crate::rules::{WorkingSet, edit};
use crate::schedule::Calendar;
use crate::store::Lock;

/// How many records are read in one call. A server ends a transaction that is silent for long.
const BATCH: usize = 1000;

/// The parts of a plan that are in force, and that the store lacks or has otherwise.
pub(crate) struct Outdated<'a> {
    calendars: Vec<&'a (Key, Calendar)>,
    jobs: Vec<&'a Checked<JobSpec>>,
    triggers: Vec<&'a Checked<TriggerSpec>>,
}

impl Outdated<'_> {
    pub fn is_empty(&self) -> bool {
        self.calendars.is_empty() && self.jobs.is_empty() && self.triggers.is_empty()
    }
}

impl Txn<'_> {
    pub async fn outdated<'a>(
        &mut self,
        plan: &'a Plan,
        in_force: impl Fn(Declared, &str) -> bool,
    ) -> Result<Outdated<'a>> {
        let stored = self.records.cluster.calendars.clone();
        let calendars = plan.calendars.iter().filter(|(name, calendar)| {
            in_force(Declared::Calendar, name) && stored.get(name) != Some(calendar)
        });
        let mut outdated =
            Outdated { calendars: calendars.collect(), jobs: Vec::new(), triggers: Vec::new() };

        // By key, since a job and a trigger of one key share a record, and locks go in that order.
        let jobs = plan.jobs.iter().filter(|job| in_force(Declared::Job, &job.key));
        let triggers = plan.triggers.iter().filter(|it| in_force(Declared::Trigger, &it.key));
        let jobs = jobs.map(|job| (&job.key, Some(job), None));
        let mut parts: Vec<_> = jobs.chain(triggers.map(|it| (&it.key, None, Some(it)))).collect();
        parts.sort_by_key(|&(key, ..)| key);
        for parts in parts.chunks(BATCH) {
            self.load(
                parts.iter().map(|&(key, ..)| RecordId::job(key.clone())).collect(),
                Lock::None,
            )
            .await?;
            let records = &self.records;
            for &(key, job, trigger) in parts {
                let id = RecordId::job(key.clone());
                if is_readable(records, &id) {
                    outdated.jobs.extend(job.filter(|it| !edit::has_job(records, &id, &it.spec)));
                    outdated
                        .triggers
                        .extend(trigger.filter(|it| !edit::has_trigger(records, &id, &it.spec)));
                }
            }
            self.records.take_rows();
        }
        Ok(outdated)
    }

    pub async fn put_declared(&mut self, outdated: &Outdated<'_>) -> Result<()> {
        for (name, calendar) in &outdated.calendars {
            self.put_calendar(name, Some(calendar)).await?;
        }
        for jobs in outdated.jobs.chunks(BATCH) {
            self.load(jobs.iter().map(|job| RecordId::job(job.key.clone())).collect(), Lock::Wait)
                .await?;
            for Checked { key, spec, .. } in jobs {
                let id = RecordId::job(key.clone());
                if is_readable(&self.records, &id) {
                    self.put_job(&id, spec).await?;
                }
            }
        }
        for triggers in outdated.triggers.chunks(BATCH) {
            // This also tells the server that the transaction is alive, when all are loaded already.
            self.get(&[], Lock::Wait).await?;
            self.gather(Lock::Wait, |records, needed| {
                triggers.iter().for_each(|it| trigger_needs(records, &it.key, &it.spec, needed));
            })
            .await?;
            for Checked { key, spec, .. } in triggers {
                let (id, job) = (RecordId::job(key.clone()), spec.job.as_ref().unwrap_or(key));
                if is_readable(&self.records, &id)
                    && self.records.live_job(&RecordId::job(job.clone())).is_some()
                    && let Err(error) = edit::put_trigger(&mut self.records, &id, spec)
                {
                    tracing::error!(%error, "a declared trigger could not be stored");
                }
            }
        }
        Ok(())
    }
}

/// What a later release wrote, or what is damaged, is kept: it may hold a pause or a running job.
fn is_readable(records: &WorkingSet, id: &RecordId) -> bool {
    let Some(why) = records.fault(id) else { return true };
    tracing::error!(key = &*id.key, why, "a stored record cannot be read, and is left as it is");
    false
}
