//! The unfinished runs of scheduled pipelines.

use super::graph::Graph;
use super::prelude::*;
use crate::address::encode;

const LISTED: usize = 10;

#[derive(Template)]
#[template(path = "pipelines.html")]
struct Pipelines {
    cx: View,
    listing: Listing<PipelineRun>,
}

pub(crate) async fn list(cx: View) -> Result<Response> {
    let listing = cx.app.client.pipeline_runs(None, &cx.paging().limit(LISTED)).await?;
    render(Pipelines { cx, listing })
}

pub(super) fn progress_of(run: &PipelineRun) -> String {
    let done = run.steps.iter().filter(|step| step.state == StepState::Succeeded).count();
    format!("{done} of {} succeeded", counted(run.steps.len(), "step"))
}

pub(super) fn run_again(cx: &View, run: &PipelineRun, step: &StepInfo) -> String {
    format!(
        "{}&at={}",
        cx.form("run-again", "job", &step.job),
        encode(&run.scheduled_at.to_string())
    )
}

/// The list of a step's failed attempts for this run's instant.
pub(super) fn failed_runs(cx: &View, run: &PipelineRun, step: &StepInfo) -> String {
    let at = run.scheduled_at.to_string();
    format!("{}&outcome=failures&from={at}&until={at}", cx.link("runs", "job", &step.job))
}
