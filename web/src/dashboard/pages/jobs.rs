//! The list of stored and enqueued jobs, and the page of one.

use campanile::Scope;

use super::graph::Graph;
use super::overview::wide_pause;
use super::pipelines::{failed_runs, progress_of, run_again};
use super::prelude::*;
use super::runs::History;

#[derive(Template)]
#[template(path = "jobs.html")]
struct Jobs {
    cx: View,
    listing: Listing<JobInfo>,
    queues: Vec<QueueInfo>,
    /// The pause of the kind that is filtered for.
    kind_pause: Option<PauseInfo>,
}

pub(crate) async fn list(cx: View) -> Result<Response> {
    let failing = cx.asked("state") == "failing";
    let filter = JobFilter::default()
        .search(cx.given("search"))
        .kind(cx.named("kind"))
        .batch(cx.given("batch"))
        .origin(cx.filter("origin")?)
        .state(if failing { None } else { cx.filter("state")? })
        .failing(failing);
    let listing = cx.app.client.jobs(&filter, &cx.paging()).await?;
    let mut queues = cx.app.client.queues().await?;
    queues.retain(|queue| queue.lane == Lane::Backlog);
    let kind_pause = wide_pause(&cx, cx.named("kind").map(Scope::kind)).await?;
    render(Jobs { cx, listing, queues, kind_pause })
}

#[derive(Template)]
#[template(path = "job.html")]
struct Job {
    cx: View,
    detail: JobDetail,
    explanation: Explanation,
    history: History,
    graph: Option<Graph>,
    /// The earliest unfinished runs of the pipeline that it is in.
    pipeline: Vec<PipelineRun>,
}

pub(crate) async fn one(cx: View) -> Result<Response> {
    let (client, key) = (&cx.app.client, cx.asked("key"));
    let (detail, explanation) = (client.job(key).await?, client.explain(key, None).await?);
    let history = History::of(&cx, key).await?;
    let graph = match detail.job.origin {
        JobOrigin::Enqueued => Graph::around(&cx, key).await?,
        _ => None,
    };
    let pipeline = match client.pipeline_runs(Some(key), &Paging::first(3)).await {
        Ok(runs) => runs.items,
        Err(error @ campanile::Error::Store(_)) => return Err(error.into()),
        // It is in none, or cannot be read, which the page says.
        Err(_) => Vec::new(),
    };
    render(Job { cx, detail, explanation, history, graph, pipeline })
}

const RANGES: [(&str, &str); 4] = [("1", "1h"), ("24", "24h"), ("168", "7d"), ("720", "30d")];

/// It has a page of its own, which is not live, because it reads all of the job's history.
#[derive(Template)]
#[template(path = "trend.html")]
struct Trend {
    cx: View,
    hours: u32,
    charts: [Chart; 2],
}

pub(crate) async fn trend(cx: View) -> Result<Response> {
    let hours = cx.filter("hours")?.unwrap_or(24);
    let filter = SeriesFilter::default().job(cx.asked("job")).hours(hours);
    let charts = Chart::of_trend(&cx.app.client.series(&filter).await?, &cx.clock);
    render(Trend { cx, hours, charts })
}
