//! Running a step of a pipeline again.

use std::time::Duration;

use super::handle::Client;
use super::keys::lookup;
use super::operation::Operation;
use super::runs::Requested;
use crate::error::{Error, Noun, Result};
use crate::model::{Moment, RecordId, StepState, StoredPipelineRun};
use crate::rules::steps;
use crate::schedule::IntoInstant;
use crate::store::Lock;

const MOST_AT_ONE_INSTANT: usize = 100;

impl Client {
    /// Runs a step or the root of a pipeline again for an instant at which it has failed, under the
    /// same idempotency key. When it succeeds, the steps that wait for it go on. A whole second
    /// stands for any instant within it.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// for run in client.pipeline_runs(None, &Paging::default()).await?.items {
    ///     for step in run.steps.iter().filter(|step| step.state == campanile::inspect::StepState::Failed) {
    ///         client.run_again(&step.job, run.scheduled_at).await?;
    ///     }
    /// }
    /// # Ok(()) });
    /// ```
    pub async fn run_again(&self, job: &str, instant: impl IntoInstant) -> Result<Requested> {
        let invalid = |why: String| Error::invalid(Noun::Job, job, why);
        let instant = instant.into_instant().map_err(|why| invalid(why.to_string()))?;
        let id = &RecordId::job(lookup(Noun::Job, job)?);
        let operation = Operation::new("run", Noun::Job, job).note(Some(format!("for {instant}")));
        let refused = move || {
            Error::Refused(format!(
                "job {job:?} has not failed in an unfinished run of its pipeline for {instant}; \
                 to repeat a whole run, backfill its root"
            ))
        };
        self.apply(operation, |mut txn, _| async move {
            txn.load(vec![id.clone()], Lock::Wait).await?;
            let stored = txn.records.live_job(id);
            let root = stored.ok_or_else(|| txn.records.missing(Noun::Job, job, id))?.spec.root();
            let root = root.cloned().ok_or_else(|| invalid("it is in no pipeline".into()))?;

            let from = Moment::from(instant);
            let span = if instant.subsec_nanosecond() == 0 {
                Duration::from_secs(1)
            } else {
                Moment::TICK
            };
            let candidates = txn.pipeline_runs(&root, from, MOST_AT_ONE_INSTANT).await?;
            let has_failed = |run: &StoredPipelineRun| {
                run.fire.scheduled < from + span
                    && run.step(job).is_some_and(|step| step.state == StepState::Failed)
            };
            let found = candidates.into_iter().find(|it| it.body.get().is_some_and(has_failed));
            let run = &found.ok_or_else(refused)?.id;
            txn.gather(Lock::Wait, |records, needed| {
                needed.push(run.clone());
                records.get(run).inspect(|run| steps::rerun_needs(run, id, needed));
            })
            .await?;
            let fire = steps::rerun(&mut txn.records, run, id)?.ok_or_else(refused)?;
            let idempotency_key = fire.idempotency_key(self.namespace(), job);
            let scheduled_at = fire.scheduled.into();
            Ok((txn, Requested { job: id.key.clone(), scheduled_at, idempotency_key }))
        })
        .await
    }
}
