//! No step of a pipeline starts early, twice or never.

use campanile::inspect::StepState;
use campanile::{Outcome, Timestamp};

use super::{Case, Promise, Verdict};
use crate::history::{Execution, Record};
use crate::pipelines::StepTerms;

pub(super) fn check(case: &Case, verdict: &mut Verdict) {
    let (history, pipeline) = (case.history, &case.history.pipeline);
    for StepTerms { job, .. } in pipeline.releases.first().into_iter().flatten() {
        let versions =
            Vec::from_iter(pipeline.releases.iter().flatten().filter(|it| it.job == *job));
        for run in &case.job(job).executions {
            if !versions.iter().any(|step| had_its_turn(case, step, run)) {
                verdict.broken(Promise::NeverEarly, format!("{run} did not wait for {versions:?}"));
            }
            let successes =
                records_at(case, job, run.scheduled).filter(|it| it.outcome == Outcome::Succeeded);
            if successes.count() > last_attempts(case, &pipeline.root, run.scheduled).count() {
                verdict
                    .broken(Promise::Once, format!("{run} succeeded more often than its root ran"));
            }
        }
        let root = case.job(&pipeline.root);
        let is_last = |run: &&&Execution| root.record_of(run).is_some_and(|it| !it.again);
        let runs = root.executions.iter().filter(|run| run.during.end < history.calm.start);
        for run in runs.filter(is_last).filter(|_| versions.len() == pipeline.releases.len()) {
            if !is_accounted_for(case, job, run.scheduled) {
                verdict.broken(Promise::NothingLost, format!("{job} never followed {run}"));
            }
        }
    }
}

fn records_at<'a>(case: &'a Case, job: &str, at: Timestamp) -> impl Iterator<Item = &'a Record> {
    case.job(job).records.iter().copied().filter(move |record| record.covers(at))
}

fn last_attempts<'a>(case: &'a Case, job: &str, at: Timestamp) -> impl Iterator<Item = &'a Record> {
    records_at(case, job, at).filter(|record| {
        !record.again
            && (record.claimed || record.attempt > 1 || record.outcome == Outcome::Cancelled)
    })
}

/// Whether all that it follows had succeeded for its instant or, for a clean-up, was not running.
fn had_its_turn(case: &Case, step: &StepTerms, run: &Execution) -> bool {
    step.after.iter().all(|before| {
        let job = case.job(before);
        let mut same = job.executions.iter().filter(|it| it.scheduled == run.scheduled);
        let recorded = |it: &Execution| job.record_of(it).map(|record| record.outcome);
        if !step.always {
            return same.any(|it| {
                recorded(it) == Some(Outcome::Succeeded) && it.during.end <= run.during.start
            });
        }
        // What is run again, or follows from that or from a deploy, may come after the clean-up.
        let pipeline = &case.history.pipeline;
        let is_plain = pipeline.releases[0] == pipeline.releases[1]
            && last_attempts(case, &pipeline.root, run.scheduled).count() <= 1
            && pipeline.releases[0]
                .iter()
                .all(|it| last_attempts(case, &it.job, run.scheduled).count() <= 1);
        !is_plain
            || same.all(|it| {
                recorded(it) != Some(Outcome::Succeeded) || it.during.end <= run.during.start
            })
    })
}

/// Whether history says what became of it, or it still waits for a step that has failed.
fn is_accounted_for(case: &Case, job: &str, at: Timestamp) -> bool {
    let mut unfinished = case.history.pipeline.unfinished.iter().filter(|run| run.scheduled == at);
    records_at(case, job, at).next().is_some()
        || unfinished.any(|run| {
            run.states.contains(&(job.into(), StepState::Waiting))
                && run.states.iter().any(|(_, state)| *state == StepState::Failed)
        })
}
