//! Delivering the notices of a pipeline, and running a step again by hand.

use super::history::{self, Why};
use super::{WorkingSet, pipeline, request};
use crate::error::Result;
use crate::model::{
    Firing, RecordId, Request, Space, StepNotice, StepSkip, StepState, StoredPipelineRun,
};

/// The records that `deliver` reads, beside the recipient.
pub(super) fn needs(notice: &StepNotice, needed: &mut Vec<RecordId>) {
    if let StepNotice::Start { job, serial, .. } | StepNotice::Withdraw { job, serial, .. } = notice
    {
        needed.push(RecordId::step_request(job, *serial));
    }
}

pub(super) fn deliver(records: &mut WorkingSet, notice: StepNotice) {
    let id = notice.recipient();
    match notice {
        StepNotice::RootEnded { fire, graph, end, .. } => {
            pipeline::root_ended(records, &id, (fire, &graph), end);
        }
        StepNotice::Ended { serial, job, end, .. } => {
            pipeline::step_ended(records, &id, (serial, &job), end);
        }
        StepNotice::Start { serial, fire, .. } => start(records, &id, serial, fire),
        StepNotice::Skip { fire, stretch, why, .. } => {
            history::not_run(records, &id, &fire, stretch, Why::Step(why));
        }
        StepNotice::Withdraw { job, serial, why } => {
            request::withdraw(records, &RecordId::step_request(&job, serial), Why::Step(why));
        }
    }
}

fn start(records: &mut WorkingSet, job: &RecordId, serial: i64, fire: Firing) {
    let (id, now) = (RecordId::step_request(&job.key, serial), records.now);
    if records.live_job(job).is_none_or(|job| job.is_retired()) {
        history::not_run(records, job, &fire, None, Why::Step(StepSkip::TakenOut));
    } else if !records.exists(&id) {
        request::put(records, &id, job, Request::new(fire, now, now));
    }
}

fn dead_letter(run: &StoredPipelineRun, job: &RecordId) -> Option<RecordId> {
    run.step(&job.key)?.dead_letter.clone().map(|key| RecordId::new(Space::DEAD, key))
}

/// The records that `rerun` reads, for a run as it was last seen.
pub(crate) fn rerun_needs(run: &StoredPipelineRun, job: &RecordId, needed: &mut Vec<RecordId>) {
    needed.extend([job.clone(), RecordId::step_request(&job.key, run.serial)]);
    needed.extend(dead_letter(run, job));
}

fn is_root(run: &StoredPipelineRun, job: &RecordId) -> bool {
    run.steps.first().is_some_and(|root| root.step.job == job.key)
}

/// Gives a step or a root that has failed a fresh set of attempts, and returns the first of them.
/// Its dead letter goes, so that retrying that cannot run it a second time.
pub(crate) fn rerun(
    records: &mut WorkingSet,
    id: &RecordId,
    job: &RecordId,
) -> Result<Option<Firing>> {
    let Some(run) = records.get::<StoredPipelineRun>(id) else { return Ok(None) };
    let Some(step) = run.step(&job.key).filter(|it| it.state == StepState::Failed) else {
        return Ok(None);
    };
    let first = if is_root(run, job) { run.fire.clone() } else { pipeline::fire_of(id, run) };
    let fire = Firing { attempt: step.attempt + 1, failures: 0, crashes: 0, ..first };
    let serial = run.serial;
    match dead_letter(run, job).filter(|letter| records.exists(letter)) {
        Some(letter) => request::revive(records, &letter)?,
        None => {
            pipeline::reopen(records, id, &job.key, &fire);
            start(records, job, serial, fire.clone());
        }
    }
    Ok(Some(fire))
}
