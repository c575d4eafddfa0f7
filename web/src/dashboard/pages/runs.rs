//! Runs, and the dead letters that some end as.

use axum::response::{IntoResponse, Redirect};
use campanile::{Error, Outcome, RunId};

use super::prelude::*;
use crate::problem::Problem;

/// The latest runs of a job, for its page and its triggers'.
pub(super) struct History {
    pub(super) latest: Vec<RunInfo>,
    pub(super) durations: Option<Chart>,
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
        latest.truncate(LISTED);
        Ok(Self { latest, durations, failure })
    }
}

#[derive(Template)]
#[template(path = "runs.html")]
struct Runs {
    cx: View,
    listing: Listing<RunInfo>,
}

pub(crate) async fn list(cx: View) -> Result<Response> {
    let failures = cx.asked("outcome") == "failures";
    let instant = |name| cx.filter(name)?.map(|wall| cx.clock.read(wall)).transpose();
    let filter = RunFilter::default()
        .job(cx.given("job"))
        .kind(cx.given("kind"))
        .group(cx.given("group"))
        .covering_from(instant("from")?)
        .covering_until(instant("until")?)
        .node(cx.given("node"))
        .outcome(if failures { None } else { cx.filter("outcome")? })
        .failed(failures);
    let listing = cx.app.client.runs(&filter, &cx.paging()).await?;
    render(Runs { cx, listing })
}

#[derive(Template)]
#[template(path = "run.html")]
struct Run {
    cx: View,
    detail: RunDetail,
    /// Its dead letter, until that is retried or discarded.
    letter: Option<DeadLetter>,
}

pub(crate) async fn one(cx: View) -> Result<Response> {
    let id: RunId = cx.asked("id").parse().map_err(Problem::not_found)?;
    let letter = match cx.app.client.dead_letter(&id).await {
        Err(Error::NotFound { .. }) => None,
        found => Some(found?),
    };
    match cx.app.client.run(&id).await {
        // A dead letter outlives the history of its runs.
        Err(Error::NotFound { .. }) if letter.is_some() => {
            Ok(Redirect::to(&cx.link("dead-letters", "search", id)).into_response())
        }
        detail => render(Run { cx, detail: detail?, letter }),
    }
}

#[derive(Template)]
#[template(path = "dead-letters.html")]
struct DeadLetters {
    cx: View,
    listing: Listing<DeadLetter>,
}

pub(crate) async fn dead_letters(cx: View) -> Result<Response> {
    let filter = DeadFilter::default().search(cx.given("search")).kind(cx.given("kind"));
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
