//! Telling a job's `on_failure` job of its troubles.

use xxhash_rust::xxh3::xxh3_64;

use super::{WorkingSet, request};
use crate::model::{Alert, Cause, Entry, Firing, JobSpec, Json, RecordId, Request, StoredJob};

/// The job that is told of this one's troubles.
pub(crate) fn hook(spec: &JobSpec) -> Option<RecordId> {
    spec.options.on_failure.clone().map(RecordId::job)
}

/// Whether this is an alert that later ones about the same job are folded into.
pub(crate) fn folds(hook: &StoredJob, fire: &Firing) -> bool {
    fire.cause == Cause::Alert && hook.spec.options.fold_alerts
}

/// A hook that folds tells the alerts about one job from the rest by this nonce.
fn nonce_for(job: &str) -> i64 {
    xxh3_64(job.as_bytes()) as i64
}

/// Where the one alert about a job waits.
fn waiting_id(hook: &RecordId, nonce: i64) -> RecordId {
    RecordId::request(&hook.key, format_args!("alert-{nonce:016x}"))
}

/// The records that raising an alert about this job reads.
pub(crate) fn needs(records: &WorkingSet, job: &RecordId, needed: &mut Vec<RecordId>) {
    let Some(hook) = records.job(job).and_then(|job| hook(&job.spec)) else { return };
    if records.job(&hook).is_some_and(|hook| hook.spec.options.fold_alerts) {
        needed.push(waiting_id(&hook, nonce_for(&job.key)));
    }
    needed.push(hook);
}

/// The record that storing another attempt at this fire reads, if it is an alert that folds.
pub(crate) fn retry_needs(id: &RecordId, job: &StoredJob, fire: &Firing) -> Option<RecordId> {
    folds(job, fire).then(|| waiting_id(id, fire.nonce))
}

/// Alerts that pile up at a hook which hangs give way to those of other hooks.
fn priority(hook: &StoredJob) -> i16 {
    if hook.state.running.is_empty() && hook.state.rare().requests == 0 { 0 } else { -1 }
}

pub(crate) fn raise(records: &mut WorkingSet, job: &RecordId, alert: &Alert) {
    let Some(id) = records.job(job).and_then(|job| hook(&job.spec)) else { return };
    let Some(hook) = records.live_job(&id) else { return };
    let (folds, priority) = (hook.spec.options.fold_alerts, priority(hook));
    let (now, args) = (records.now, Json::encode(alert).ok().flatten());
    let nonce = if folds { nonce_for(&job.key) } else { records.rng.i64(..) };
    let fire = Firing { nonce, args, priority, ..Firing::new(Cause::Alert, now) };
    add_or_fold(records, &id, Request::new(fire, now, now));
}

/// Stores a request for a job, or folds it into the alert about the same job that waits already.
pub(crate) fn add_or_fold(records: &mut WorkingSet, job: &RecordId, new: Request) {
    let id = records.job(job).and_then(|stored| retry_needs(job, stored, &new.fire));
    let Some(id) = id.filter(|id| records.fault(id).is_none()) else {
        request::add(records, job, new);
        return;
    };
    let Some(waiting) = records.edit::<Entry>(&id).and_then(|entry| entry.request.as_mut()) else {
        return request::put(records, &id, job, new);
    };
    let read = |fire: &Firing| Json::decode::<Alert>(fire.args.as_ref()).ok();
    let both: Vec<_> = read(&waiting.fire).into_iter().chain(read(&new.fire)).collect();
    let count = both.iter().map(|alert| alert.count).sum();
    let latest = both.into_iter().max_by_key(|alert| alert.at).map(|it| Alert { count, ..it });
    waiting.fire.args = Json::encode(&latest).ok().flatten();
    // The latest alert is owed all of its attempts.
    waiting.fire.failures = 0;
}
