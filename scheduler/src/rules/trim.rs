//! What history keeps, and what goes with it.

use std::time::Duration;

use super::{Sheet, edit};
use crate::model::{Ended, Job, Moment, Past, RecordId, Space};
use crate::setters::setters;

/// How much history a namespace keeps. Each recurring job's last runs are kept whatever it says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// The age at which a record goes; seven days by default.
    pub age: Duration,
    /// The most records; a million by default.
    pub records: u64,
    /// How many of each recurring job's records are always kept; 20 by default.
    pub per_job: u64,
}

setters!(Retention {
    age: value<Duration>,
    records: value<u64>,
    per_job: value<u64>,
});

impl Default for Retention {
    fn default() -> Self {
        Self { age: Duration::from_secs(7 * 86_400), records: 1_000_000, per_job: 20 }
    }
}

/// The records that judging this one reads.
pub(crate) fn needs(sheet: &Sheet, past: &Past, needed: &mut Vec<RecordId>) {
    needed.push(past.job.clone());
    if let Some(id) = past.trigger.clone().map(RecordId::job) {
        edit::needs(sheet, &id, needed);
    }
}

/// The added trigger that has run out, and so goes with this record.
fn spent_trigger(sheet: &Sheet, past: &Past) -> Option<RecordId> {
    let id = RecordId::job(past.trigger_key()?.clone());
    let (trigger, job) = (sheet.trigger(&id)?, sheet.job(&past.job)?);
    let is_last = trigger.state.last().is_none_or(|last| last <= past.scheduled);
    let at_rest = match trigger.spec.job {
        None => is_latest(job, past) && job.state.rare().requests == 0,
        Some(_) => !job.state.running.iter().any(|run| run.fire.trigger == past.trigger),
    };
    let is_its_job = trigger.spec.job.as_ref().unwrap_or(&id.key) == &past.job.key;
    (is_its_job && trigger.state.is_finished() && !trigger.spec.declared && is_last && at_rest)
        .then_some(id)
}

fn is_latest(job: &Job, past: &Past) -> bool {
    job.state.recorded == past.position && job.state.running.is_empty()
}

/// Whether this is the last record of a job that will not run again.
fn is_over(sheet: &Sheet, past: &Past) -> bool {
    let Some(job) = sheet.job(&past.job).filter(|job| is_latest(job, past)) else { return false };
    match past.job.space {
        Space::ENQUEUED => matches!(job.state.ended, Some(Ended::Succeeded | Ended::Cancelled)),
        _ => edit::is_spent(sheet, &past.job),
    }
}

/// Removes the one-shot, and the job, that live only as long as this record.
pub(crate) fn remove_with(sheet: &mut Sheet, past: &Past) {
    if let Some(id) = spent_trigger(sheet, past) {
        edit::delete_trigger(sheet, &id);
    }
    if is_over(sheet, past) {
        edit::bury_job(sheet, &past.job);
    }
}

/// Whether a record that is past the limits is still among its recurring job's last.
pub(crate) fn keeps(sheet: &Sheet, past: &Past, retention: Retention) -> bool {
    past.job.space == Space::JOB
        && sheet.job(&past.job).is_some_and(|job| {
            let newer = job.state.recorded.checked_sub(past.position);
            newer.is_some_and(|newer| newer < retention.per_job)
        })
}

/// When records that were kept are looked at again: the older they are, the slower their job.
pub(crate) fn held_until(written: Moment, now: Moment) -> Moment {
    now + (now.since(written) / 2).clamp(Duration::from_secs(10), Duration::from_secs(86_400))
}
