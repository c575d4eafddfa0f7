//! A random pipeline under one of the scheduled jobs, which the second release may change.

use std::time::Duration;

use campanile::inspect::{Paging, StepState};
use campanile::{Client, Declarations, JobDef, JobOptions, Overlap, Result};
use fastrand::Rng;

use crate::history::{History, JobTerms};
use crate::pipelines::{PipelineTerms, StepTerms};

#[derive(Debug, Default)]
pub(super) struct Pipeline {
    terms: PipelineTerms,
    /// Those of each step, by its place in the first release.
    options: Vec<JobOptions>,
}

impl Pipeline {
    pub fn under(root: &str, rng: &mut Rng) -> Self {
        let keys = Vec::from_iter((0..rng.usize(2..5)).map(|nth| format!("step{nth}")));
        let graph = |rng: &mut Rng, keys: &[String]| {
            let step = |(nth, job): (usize, &String)| {
                let before = keys[..nth].iter().cloned().chain([root.to_owned()]);
                let count = rng.usize(1..3);
                let mut after = rng.choose_multiple(before, count);
                after.sort();
                StepTerms { job: job.clone(), after, always: rng.u8(..5) == 0 }
            };
            Vec::from_iter(keys.iter().enumerate().map(step))
        };
        let first = graph(rng, &keys);
        let second = match rng.u8(..4) {
            0 => graph(rng, &keys),
            1 => graph(rng, &keys[1..]),
            _ => first.clone(),
        };
        let options = keys.iter().map(|_| {
            let overlaps = [Overlap::Wait, Overlap::Allow, Overlap::Skip, Overlap::Replace];
            let mut options = JobOptions::default().overlap(overlaps[rng.usize(..4)]);
            options.retries = rng.bool().then_some(1);
            options.wait_for = (rng.u8(..3) == 0).then(|| Duration::from_secs(rng.u64(5..40)));
            options.backoff(Duration::from_secs(1), Duration::from_secs(3))
        });
        let terms = PipelineTerms {
            root: root.into(),
            releases: vec![first, second],
            unfinished: Vec::new(),
        };
        Self { terms, options: options.collect() }
    }

    fn steps(&self) -> impl Iterator<Item = (&String, &JobOptions)> {
        self.terms.releases.iter().flatten().map(|step| &step.job).zip(&self.options)
    }

    pub fn declare(&self, release: usize, kind: &str, all: &mut Declarations) {
        for (key, options) in self.steps() {
            if let Some(step) = self.terms.releases[release].iter().find(|it| it.job == *key) {
                let job = JobDef::of_kind(key, kind, ()).options(options.clone());
                all.job(step.after.iter().fold(job.always(step.always), JobDef::after));
            }
        }
    }

    pub fn add_terms(&self, history: &mut History, kind: &str) {
        for (key, options) in self.steps() {
            let terms = JobTerms {
                overlap: options.overlap,
                kind: kind.into(),
                rerun: true,
                ..JobTerms::default()
            };
            history.jobs.insert(key.clone(), terms);
        }
        history.pipeline = self.terms.clone();
    }
}

/// Runs one of the steps again that have failed, if any has.
pub(super) async fn mend(client: &Client, rng: &mut Rng) -> Result<()> {
    let runs = client.pipeline_runs(None, &Paging::default()).await?.items;
    let steps = runs.iter().flat_map(|run| run.steps.iter().map(|step| (step, run.scheduled_at)));
    match rng.choice(Vec::from_iter(steps.filter(|(step, _)| step.state == StepState::Failed))) {
        Some((step, at)) => client.run_again(&step.job, at).await.map(drop),
        None => Ok(()),
    }
}
