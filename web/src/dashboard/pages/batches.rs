//! The list of batches, and the page of one.

use super::graph::Graph;
use super::prelude::*;

const FAILURES: usize = 5;

#[derive(Template)]
#[template(path = "batches.html")]
struct Batches {
    cx: View,
    listing: Listing<BatchInfo>,
}

pub(crate) async fn list(cx: View) -> Result<Response> {
    let listing = cx.app.client.batches(&cx.paging()).await?;
    render(Batches { cx, listing })
}

#[derive(Template)]
#[template(path = "batch.html")]
struct BatchPage {
    cx: View,
    batch: BatchInfo,
    explanation: Explanation,
    graph: Option<Graph>,
    failures: Vec<DeadLetter>,
}

pub(crate) async fn one(cx: View) -> Result<Response> {
    let (client, name) = (&cx.app.client, cx.asked("name"));
    let (batch, explanation) = (client.batch(name).await?, client.explain(name, None).await?);
    let mut failures = Vec::new();
    if batch.dead > 0 {
        let filter = DeadFilter::default().batch(name);
        failures = client.dead_letters(&filter, &Paging::first(FAILURES)).await?.items;
    }
    render(BatchPage { graph: Graph::around(&cx, name).await?, cx, batch, explanation, failures })
}
