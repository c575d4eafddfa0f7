//! Starts that no trigger is waiting to make: enqueued jobs, manual starts, retries and alerts.

use std::sync::Arc;
use std::time::Duration;

use super::history::{self, Why};
use super::{Sheet, route};
use crate::error::{Error, Noun, Result};
use crate::model::{
    Alert, Cause, Chore, Dead, Ended, Entry, Fire, Job, JobSpec, Json, Key, Moment, Owed, RecordId,
    Request, Route, Space, Unique, Via, Wait,
};

/// How long a de-duplication key outlives its job.
const UNIQUE_FOR: Duration = Duration::from_secs(24 * 3600);
/// Beyond this many, a job's retries still run, but no longer hold its fires back.
const MOST_OWED: usize = 32;

/// Stores a request for a job, under a name of its own or in an enqueued job's record.
pub(crate) fn add(sheet: &mut Sheet, job_id: &RecordId, request: Request) -> RecordId {
    let id = match job_id.space {
        Space::ENQUEUED => job_id.clone(),
        _ => RecordId::request(&job_id.key, format_args!("{:016x}", sheet.rng.u64(..))),
    };
    put(sheet, &id, job_id, request);
    id
}

pub(crate) fn put(sheet: &mut Sheet, id: &RecordId, job_id: &RecordId, request: Request) {
    if id != job_id
        && let Some(job) = sheet.job_mut(job_id)
    {
        let exclusive = job.spec.options.overlap.is_exclusive() && request.fire.node.is_none();
        let rare = job.state.rare_mut();
        rare.requests += 1;
        if exclusive && request.fire.attempt > 1 && rare.owed.len() < MOST_OWED {
            rare.owed.push(Owed { request: id.key.clone(), due: request.due });
        }
    }
    sheet.edit_or_new::<Entry>(id).request = Some(Box::new(request));
    route::place(sheet, id);
}

/// Removes a request, and returns it.
pub(crate) fn take(sheet: &mut Sheet, id: &RecordId) -> Option<Box<Request>> {
    let entry = sheet.edit::<Entry>(id)?;
    let (job_id, request) = (entry.job_id(id), entry.request.take()?);
    entry.routing.parked_from = None;
    sheet.set_place(id, None);
    if *id != job_id {
        sheet.remove(id);
        yield_precedence(sheet, id, &job_id);
        if let Some(job) = sheet.job_mut(&job_id) {
            job.state.rare_mut().requests = job.state.rare().requests.saturating_sub(1);
        }
    }
    Some(request)
}

/// Stops a rerun or retry from holding its job's other fires back.
pub(crate) fn yield_precedence(sheet: &mut Sheet, id: &RecordId, job_id: &RecordId) {
    let is_it = |owed: &Owed| owed.request == id.key;
    if sheet.job(job_id).is_some_and(|job| job.state.rare().owed.iter().any(is_it))
        && let Some(job) = sheet.job_mut(job_id)
    {
        job.state.rare_mut().owed.retain(|owed| !is_it(owed));
    }
}

/// Drops a request that has not started, and says so in history.
pub(crate) fn withdraw(sheet: &mut Sheet, id: &RecordId, why: Why) -> bool {
    let Some(job_id) = sheet.get::<Entry>(id).map(|entry| entry.job_id(id)) else { return false };
    let Some(request) = take(sheet, id) else { return false };
    let stretch = request.series.as_ref().map(|series| crate::schedule::Stretch {
        first: request.fire.scheduled.into(),
        last: series.until.into(),
        count: None,
    });
    history::not_run(sheet, &job_id, &request.fire, stretch, why);
    if id.space == Space::ENQUEUED {
        conclude(sheet, id, Ended::Cancelled, None, Some(why.words().into()));
    }
    true
}

pub(crate) fn unique_id(spec: &JobSpec) -> Option<RecordId> {
    spec.options.unique_key.clone().map(|key| RecordId::new(Space::UNIQUE, key))
}

/// Stores an enqueued job and returns its key, or the key of the one that it repeats.
pub(crate) fn enqueue(
    sheet: &mut Sheet,
    id: &RecordId,
    spec: &Arc<JobSpec>,
    mut request: Request,
) -> Result<Key> {
    if sheet.exists(id) {
        return Ok(id.key.clone());
    }
    if let Some(unique_id) = unique_id(spec) {
        let held = |unique: &&Unique| unique.expires.is_none_or(|expires| sheet.now < expires);
        if let Some(unique) = sheet.get::<Unique>(&unique_id).filter(held) {
            return Ok(unique.job.clone());
        }
        sheet.put(&unique_id, Unique { job: id.key.clone(), expires: None });
        sheet.set_place(&unique_id, None);
    }
    // The clock may have been set back while the caller was trying to store it.
    recount(&mut request, sheet.now);
    let mut doomed = false;
    if let Some(key) = request.after.clone() {
        let parent_id = RecordId::enqueued(key.clone());
        let missing = sheet.missing(Noun::Job, &key, &parent_id);
        let parent = sheet.job_mut(&parent_id).ok_or(missing)?;
        match parent.state.ended {
            Some(Ended::Succeeded) => request.after = None,
            Some(Ended::Cancelled) => doomed = true,
            Some(Ended::Dead) | None => parent.state.rare_mut().followed = true,
        }
    }
    let after = request.after.clone();
    let job = Job { spec: spec.clone(), state: Default::default() };
    sheet.put(id, Entry { job: Some(job), request: Some(Box::new(request)), ..Entry::default() });
    match after {
        _ if doomed => _ = withdraw(sheet, id, Why::ParentFailed),
        Some(parent) => route::park(sheet, id, &Wait::Success(parent)),
        None => route::place(sheet, id),
    }
    Ok(id.key.clone())
}

/// A wait that began in the future starts afresh, but an instant that was asked for by name stays.
pub(crate) fn recount(request: &mut Request, now: Moment) {
    if now < request.made {
        if !request.dated {
            let (due, fire) = (request.due - request.made.since(now), &mut request.fire);
            // Once a handler has seen the instant, the idempotency key depends on it.
            if fire.cause == Cause::Enqueued && fire.scheduled == request.due {
                fire.scheduled = due;
            }
            request.due = due;
        }
        request.made = now;
        // What is still to come is the trigger's own to fire.
        request.series.iter_mut().for_each(|series| series.until = series.until.min(now));
    }
}

/// Ends an enqueued job. Those that follow a dead letter wait on, since it may be retried.
pub(crate) fn conclude(
    sheet: &mut Sheet,
    id: &RecordId,
    ended: Ended,
    result: Option<Json>,
    error: Option<String>,
) {
    let now = sheet.now;
    let Some(job) = sheet.job_mut(id) else { return };
    job.state.ended = Some(ended);
    if (&result, &error) != (&job.state.rare().result, &job.state.rare().error) {
        let rare = job.state.rare_mut();
        (rare.result, rare.error) = (result, error);
    }
    let (followed, unique_id) = (job.state.rare().followed, unique_id(&job.spec));
    if followed && ended != Ended::Dead {
        let chore = Chore::Follow { job: id.key.clone(), succeeded: ended == Ended::Succeeded };
        sheet.add_chore(chore, Via::Any, now);
    }
    hold_unique(sheet, id, unique_id, Some(now + UNIQUE_FOR));
}

fn hold_unique(sheet: &mut Sheet, job: &RecordId, id: Option<RecordId>, expires: Option<Moment>) {
    let ours = |id: &RecordId| sheet.get::<Unique>(id).is_some_and(|unique| unique.job == job.key);
    if let Some(id) = id.filter(ours) {
        sheet.put(&id, Unique { job: job.key.clone(), expires });
        sheet.set_place(&id, expires.map(|at| Route::chores(Via::Any).queue().at(at)));
    }
}

/// Gives a dead letter a fresh set of attempts, under the same idempotency key.
pub(crate) fn revive(sheet: &mut Sheet, id: &RecordId) -> Result<()> {
    let missing = || sheet.missing(Noun::DeadLetter, &id.key, id);
    let Dead { job: job_id, spec, fire, .. } = sheet.get::<Dead>(id).ok_or_else(missing)?.clone();
    if let Some(why) = sheet.fault(&job_id) {
        return Err(Error::Unreadable { key: job_id.key.to_string(), why: why.into() });
    }
    sheet.remove(id);
    let entry = sheet.edit_or_new::<Entry>(&job_id);
    let job = entry.job.get_or_insert_with(|| Job { spec, state: Default::default() });
    job.state.ended = None;
    job.state.rare_mut().deleted = false;
    let unique_id = unique_id(&job.spec);
    hold_unique(sheet, &job_id, unique_id, None);
    let fire = Fire { attempt: fire.attempt + 1, failures: 0, crashes: 0, ..fire };
    add(sheet, &job_id, Request::new(fire, sheet.now, sheet.now));
    Ok(())
}

pub(crate) fn discard(sheet: &mut Sheet, id: &RecordId) -> Result<()> {
    if !sheet.exists(id) {
        return Err(Error::not_found(Noun::DeadLetter, &id.key));
    }
    if let Some(Dead { job, fire, .. }) = sheet.get::<Dead>(id).cloned()
        && job.space == Space::ENQUEUED
    {
        // The record is what gets the job trimmed in its time.
        history::not_run(sheet, &job, &fire, None, Why::Deleted);
        conclude(sheet, &job, Ended::Cancelled, None, Some("its dead letter was discarded".into()));
    }
    sheet.remove(id);
    Ok(())
}

/// The job that is told of this one's troubles.
pub(crate) fn alerted(spec: &JobSpec) -> Option<RecordId> {
    spec.options.on_failure.clone().map(RecordId::job)
}

pub(crate) fn alert(sheet: &mut Sheet, hook: &RecordId, alert: &Alert) {
    if sheet.live_job(hook).is_some() {
        let args = Json::encode(alert).ok().flatten();
        let fire = Fire { nonce: sheet.rng.i64(..), args, ..Fire::new(Cause::Alert, sheet.now) };
        add(sheet, hook, Request::new(fire, sheet.now, sheet.now));
    }
}
