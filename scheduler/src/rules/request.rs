//! Starts that no trigger is waiting to make: enqueued jobs, manual starts, retries and alerts.

use std::sync::Arc;

use super::history::{self, Why};
use super::{WorkingSet, batch, debounce, occurrences, pipeline, route, ties, turns, unique};
use crate::error::{Error, Noun, Result};
use crate::model::{
    Cause, Chore, Dead, Entry, FinalState, Firing, JobSpec, Json, Key, Moment, Owed, RecordId,
    Request, Space, StoredJob, Via,
};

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
        if exclusive && !request.fire.is_first_start() && rare.owed.len() < MOST_OWED {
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
    if !entry.routing.turns.is_empty() {
        turns::give_up(records, id);
    }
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

/// Gives an enqueued job that waits another priority, and the place that goes with it.
pub(crate) fn prioritize(records: &mut WorkingSet, id: &RecordId, priority: i16) {
    let Some(Entry { request: Some(request), .. }) = records.edit(id) else { return };
    request.fire.priority = priority;
    // A retry that holds its line back goes first at any priority.
    if !records.subject(id).is_some_and(turns::keeps_place) {
        turns::give_up(records, id);
    }
    route::place(records, id);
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

/// Drops a request that has not started, and says so in history. Returns how many starts it stood
/// for, as far as they are counted, or 0 if there was none.
pub(crate) fn withdraw(records: &mut WorkingSet, id: &RecordId, why: Why) -> u64 {
    let Some(job_id) = records.get::<Entry>(id).map(|entry| entry.job_id(id)) else { return 0 };
    let Some(request) = take(records, id) else { return 0 };
    let stretch = occurrences::left(records, &job_id, &request);
    history::not_run(records, &job_id, &request.fire, stretch, why);
    if id.space == Space::ENQUEUED {
        conclude(records, id, FinalState::Cancelled, None, Some(why.words().into()));
    }
    stretch.map_or(1, |stretch| stretch.count.unwrap_or(occurrences::MOST_COUNTED as u64))
}

/// Stores an enqueued job and returns its key, or the key of the one that it repeats.
pub(crate) fn enqueue(
    records: &mut WorkingSet,
    id: &RecordId,
    spec: &Arc<JobSpec>,
    former_kinds: &[&str],
    mut request: Request,
) -> Result<Key> {
    if records.exists(id) {
        return Ok(id.key.clone());
    }
    // The clock may have been set back while the caller was trying to store it.
    recount(&mut request, records.now);
    if let Some(earlier) = unique::holder(records, spec, former_kinds) {
        let earlier = RecordId::enqueued(earlier);
        if !spec.options.debounces() || debounce::replace(records, &earlier, spec, &request) {
            return Ok(earlier.key);
        }
        // If it waits to be tried again, that would be with arguments that are out of date.
        withdraw(records, &earlier, Why::Replaced);
        unique::release(records, &earlier.key, spec);
    }
    unique::take(records, id, spec);
    debounce::cap(&mut request, spec);
    let job = StoredJob { spec: spec.clone(), state: Default::default() };
    records.put(id, Entry { job: Some(job), request: Some(Box::new(request)), ..Entry::default() });
    route::place(records, id);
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
    let before = job.state.ended.replace(ended);
    if (&result, &error) != (&job.state.rare().result, &job.state.rare().error) {
        let rare = job.state.rare_mut();
        (rare.result, rare.error) = (result, error);
    }
    if job.state.rare().followed && ended != FinalState::Dead {
        let chore =
            Chore::Follow { job: id.key.clone(), succeeded: ended == FinalState::Succeeded };
        records.add_chore(chore, Via::Any, now);
    }
    unique::follow_job(records, id, Some(ended));
    ties::ended(records, id, (before, ended), 0);
}

/// Gives a dead letter a fresh set of attempts, under the same idempotency key.
pub(crate) fn revive(records: &mut WorkingSet, id: &RecordId) -> Result<()> {
    if records.get::<Dead>(id).is_some_and(|dead| !dead.can_be_retried()) {
        let why = "it was never a job; insert a mended row into the inbox, and discard this";
        return Err(Error::invalid(Noun::DeadLetter, &id.key, why));
    }
    let missing = || records.missing(Noun::DeadLetter, &id.key, id);
    let dead = records.get::<Dead>(id).ok_or_else(missing)?.clone();
    let pipeline_run = pipeline::around(&dead);
    let Dead { job: job_id, spec, fire, .. } = dead;
    for needed in batch::around(records, &job_id).iter().chain([&job_id]) {
        if let Some(why) = records.fault(needed) {
            return Err(Error::Unreadable { key: needed.key.to_string(), why: why.into() });
        }
    }
    records.remove(id);
    let entry = records.edit_or_new::<Entry>(&job_id);
    let job = entry.job.get_or_insert_with(|| StoredJob { spec, state: Default::default() });
    job.state.ended = None;
    job.state.rare_mut().deleted = false;
    unique::follow_job(records, &job_id, None);
    batch::reopen(records, &job_id);
    let fire = Firing { attempt: fire.attempt + 1, failures: 0, crashes: 0, ..fire };
    pipeline_run.inspect(|run| pipeline::reopen(records, run, &job_id.key, &fire));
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
