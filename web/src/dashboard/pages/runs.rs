//! Runs, and the dead letters that some end as.

use axum::response::{IntoResponse, Redirect};
use campanile::{Error, Outcome, RunId};

use super::near::near_jobs;
use super::output::Log;
use super::prelude::*;
use crate::dashboard::chart::failure_rate;
use crate::problem::Problem;

/// The latest runs of a job, for its page and its triggers'.
pub(super) struct History {
    pub(super) latest: Vec<RunInfo>,
    pub(super) durations: Option<Chart>,
    /// How many of the latest runs failed, in words.
    pub(super) rate: Option<String>,
    /// The last run that failed, if none has succeeded since.
    pub(super) failure: Option<RunInfo>,
}

impl History {
    pub(super) async fn of(cx: &View, job: &str) -> Result<Self> {
        const CHARTED: usize = 60;
        const LISTED: usize = 12;
        let filter = RunFilter::default().job(job);
        let mut latest = cx.app.client.runs(&filter, &Paging::first(CHARTED)).await?.items;
        let mut since_success = latest.iter().take_while(|run| run.outcome != Outcome::Succeeded);
        let failure = since_success.find(|run| run.outcome.is_failure()).cloned();
        let durations = Chart::of_durations(&latest, &cx.clock);
        let ended = || latest.iter().filter(|run| run.started_at.and(run.ended_at).is_some());
        let failures = ended().filter(|run| run.outcome.is_failure()).count();
        let rate = ended().next().map(|_| failure_rate(failures as u64, ended().count() as u64));
        latest.truncate(LISTED);
        Ok(Self { latest, durations, rate, failure })
    }
}

#[derive(Template)]
#[template(path = "runs.html")]
struct Runs {
    cx: View,
    listing: Listing<RunInfo>,
    /// The jobs that may have been meant, if the one that is filtered for has no such runs.
    near: Vec<String>,
}

pub(crate) async fn list(cx: View) -> Result<Response> {
    let failures = cx.asked("outcome") == "failures";
    let filter = RunFilter::default()
        .job(cx.given("job"))
        .kind(cx.named("kind"))
        .group(cx.named("group"))
        .covering_from(cx.instant("from")?)
        .covering_until(cx.instant("until")?)
        .node(cx.named("node"))
        .outcome(if failures { None } else { cx.filter("outcome")? })
        .failed(failures);
    let listing = cx.app.client.runs(&filter, &cx.paging()).await?;
    let near = if listing.items.is_empty() { near_jobs(&cx).await? } else { Vec::new() };
    render(Runs { cx, listing, near })
}

#[derive(Template)]
#[template(path = "run.html")]
struct Run {
    cx: View,
    detail: RunDetail,
    log: Log,
    /// Its dead letter, until that is retried or discarded.
    letter: Option<DeadLetter>,
}

pub(crate) async fn one(cx: View) -> Result<Response> {
    let id: RunId = cx.asked("id").parse().map_err(Problem::not_found)?;
    show(cx, id).await
}

#[derive(Template)]
#[template(path = "start.html")]
struct AwaitedRun {
    cx: View,
    explanation: Explanation,
}

/// A manual start: why it waits, and then its latest attempt.
pub(crate) async fn requested(cx: View) -> Result<Response> {
    let (client, job) = (&cx.app.client, cx.asked("job"));
    let at = cx.instant("at")?.ok_or_else(|| Problem::invalid("no instant is named"))?;
    // In this order, a start that begins in between is not missed.
    let nothing_waits = client.job(job).await?.waiting.is_empty();
    match client.requested_run(job, at).await? {
        Some(run) => show(cx, run.id).await,
        None if nothing_waits => Err(Problem::not_found("there is no such start on record")),
        None => render(AwaitedRun { explanation: client.explain(job, None).await?, cx }),
    }
}

async fn show(cx: View, id: RunId) -> Result<Response> {
    let letter = match cx.app.client.dead_letter(&id).await {
        Err(Error::NotFound { .. }) => None,
        found => Some(found?),
    };
    match cx.app.client.run(&id).await {
        // A dead letter outlives the history of its runs.
        Err(Error::NotFound { .. }) if letter.is_some() => {
            Ok(Redirect::to(&cx.link("dead-letters", "search", id)).into_response())
        }
        Err(error) => Err(error.into()),
        Ok(detail) => render(Run { log: Log::of(&cx, &detail).await?, cx, detail, letter }),
    }
}

#[derive(Template)]
#[template(path = "dead-letters.html")]
struct DeadLetters {
    cx: View,
    listing: Listing<DeadLetter>,
}

pub(crate) async fn dead_letters(cx: View) -> Result<Response> {
    let filter = DeadFilter::default()
        .search(cx.given("search"))
        .kind(cx.named("kind"))
        .batch(cx.given("batch"));
    let listing = cx.app.client.dead_letters(&filter, &cx.paging()).await?;
    render(DeadLetters { cx, listing })
}

impl DeadLetters {
    /// The form for all that match, on this page or another.
    fn all(&self, verb: &str) -> String {
        let now = self.cx.clock.now.to_string();
        let query = self.cx.address.query.clone().with("cursor", "").with("until", &now).query();
        self.cx.section(&format!("do/{verb}{query}"))
    }
}
