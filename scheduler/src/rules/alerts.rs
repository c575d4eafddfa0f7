//! Telling a job's hooks of its troubles, and of their end.

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::{WorkingSet, request, route};
use crate::model::{
    Alert, AlertKind, Cause, Entry, Firing, HistoryRecord, JobOptions, JobSpec, Json, Moment,
    RecordId, Request, Space, Spacing, StoredJob,
};

/// The intervals between spaced alerts grow fourfold, from the first to the longest. That is short
/// enough for each failure of a nightly job to be told at once.
const FIRST_INTERVAL: Duration = Duration::from_mins(5);
const LONGEST_INTERVAL: Duration = Duration::from_hours(12);

/// The job that is told of this one's troubles.
pub(crate) fn hook(spec: &JobSpec) -> Option<RecordId> {
    spec.options.on_failure.clone().map(RecordId::job)
}

/// Every job that is told of this one.
pub(crate) fn hooks(spec: &JobSpec) -> impl Iterator<Item = RecordId> + use<> {
    hook(spec).into_iter().chain(spec.options.on_recovery.clone().map(RecordId::job))
}

fn is_folding(hook: &JobOptions) -> bool {
    hook.fold_alerts || hook.space_alerts
}

/// Whether this is an alert that later ones about the same job are folded into.
pub(crate) fn folds(hook: &StoredJob, fire: &Firing) -> bool {
    fire.cause == Cause::Alert && is_folding(&hook.spec.options)
}

/// A hook that folds tells the alerts about one job, or one kind, from the rest by this nonce.
fn nonce_for(id: &RecordId, job: &JobSpec, hook: &JobOptions) -> i64 {
    match id.space == Space::ENQUEUED && hook.space_alerts {
        true => !xxh3_64(job.kind.as_bytes()) as i64,
        false => xxh3_64(id.key.as_bytes()) as i64,
    }
}

/// Where the one alert about a job waits.
fn waiting_id(hook: &RecordId, nonce: i64) -> RecordId {
    RecordId::request(&hook.key, format_args!("alert-{nonce:016x}"))
}

/// Where an alert about this job would wait, if its hook folds.
fn waiting_about(records: &WorkingSet, id: &RecordId) -> Option<RecordId> {
    let job = &records.job(id)?.spec;
    let hook = hook(job)?;
    let options = Some(&*records.job(&hook)?.spec.options).filter(|it| is_folding(it))?;
    Some(waiting_id(&hook, nonce_for(id, job, options)))
}

/// The records that raising an alert about this job reads.
pub(crate) fn needs(records: &WorkingSet, job: &RecordId, needed: &mut Vec<RecordId>) {
    needed.extend(waiting_about(records, job));
    needed.extend(records.job(job).and_then(|job| hook(&job.spec)));
}

/// The records that [`recover`] reads.
pub(crate) fn recovery_needs(
    records: &WorkingSet,
    id: &RecordId,
    job: &StoredJob,
    needed: &mut Vec<RecordId>,
) {
    if job.state.rare().alerts > 0 {
        needed.extend(waiting_about(records, id).into_iter().chain(hooks(&job.spec)));
    }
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
    let Some(spec) = records.job(job).map(|job| job.spec.clone()) else { return };
    let told = hook(&spec).and_then(|id| Some((records.live_job(&id)?.spec.options.clone(), id)));
    let is_spaced = told.as_ref().is_some_and(|(options, _)| options.space_alerts);
    if (spec.options.on_recovery.is_some() || is_spaced && job.space != Space::ENQUEUED)
        && let Some(job) = records.job_mut(job)
    {
        job.state.rare_mut().alerts += 1;
    }
    let Some((options, id)) = told else { return };
    let (now, args) = (records.now, Json::encode(alert).ok().flatten());
    let nonce =
        if is_folding(&options) { nonce_for(job, &spec, &options) } else { records.rng.i64(..) };
    let due = match is_spaced && !records.exists(&waiting_id(&id, nonce)) {
        true => take_turn(records, job, &spec, &id).unwrap_or(now),
        false => now,
    };
    let priority = records.job(&id).map_or(0, priority);
    let fire = Firing { nonce, args, priority, ..Firing::new(Cause::Alert, now) };
    add_or_fold(records, &id, Request::new(fire, due, now));
}

/// When a spaced alert about a job is to be told. The one after it is put off for longer.
fn take_turn(
    records: &mut WorkingSet,
    id: &RecordId,
    job: &JobSpec,
    hook: &RecordId,
) -> Option<Moment> {
    let now = records.now;
    let spacing = if id.space == Space::ENQUEUED {
        let kinds = &mut records.job_mut(hook)?.state.rare_mut().kind_spacing;
        // One job's success says nothing of its kind, whose series ends when it has been quiet.
        kinds.retain(|_, spacing| now < spacing.quiet_until + interval(spacing.told));
        kinds.entry(job.kind.clone()).or_default()
    } else {
        &mut records.job_mut(id)?.state.rare_mut().spacing
    };
    // The clock may have been set back.
    let due = spacing.quiet_until.clamp(now, now + interval(spacing.told));
    let told = spacing.told.saturating_add(1);
    *spacing = Spacing { told, quiet_until: due + interval(told) };
    Some(due)
}

/// How long it is quiet after so many alerts have been told.
fn interval(told: u32) -> Duration {
    FIRST_INTERVAL.saturating_mul(4u32.saturating_pow(told.saturating_sub(1))).min(LONGEST_INTERVAL)
}

/// Ends a job's series of alerts at this success, and tells its `on_recovery` job.
pub(crate) fn recover(records: &mut WorkingSet, success: &HistoryRecord) {
    let (id, now) = (&success.job, records.now);
    let Some(job) = records.job_mut(id) else { return };
    let (hook, rare) = (job.spec.options.on_recovery.clone(), job.state.rare_mut());
    let (count, _) = (std::mem::take(&mut rare.alerts), std::mem::take(&mut rare.spacing));

    // An alert that was being held back would now be false news.
    let is_held_back = |waiting: &RecordId| {
        let request = records.get::<Entry>(waiting).and_then(|entry| entry.request.as_ref());
        id.space != Space::ENQUEUED
            && request.is_some_and(|it| it.fire.is_first_start() && now < it.due)
    };
    if let Some(waiting) = waiting_about(records, id).filter(is_held_back) {
        request::take(records, &waiting);
    }
    let Some(hook) = hook.map(RecordId::job).filter(|hook| records.live_job(hook).is_some()) else {
        return;
    };
    let message = "it has succeeded again".into();
    let alert = Alert { count, ..Alert::of_run(AlertKind::Recovery, success, now, message) };
    let (nonce, args) = (records.rng.i64(..), Json::encode(&alert).ok().flatten());
    let fire = Firing { nonce, args, ..Firing::new(Cause::Alert, now) };
    request::add(records, &hook, Request::new(fire, now, now));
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
    // An alert that has yet to get through is not held back with a later one.
    if !new.fire.is_first_start() && new.due < waiting.due {
        waiting.due = new.due;
        route::place(records, &id);
    }
}
