//! The list of stored and enqueued jobs, and the page of one.

use super::prelude::*;
use super::runs::History;

#[derive(Template)]
#[template(path = "jobs.html")]
struct Jobs {
    cx: View,
    listing: Listing<JobInfo>,
    queues: Vec<QueueInfo>,
}

pub(crate) async fn list(cx: View) -> Result<Response> {
    let failing = cx.asked("state") == "failing";
    let filter = JobFilter::default()
        .search(cx.given("search"))
        .kind(cx.given("kind"))
        .origin(cx.filter("origin")?)
        .state(if failing { None } else { cx.filter("state")? })
        .failing(failing);
    let listing = cx.app.client.jobs(&filter, &cx.paging()).await?;
    let mut queues = cx.app.client.queues().await?;
    queues.retain(|queue| queue.lane == Lane::Backlog);
    render(Jobs { cx, listing, queues })
}

#[derive(Template)]
#[template(path = "job.html")]
struct Job {
    cx: View,
    detail: JobDetail,
    explanation: Explanation,
    history: History,
}

pub(crate) async fn one(cx: View) -> Result<Response> {
    let (client, key) = (&cx.app.client, cx.asked("key"));
    let (detail, explanation) = (client.job(key).await?, client.explain(key, None).await?);
    let history = History::of(&cx, key).await?;
    render(Job { cx, detail, explanation, history })
}
