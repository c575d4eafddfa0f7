//! The unfinished runs of pipelines.

use std::collections::BTreeSet;

use super::walk::{self, Pass};
use super::{Hold, Listing, Paging, PipelineRun, StepInfo, StepState};
use crate::client::Client;
use crate::error::{Error, Noun, Result};
use crate::model::{Moment, RecordId, Space, StoredPipelineRun, StoredStep};
use crate::repository::Txn;

/// How many runs an explanation looks into, and how many holds of theirs it names.
const MOST_EXPLAINED: (usize, usize) = (100, 10);

impl Client {
    /// A page of the runs of pipelines in which a step is unfinished or may be run again, by root
    /// and then by instant. Given the key of a root or a step, only those of its pipeline.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// for run in client.pipeline_runs(None, &Paging::default()).await?.items {
    ///     println!("{} of {} is stalled at {:?}", run.root, run.scheduled_at, run.stalled_at);
    /// }
    /// # Ok(()) });
    /// ```
    pub async fn pipeline_runs(
        &self,
        job: Option<&str>,
        paging: &Paging,
    ) -> Result<Listing<PipelineRun>> {
        let (mut txn, mut pass) = (self.look().await?, Pass::over(Space::PIPELINE));
        if let Some(key) = job {
            let id = walk::load_job(&mut txn, Noun::Job, key).await?;
            let job =
                txn.records.job(&id).ok_or_else(|| txn.records.missing(Noun::Job, key, &id))?;
            let root = job
                .spec
                .root()
                .ok_or_else(|| Error::invalid(Noun::Job, key, "it is in no pipeline"))?;
            pass.scan.prefix = RecordId::prefix_under(root);
        }
        walk::walk(&mut txn, &[pass], paging, |records, id| info(records.get(id)?)).await
    }
}

fn info(run: &StoredPipelineRun) -> Option<PipelineRun> {
    let step = |StoredStep { step, state, until, .. }: &StoredStep| StepInfo {
        job: step.job.to_string(),
        after: step.after.iter().map(|job| job.to_string()).collect(),
        state: *state,
        skipped_after: (*state == StepState::Waiting && !step.always).then(|| (*until).into()),
    };
    Some(PipelineRun {
        root: run.steps.first()?.step.job.to_string(),
        scheduled_at: run.fire.scheduled.into(),
        cause: run.fire.cause,
        stalled_at: run.stalled_at().map(|job| job.to_string()).collect(),
        steps: run.steps.iter().map(step).collect(),
    })
}

/// What a job of the working set waits for in the runs of its pipeline, from an instant on.
pub(super) async fn holds(txn: &mut Txn<'_>, job: &RecordId, from: Moment) -> Result<Vec<Hold>> {
    let Some(root) = txn.records.job(job).and_then(|job| job.spec.root()).cloned() else {
        return Ok(Vec::new());
    };
    let runs = txn.pipeline_runs(&root, from, MOST_EXPLAINED.0).await?;
    let runs = runs.iter().filter_map(|run| run.body.get::<StoredPipelineRun>());
    let holds =
        runs.flat_map(|run| awaited(run, &job.key).into_iter().chain(failure(run, &job.key)));
    Ok(holds.take(MOST_EXPLAINED.1).collect())
}

/// The step's own failure, which its last run does not show once a later instant has succeeded.
fn failure(run: &StoredPipelineRun, job: &str) -> Option<Hold> {
    run.step(job).filter(|it| it.state == StepState::Failed)?;
    let (scheduled_at, awaited) =
        (run.fire.scheduled.into(), run.stalled_at().any(|it| **it == *job));
    Some(Hold::FailedStep { job: job.into(), scheduled_at, awaited })
}

/// The steps before this one that are active or have failed, however far up they are.
fn awaited(run: &StoredPipelineRun, job: &str) -> Vec<Hold> {
    let Some(own) = run.step(job).filter(|it| it.state == StepState::Waiting) else {
        return Vec::new();
    };
    let (mut wanted, mut holds) = (BTreeSet::from_iter(&own.step.after), Vec::new());
    for StoredStep { step, state, .. } in run.steps.iter().rev() {
        let failed = *state == StepState::Failed;
        if !wanted.contains(&step.job) {
            continue;
        } else if *state == StepState::Active || failed && !own.step.always {
            let (job, scheduled_at) = (step.job.to_string(), run.fire.scheduled.into());
            let skipped_after = (!own.step.always).then(|| own.until.into());
            holds.push(Hold::AfterStep { job, scheduled_at, failed, skipped_after });
        } else if *state == StepState::Waiting || own.step.always {
            wanted.extend(&step.after);
        }
    }
    holds.reverse();
    holds
}
