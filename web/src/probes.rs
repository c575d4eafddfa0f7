//! What machines ask: liveness, readiness and metrics.
//!
//! The first two need no token, so they say nothing but yes or no.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::get;
use campanile::inspect::Status;
use tokio::time::timeout;

use crate::problem::Result;
use crate::{App, guard};

const STORE_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) fn router(app: &App) -> Router<App> {
    Router::new()
        .route("/metrics", get(metrics))
        .route_layer(from_fn_with_state(app.clone(), guard::scrapers))
        .route("/healthz", get(live))
        .route("/readyz", get(ready))
}

async fn live(State(app): State<App>) -> impl IntoResponse {
    verdict(app.node.as_ref().is_none_or(|node| node.health().live), "not live\n")
}

async fn ready(State(app): State<App>) -> impl IntoResponse {
    let ask = async { matches!(timeout(STORE_PATIENCE, app.client.now()).await, Ok(Ok(_))) };
    let ready = match &app.node {
        Some(node) => node.health().ready,
        None => app.store_answers.get(ask).await,
    };
    verdict(ready, "not ready\n")
}

fn verdict(yes: bool, otherwise: &'static str) -> (StatusCode, &'static str) {
    if yes { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, otherwise) }
}

async fn metrics(State(app): State<App>) -> Result<impl IntoResponse> {
    let text = match &app.metrics {
        Some(render) => render(),
        None => gauges(&*app.status().await?),
    };
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

/// What can be told without a recorder, and is still told when every node is gone.
fn gauges(status: &Status) -> String {
    let alive = status.nodes.iter().filter(|node| node.state.is_alive()).count();
    let gauge = |(name, help, value): (&str, &str, u64)| {
        let (name, namespace) = (format!("campanile_status_{name}"), &status.namespace);
        format!(
            "# HELP {name} {help}\n# TYPE {name} gauge\n{name}{{namespace={namespace:?}}} {value}\n"
        )
    };
    [
        ("ok", "1 if nothing needs attention", status.ok.into()),
        ("live_nodes", "Nodes that are alive", alive as u64),
        ("running", "Runs in progress", status.running.total.count),
        ("backlog", "Enqueued jobs and retries that are due", status.backlog.count),
        (
            "overdue_triggers",
            "Triggers that no node took in time",
            status.overdue_triggers.total.count,
        ),
        ("failing_jobs", "Stored jobs whose last run failed", status.failing.total.count),
        ("dead_letters", "Dead letters", status.dead_letters),
    ]
    .map(gauge)
    .concat()
}
