//! Starts that no trigger is waiting to make: enqueued jobs, manual starts, retries and alerts.

use std::sync::Arc;
use std::time::Duration;

use super::history::{self, Why};
use super::{WorkingSet, route};
use crate::error::{Error, Noun, Result};
use crate::model::{
    Cause, Chore, Dead, Entry, FinalState, Firing, JobSpec, Json, Key, Moment, Owed, RecordId,
    Request, Route, Space, StoredJob, Unique, Via, Wait,
};

/// How long a de-duplication key outlives its job.
const UNIQUE_FOR: Duration = Duration::from_secs(24 * 3600);
/// Beyond this many, a job's retries still run, but no longer hold its fires back.
const MOST_OWED: usize = 32;

/// Stores a request for a job, under a name of its own or in an enqueued job's record.
pub(crate) fn add(records: &mut WorkingSet, job_id: &RecordId, request: Request) -> RecordId {
    let id = match job_id.space {
        Space::ENQUEUED => job_id.clone(),
        _ => RecordId::request(&job_id.key, format_args!("{:016x}", records.rng.u64(..))),
    };
    put(records, &id, job_id, request);
    id
}

pub(crate) fn put(records: &mut WorkingSet, id: &RecordId, job_id: &RecordId, request: Request) {
    if id != job_id
        && let Some(job) = records.job_mut(job_id)
    {
        let exclusive = job.spec.options.overlap.is_exclusive() && request.fire.node.is_none();
        let rare = job.state.rare_mut();
        rare.requests += 1;
        if exclusive && request.fire.attempt > 1 && rare.owed.len() < MOST_OWED {
            rare.owed.push(Owed { request: id.key.clone(), due: request.due });
        }
    }
    records.edit_or_new::<Entry>(id).request = Some(Box::new(request));
    route::place(records, id);
}

/// Removes a request, and returns it.
pub(crate) fn take(records: &mut WorkingSet, id: &RecordId) -> Option<Box<Request>> {
    let entry = records.edit::<Entry>(id)?;
    let (job_id, request) = (entry.job_id(id), entry.request.take()?);
    entry.routing.parked_from = None;
    records.set_place(id, None);
    if *id != job_id {
        records.remove(id);
        yield_precedence(records, id, &job_id);
        if let Some(job) = records.job_mut(&job_id) {
            job.state.rare_mut().requests = job.state.rare().requests.saturating_sub(1);
        }
    }
    Some(request)
}

/// Stops a rerun or retry from holding its job's other fires back.
pub(crate) fn yield_precedence(records: &mut WorkingSet, id: &RecordId, job_id: &RecordId) {
    let is_it = |owed: &Owed| owed.request == id.key;
    if records.job(job_id).is_some_and(|job| job.state.rare().owed.iter().any(is_it))
        && let Some(job) = records.job_mut(job_id)
    {
        job.state.rare_mut().owed.retain(|owed| !is_it(owed));
    }
}

/// Drops a request that has not started, and says so in history.
pub(crate) fn withdraw(records: &mut WorkingSet, id: &RecordId, why: Why) -> bool {
    let Some(job_id) = records.get::<Entry>(id).map(|entry| entry.job_id(id)) else { return false };
    let Some(request) = take(records, id) else { return false };
    let stretch = request.series.as_ref().map(|series| crate::schedule::Stretch {
        first: request.fire.scheduled.into(),
        last: series.until.into(),
        count: None,
    });
    history::not_run(records, &job_id, &request.fire, stretch, why);
    if id.space == Space::ENQUEUED {
        conclude(records, id, FinalState::Cancelled, None, Some(why.words().into()));
    }
    true
}

pub(crate) fn unique_id(spec: &JobSpec) -> Option<RecordId> {
    spec.options.unique_key.clone().map(|key| RecordId::new(Space::UNIQUE, key))
}

/// Stores an enqueued job and returns its key, or the key of the one that it repeats.
pub(crate) fn enqueue(
    records: &mut WorkingSet,
    id: &RecordId,
    spec: &Arc<JobSpec>,
    mut request: Request,
) -> Result<Key> {
    if records.exists(id) {
        return Ok(id.key.clone());
    }
    if let Some(unique_id) = unique_id(spec) {
        let held = |unique: &&Unique| unique.expires.is_none_or(|expires| records.now < expires);
        if let Some(unique) = records.get::<Unique>(&unique_id).filter(held) {
            return Ok(unique.job.clone());
        }
        records.put(&unique_id, Unique::new(id.key.clone()));
        records.set_place(&unique_id, None);
    }
    // The clock may have been set back while the caller was trying to store it.
    recount(&mut request, records.now);
    let mut doomed = false;
    if let Some(key) = request.after.clone() {
        let parent_id = RecordId::enqueued(key.clone());
        let missing = records.missing(Noun::Job, &key, &parent_id);
        let parent = records.job_mut(&parent_id).ok_or(missing)?;
        match parent.state.ended {
            Some(FinalState::Succeeded) => request.after = None,
            Some(FinalState::Cancelled) => doomed = true,
            Some(FinalState::Dead) | None => parent.state.rare_mut().followed = true,
        }
    }
    let after = request.after.clone();
    let job = StoredJob { spec: spec.clone(), state: Default::default() };
    records.put(id, Entry { job: Some(job), request: Some(Box::new(request)), ..Entry::default() });
    match after {
        _ if doomed => _ = withdraw(records, id, Why::ParentFailed),
        Some(parent) => route::park(records, id, &Wait::Success(parent)),
        None => route::place(records, id),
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
    records: &mut WorkingSet,
    id: &RecordId,
    ended: FinalState,
    result: Option<Json>,
    error: Option<String>,
) {
    let now = records.now;
    let Some(job) = records.job_mut(id) else { return };
    job.state.ended = Some(ended);
    if (&result, &error) != (&job.state.rare().result, &job.state.rare().error) {
        let rare = job.state.rare_mut();
        (rare.result, rare.error) = (result, error);
    }
    let (followed, unique_id) = (job.state.rare().followed, unique_id(&job.spec));
    if followed && ended != FinalState::Dead {
        let chore =
            Chore::Follow { job: id.key.clone(), succeeded: ended == FinalState::Succeeded };
        records.add_chore(chore, Via::Any, now);
    }
    hold_unique(records, id, unique_id, Some(now + UNIQUE_FOR));
}

fn hold_unique(
    records: &mut WorkingSet,
    job: &RecordId,
    id: Option<RecordId>,
    expires: Option<Moment>,
) {
    let ours =
        |id: &RecordId| records.get::<Unique>(id).is_some_and(|unique| unique.job == job.key);
    if let Some(id) = id.filter(ours) {
        if let Some(unique) = records.edit::<Unique>(&id) {
            unique.expires = expires;
        }
        records.set_place(&id, expires.map(|at| Route::chores(Via::Any).queue().at(at)));
    }
}

/// Gives a dead letter a fresh set of attempts, under the same idempotency key.
pub(crate) fn revive(records: &mut WorkingSet, id: &RecordId) -> Result<()> {
    let missing = || records.missing(Noun::DeadLetter, &id.key, id);
    let Dead { job: job_id, spec, fire, .. } = records.get::<Dead>(id).ok_or_else(missing)?.clone();
    if let Some(why) = records.fault(&job_id) {
        return Err(Error::Unreadable { key: job_id.key.to_string(), why: why.into() });
    }
    records.remove(id);
    let entry = records.edit_or_new::<Entry>(&job_id);
    let job = entry.job.get_or_insert_with(|| StoredJob { spec, state: Default::default() });
    job.state.ended = None;
    job.state.rare_mut().deleted = false;
    let unique_id = unique_id(&job.spec);
    hold_unique(records, &job_id, unique_id, None);
    let fire = Firing { attempt: fire.attempt + 1, failures: 0, crashes: 0, ..fire };
    add(records, &job_id, Request::new(fire, records.now, records.now));
    Ok(())
}

pub(crate) fn discard(records: &mut WorkingSet, id: &RecordId) -> Result<()> {
    if !records.exists(id) {
        return Err(Error::not_found(Noun::DeadLetter, &id.key));
    }
    if let Some(Dead { job, fire, .. }) = records.get::<Dead>(id).cloned()
        && job.space == Space::ENQUEUED
    {
        // The record is what gets the job trimmed in its time.
        history::not_run(records, &job, &fire, None, Why::Deleted);
        conclude(
            records,
            &job,
            FinalState::Cancelled,
            None,
            Some("its dead letter was discarded".into()),
        );
    }
    records.remove(id);
    Ok(())
}
