//! What is known of a pipeline of scheduled jobs.

use campanile::inspect::{Paging, StepState};
use campanile::{Client, Result, Timestamp};

/// The pipeline of one history.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PipelineTerms {
    /// The key of its root.
    pub root: String,
    /// The steps of each release, each after all that it follows. Empty if there is no pipeline.
    pub releases: Vec<Vec<StepTerms>>,
    /// Its runs that were unfinished at the end of the calm.
    pub unfinished: Vec<UnfinishedRun>,
}

/// One step.
#[derive(Clone, Debug, PartialEq)]
pub struct StepTerms {
    /// Its key.
    pub job: String,
    /// What it follows.
    pub after: Vec<String>,
    /// Whether any end of those will do.
    pub always: bool,
}

/// A run as the store had it.
#[derive(Clone, Debug, PartialEq)]
pub struct UnfinishedRun {
    /// Its instant.
    pub scheduled: Timestamp,
    /// How the root and each step stood.
    pub states: Vec<(String, StepState)>,
}

/// Reads the unfinished runs of pipelines.
pub async fn read_unfinished(client: &Client) -> Result<Vec<UnfinishedRun>> {
    let runs = client.pipeline_runs(None, &Paging::first(Paging::MOST)).await?;
    assert!(runs.next.is_none(), "one page holds them all");
    let runs = runs.items.into_iter().map(|run| UnfinishedRun {
        scheduled: run.scheduled_at,
        states: run.steps.into_iter().map(|step| (step.job, step.state)).collect(),
    });
    Ok(runs.collect())
}
