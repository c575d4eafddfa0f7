//! Putting a run back that still goes on, after the store has forgotten its claim.

use std::sync::Arc;

use super::{WorkingSet, gates, hold, request, route, runs, triggers};
use crate::model::{Cause, Claim, Entry, JobSpec, RecordId, Run, Space, StoredJob};

/// The records that `apply` reads, beside the job and the claim.
pub(crate) fn needs(
    records: &WorkingSet,
    job_id: &RecordId,
    spec: &Arc<JobSpec>,
    run: &Run,
    needed: &mut Vec<RecordId>,
) {
    needed.extend(run.fire.trigger_id(job_id));
    needed.extend(step_request(job_id, run));
    needed.extend(run.gates.iter().map(gates::id));
    let forgotten = StoredJob { spec: spec.clone(), state: Default::default() };
    needed.extend(gates::of(job_id, records.job(job_id).unwrap_or(&forgotten), &records.cluster));
}

/// Lists the run in its job, its gates and its claim again. Returns false, and the run must then be
/// stopped, if its job is gone, another run has begun in its place, or its turn has yet to come.
pub(crate) fn apply(
    records: &mut WorkingSet,
    claim: &RecordId,
    job_id: &RecordId,
    spec: &Arc<JobSpec>,
    run: &Run,
) -> bool {
    // The store may have forgotten that the job was enqueued at all.
    let forgotten = job_id.space == Space::ENQUEUED && !records.exists(job_id);
    let fresh = forgotten.then(|| StoredJob { spec: spec.clone(), state: Default::default() });
    let Some(job) = fresh.as_ref().or(records.live_job(job_id)) else { return false };
    let is_full = |gate| gates::room_for_runs(records, gate, Some(run.node)).is_err();
    let step = step_request(job_id, run);
    if job.state.ended.is_some()
        // The end of what it follows may be forgotten too. It starts again once that is on record.
        || job.state.unmet() > 0
        || step.as_ref().is_some_and(|request| !records.exists(request))
        || job.state.running.iter().any(|other| other.fire.is_same_as(&run.fire))
        || is_passed(records, job_id, run)
        || hold::run_in_the_way(job, Some(&run.fire)).is_some()
        || gates::of(job_id, job, &records.cluster).iter().any(is_full)
    {
        return false;
    }
    match fresh {
        Some(job) => records.put(job_id, Entry { job: Some(job), ..Entry::default() }),
        None if job_id.space == Space::ENQUEUED => _ = request::take(records, job_id),
        None => pass_its_occurrence(records, job_id, run),
    }
    step.inspect(|step| _ = request::take(records, step));
    runs::enter(records, job_id, run.clone());
    let mut jobs = records.get::<Claim>(claim).map(|claim| claim.jobs.clone()).unwrap_or_default();
    jobs.push(job_id.clone());
    records.put(claim, Claim { node: run.node, jobs });
    true
}

/// The request by which a pipeline started this run, if it is a step's first.
fn step_request(job_id: &RecordId, Run { fire, .. }: &Run) -> Option<RecordId> {
    let pipeline = fire.pipeline.as_ref().filter(|_| fire.is_first_start())?;
    Some(RecordId::step_request(&job_id.key, pipeline.serial))
}

/// Whether the run's trigger has dealt with its instant a second time. Were the run to go on, its
/// retries could follow the other's success.
fn is_passed(records: &WorkingSet, job_id: &RecordId, Run { fire, .. }: &Run) -> bool {
    let trigger = fire.trigger_id(job_id).and_then(|id| records.trigger(&id));
    let last = trigger.filter(|it| !it.spec.options.every_node).and_then(|it| it.state.last());
    fire.cause == Cause::Schedule && fire.is_first_start() && Some(fire.scheduled) <= last
}

/// Moves the run's trigger on, if that is about to fire the same instant again.
fn pass_its_occurrence(records: &mut WorkingSet, job_id: &RecordId, Run { fire, .. }: &Run) {
    let Some(id) = fire.trigger_id(job_id).filter(|_| fire.cause == Cause::Schedule) else {
        return;
    };
    if records
        .trigger(&id)
        .is_some_and(|it| it.state.next() == Some(fire.scheduled) && !it.spec.options.every_node)
    {
        let _ = triggers::with_table(records, &id, |records, table, trigger| {
            let (cursor, _) = table.skip_through(trigger.state.cursor(), fire.scheduled.into());
            records
                .trigger_mut(&id)
                .into_iter()
                .for_each(|trigger| trigger.state.cursor = cursor.convert());
        });
        route::place(records, &id);
    }
}
