//! Which steps start in a run of a pipeline, and which are skipped.
//!
//! One record knows how each step stands for one fire of the root. So a step starts at most once
//! for that fire, and is never joined with another's. The record hears of ends by notices, and
//! answers with notices to the steps' jobs.

use std::collections::BTreeMap;
use std::time::Duration;

use super::WorkingSet;
use super::step_ends::{notify, step_fire};
use crate::model::{
    Cause, Chore, Dead, Firing, Graph, Key, Moment, PipelineRef, RecordId, Route, Space, Step,
    StepEnd, StepNotice, StepSkip, StepState, StoredPipelineRun, StoredStep, Unknown, Via,
};

/// How often, at most, a step is looked at that is still active after its `wait_for`.
const RECHECK: Duration = Duration::from_secs(60);

fn waiting(step: &Step, since: Moment) -> StoredStep {
    let (state, until) = (StepState::Waiting, since + step.wait_for);
    StoredStep { step: step.clone(), state, until, attempt: 0, dead_letter: None }
}

fn set_state(step: &mut StoredStep, state: StepState, now: Moment) {
    (step.state, step.until, step.dead_letter) = (state, now + step.step.wait_for, None);
}

fn set_end(step: &mut StoredStep, end: StepEnd, now: Moment) {
    set_state(step, end.state, now);
    (step.attempt, step.dead_letter) = (step.attempt.max(end.attempt), end.dead_letter);
}

fn step_mut<'a>(run: &'a mut StoredPipelineRun, job: &str) -> Option<&'a mut StoredStep> {
    run.steps.iter_mut().chain(&mut run.former).find(|it| *it.step.job == *job)
}

/// A step's first attempt in this run.
pub(super) fn fire_of(id: &RecordId, run: &StoredPipelineRun) -> Firing {
    let pipeline = PipelineRef { run: id.key.clone(), serial: run.serial, origin: run.fire.cause };
    Firing { pipeline: Some(Box::new(pipeline)), ..step_fire(&run.fire) }
}

/// Begins a run, or goes on with the one that waits for this root to be run again.
pub(super) fn root_ended(
    records: &mut WorkingSet,
    id: &RecordId,
    (fire, graph): (Firing, &Graph),
    end: StepEnd,
) {
    let now = records.now;
    let earlier = records.get::<StoredPipelineRun>(id).cloned();
    let root = earlier.as_ref().and_then(|run| run.steps.first()).map(|root| root.state);
    let mut run = match (earlier, root) {
        (Some(run), Some(StepState::Failed | StepState::Active)) => run,
        (Some(_), _) if end.state != StepState::Succeeded => return,
        (earlier, _) => {
            if let Some(run) = earlier {
                run.steps.iter().for_each(|it| stop(records, &run, it, StepSkip::Restarted));
            }
            let steps = graph.iter().map(|step| waiting(step, now)).collect();
            let (serial, former, unknown) = (records.rng.i64(..), Vec::new(), Unknown::default());
            StoredPipelineRun { serial, fire, began: now, steps, former, unknown }
        }
    };
    run.steps.first_mut().into_iter().for_each(|root| set_end(root, end.clone(), now));
    advance(records, id, run);
}

pub(super) fn step_ended(
    records: &mut WorkingSet,
    id: &RecordId,
    (serial, job): (i64, &str),
    end: StepEnd,
) {
    let run = records.get::<StoredPipelineRun>(id).filter(|run| run.serial == serial);
    let Some(mut run) = run.cloned() else { return };
    let Some(step) = step_mut(&mut run, job) else { return };
    // Word of a failure may come after the step has been started again.
    let is_news = step.attempt <= end.attempt || end.state == StepState::Succeeded;
    if is_news && matches!(step.state, StepState::Active | StepState::Failed) {
        set_end(step, end, records.now);
        advance(records, id, run);
    }
}

/// The run of a pipeline that a dead letter is part of, which [`reopen`] reads.
pub(crate) fn around(Dead { job, spec, fire, .. }: &Dead) -> Option<RecordId> {
    match &fire.pipeline {
        Some(pipeline) => Some(RecordId::new(Space::PIPELINE, pipeline.run.clone())),
        None => spec.graph().map(|_| RecordId::pipeline_run(&job.key, fire)),
    }
}

/// Takes note that a step which has failed gets this further attempt.
pub(super) fn reopen(records: &mut WorkingSet, id: &RecordId, job: &str, fire: &Firing) {
    let is_its = |run: &&StoredPipelineRun| match &fire.pipeline {
        Some(pipeline) => pipeline.serial == run.serial,
        None => fire.cause != Cause::Step,
    };
    let Some(mut run) = records.get(id).filter(is_its).cloned() else { return };
    let Some(step) = step_mut(&mut run, job) else { return };
    if matches!(step.state, StepState::Active | StepState::Failed) {
        set_state(step, StepState::Active, records.now);
        step.attempt = step.attempt.max(fire.attempt);
        advance(records, id, run);
    }
}

/// Skips a step that waits or has failed, and with it what follows. Returns whether it was such.
pub(crate) fn give_up(records: &mut WorkingSet, id: &RecordId, job: &str) -> bool {
    let Some(mut run) = records.get::<StoredPipelineRun>(id).cloned() else { return false };
    let is_held = |it: &&StoredStep| matches!(it.state, StepState::Waiting | StepState::Failed);
    let Some(step) = run.step(job).filter(is_held) else { return false };
    stop(records, &run, step, StepSkip::Cancelled);
    step_mut(&mut run, job).into_iter().for_each(|step| step.state = StepState::Skipped);
    advance(records, id, run);
    true
}

/// Has the unfinished runs of a root looked at, since its graph has changed or it has gone.
pub(super) fn order_reshaping(records: &mut WorkingSet, root: &RecordId) {
    let chore = Chore::Reshape { root: root.key.clone(), after: None };
    records.add_chore(chore, Via::Any, records.now);
}

/// Lets a run go on under the graph that its root has now. Without one, the run ends.
pub(crate) fn reshape(records: &mut WorkingSet, id: &RecordId, root: &RecordId) {
    let Some(mut run) = records.get::<StoredPipelineRun>(id).cloned() else { return };
    let root = records.live_job(root).filter(|root| !root.is_retired());
    let graph = root.and_then(|root| root.spec.graph()).cloned().unwrap_or_default();
    let by_job = |it: StoredStep| (it.step.job.clone(), it);
    let mut old: BTreeMap<_, _> =
        run.steps.drain(..).chain(run.former.drain(..)).map(by_job).collect();
    for step in graph.iter() {
        run.steps.push(match old.remove(&step.job).filter(|it| it.state != StepState::Waiting) {
            Some(begun) => StoredStep { step: step.clone(), ..begun },
            None => waiting(step, run.began),
        });
    }
    let why = if graph.is_empty() { StepSkip::RootGone } else { StepSkip::TakenOut };
    for mut step in old.into_values() {
        stop(records, &run, &step, why);
        if step.state == StepState::Waiting {
            step.state = StepState::Skipped;
        }
        run.former.push(step);
    }
    advance(records, id, run);
}

/// Skips what has waited for too long.
pub(crate) fn expire(records: &mut WorkingSet, id: &RecordId) {
    if let Some(run) = records.get::<StoredPipelineRun>(id).cloned() {
        advance(records, id, run);
    }
}

/// Sees to it that a step which has not started never does, and that history says why.
fn stop(records: &mut WorkingSet, run: &StoredPipelineRun, step: &StoredStep, why: StepSkip) {
    let (job, serial) = (step.step.job.clone(), run.serial);
    let notice = match step.state {
        StepState::Waiting => {
            StepNotice::Skip { job, fire: step_fire(&run.fire), stretch: None, why }
        }
        StepState::Active => StepNotice::Withdraw { job, serial, why },
        _ => return,
    };
    notify(records, notice);
}

/// How a step stands for those that follow it.
#[derive(Clone, Copy)]
struct Upstream {
    state: StepState,
    /// Neither it nor anything before it is active.
    is_at_rest: bool,
}

enum Turn {
    Wait,
    Start,
    Skip(StepSkip),
}

fn turn(step: &StoredStep, before: &[Upstream], now: Moment) -> Turn {
    if step.step.always {
        // A clean-up does not wait for a failure to be mended, which may take days.
        if before.iter().all(|it| it.is_at_rest) { Turn::Start } else { Turn::Wait }
    } else if before.iter().all(|it| it.state == StepState::Succeeded) {
        Turn::Start
    } else if before.iter().any(|it| it.state == StepState::Skipped) {
        Turn::Skip(StepSkip::Upstream)
    } else if step.until <= now {
        Turn::Skip(StepSkip::WaitedTooLong)
    } else {
        Turn::Wait
    }
}

/// Starts and skips what can be, and then stores the run, or removes it if nothing is left of it.
fn advance(records: &mut WorkingSet, id: &RecordId, mut run: StoredPipelineRun) {
    let (now, mut steps) = (records.now, std::mem::take(&mut run.steps));
    let mut known = BTreeMap::<Key, Upstream>::new();
    for step in &mut steps {
        let before: Vec<_> =
            step.step.after.iter().filter_map(|it| known.get(it).copied()).collect();
        let job = step.step.job.clone();
        match (step.state, turn(step, &before, now)) {
            (StepState::Waiting, Turn::Start) => {
                let (job, serial, fire) = (job.clone(), run.serial, fire_of(id, &run));
                notify(records, StepNotice::Start { job, serial, fire });
                set_state(step, StepState::Active, now);
            }
            (StepState::Waiting, Turn::Skip(why)) => {
                stop(records, &run, step, why);
                step.state = StepState::Skipped;
            }
            // It may be paused, or have no node.
            (StepState::Active, _) if step.until <= now => {
                stop(records, &run, step, StepSkip::WaitedTooLong);
                step.until = now + step.step.wait_for.max(RECHECK);
            }
            _ => {}
        }
        let is_at_rest = step.state != StepState::Active && before.iter().all(|it| it.is_at_rest);
        known.insert(job, Upstream { state: step.state, is_at_rest });
    }
    let is_open = |it: &&StoredStep| match it.state {
        StepState::Waiting => !it.step.always,
        StepState::Active => true,
        StepState::Failed => now < it.until,
        StepState::Succeeded | StepState::Skipped => false,
    };
    let Some(next) = steps.iter().filter(is_open).map(|it| it.until).min() else {
        return records.remove(id);
    };
    records.put(id, StoredPipelineRun { steps, ..run });
    records.set_place(id, Some(Route::chores(Via::Any).queue().at(next)));
}
