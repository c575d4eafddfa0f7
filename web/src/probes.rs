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
use tokio::time::timeout;

use crate::problem::{Problem, Result};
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
    let none = || Problem::not_found("this process records no metrics; each node serves its own");
    let render = app.metrics.as_ref().ok_or_else(none)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], render()))
}
