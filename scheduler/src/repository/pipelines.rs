//! Going over the unfinished runs of a pipeline.

use super::Txn;
use crate::error::Result;
use crate::model::{Key, Moment, Record, RecordId, Space};
use crate::rules::pipeline;
use crate::store::{Lock, Scan};

/// How many runs one transaction reshapes.
const RESHAPED: usize = 100;

fn runs_of(root: &str) -> Scan {
    Scan { prefix: RecordId::prefix_under(root), ..Scan::of(Space::PIPELINE) }
}

impl Txn<'_> {
    /// The earliest of a root's unfinished runs, from an instant on. They are not locked.
    pub async fn pipeline_runs(
        &mut self,
        root: &str,
        from: Moment,
        limit: usize,
    ) -> Result<Vec<Record>> {
        let after = (from.micros() > 0).then(|| RecordId::pipeline_runs_at(root, from).into());
        self.scan(&Scan { after, ..runs_of(root) }, limit).await
    }

    /// Skips a job of the working set in each run of its pipeline in which it waits or has failed.
    /// Returns in how many.
    pub async fn give_up_step(&mut self, job: &RecordId) -> Result<u64> {
        let Some(root) = self.records.job(job).and_then(|job| job.spec.root()) else {
            return Ok(0);
        };
        let runs = runs_of(root);
        let runs: Vec<_> = self.scan_all(runs).await?.into_iter().map(|run| run.id).collect();
        self.load(runs.clone(), Lock::Wait).await?;
        let given_up =
            runs.iter().filter(|run| pipeline::give_up(&mut self.records, run, &job.key));
        Ok(given_up.count() as u64)
    }

    /// Reshapes some of a root's unfinished runs, and returns the last key unless they were the last.
    pub(super) async fn reshape(
        &mut self,
        root: &RecordId,
        after: Option<Key>,
    ) -> Result<Option<Key>> {
        self.load(vec![root.clone()], Lock::Wait).await?;
        if self.records.fault(root).is_some() {
            return Ok(None);
        }
        let runs = self.scan(&Scan { after, ..runs_of(&root.key) }, RESHAPED).await?;
        self.load(runs.iter().map(|run| run.id.clone()).collect(), Lock::Wait).await?;
        runs.iter().for_each(|run| pipeline::reshape(&mut self.records, &run.id, root));
        Ok(runs.get(RESHAPED - 1).map(|last| last.id.key.clone()))
    }
}
