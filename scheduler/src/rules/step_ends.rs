//! Telling a pipeline that its root or one of its steps has ended, or did not run.

use super::{WorkingSet, ties};
use crate::model::{
    Cause, Firing, Graph, Notice, PipelineRef, RecordId, StepEnd, StepNotice, StepSkip, StepState,
};
use crate::schedule::Stretch;

/// Has the commit deliver a notice within a pipeline.
pub(super) fn notify(records: &mut WorkingSet, notice: StepNotice) {
    ties::notify(records, Notice::Step(Box::new(notice)));
}

/// A step's first attempt at what follows from this fire of its root.
pub(super) fn step_fire(root: &Firing) -> Firing {
    let (nonce, priority, nominal) = (root.pipeline_nonce(), root.priority, root.nominal);
    Firing { nonce, priority, nominal, ..Firing::new(Cause::Step, root.scheduled) }
}

/// The pipeline that this fire of a job is the root of.
fn graph(records: &WorkingSet, job: &RecordId, fire: &Firing) -> Option<Graph> {
    let job = records.job(job).filter(|job| !job.is_retired())?;
    job.spec.graph().filter(|_| fire.cause != Cause::Step).cloned()
}

/// The pipeline that this fire was to be the root of, before a deploy ended that.
fn former_graph(records: &WorkingSet, job: &RecordId, fire: &Firing) -> Option<Graph> {
    let job = records.job(job).filter(|_| fire.cause != Cause::Step)?;
    let former = job.state.rare().former_graph.as_ref().filter(|it| fire.scheduled <= it.until);
    job.spec.graph().or(former.map(|it| &it.graph)).cloned()
}

fn skip_steps(
    records: &mut WorkingSet,
    (fire, graph): (&Firing, &Graph),
    stretch: Option<Stretch>,
    why: StepSkip,
) {
    for step in graph.iter().skip(1) {
        let (job, fire) = (step.job.clone(), step_fire(fire));
        notify(records, StepNotice::Skip { job, fire, stretch, why });
    }
}

/// Takes note of the last attempt at a fire. For a job outside any pipeline it does nothing.
pub(super) fn ended(records: &mut WorkingSet, id: &RecordId, fire: &Firing, end: StepEnd) {
    if let Some(PipelineRef { run, serial, .. }) = fire.pipeline.as_deref().cloned() {
        notify(records, StepNotice::Ended { run, serial, job: id.key.clone(), end });
    } else if let Some(graph) = graph(records, id, fire) {
        let (root, fire) = (id.key.clone(), Firing { errors: Vec::new(), ..fire.clone() });
        notify(records, StepNotice::RootEnded { root, fire, graph, end });
    } else if let Some(graph) = former_graph(records, id, fire) {
        skip_steps(records, (fire, &graph), None, StepSkip::RootGone);
    }
}

/// Takes note of a fire that was dropped, or of a stretch of them.
pub(super) fn not_run(
    records: &mut WorkingSet,
    id: &RecordId,
    fire: &Firing,
    stretch: Option<Stretch>,
) {
    // A root that never began leaves nothing to clean up, so no step runs.
    let graph = graph(records, id, fire).or_else(|| former_graph(records, id, fire));
    let Some(graph) = graph.filter(|_| fire.is_first_start()) else {
        let end = StepEnd { state: StepState::Skipped, attempt: fire.attempt, dead_letter: None };
        return ended(records, id, fire, end);
    };
    skip_steps(records, (fire, &graph), stretch, StepSkip::Upstream);
}
