//! The JSON API. Each route is one call to the client.

mod cluster;
mod document;
mod enqueue;
mod extract;
mod jobs;
mod page;
mod pauses;
mod runs;
mod settings;
mod triggers;

use axum::Router;
use axum::body::Bytes;
use axum::http::{Method, StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::routing::{any, get};
use utoipa_axum::router::OpenApiRouter;

use crate::problem::Problem;
use crate::{App, guard};

/// What every file of routes uses.
mod prelude {
    pub(super) use axum::Json;
    pub(super) use axum::http::StatusCode;
    pub(super) use campanile::inspect::*;
    pub(super) use jiff::Timestamp;
    pub(super) use serde::Deserialize;
    pub(super) use utoipa::{IntoParams, ToSchema};
    pub(super) use utoipa_axum::routes;

    pub(super) use super::extract::{Body, Caller, Path, Query, Search};
    pub(super) use super::page::Page;
    pub(super) use super::{Affected, Routes};
    pub(super) use crate::address::Address;
    pub(super) use crate::problem::{Problem, Result};
}

#[derive(serde::Serialize, utoipa::ToSchema)]
struct Affected {
    /// How many there were.
    count: u64,
}

type Routes = OpenApiRouter<App>;

pub(crate) fn router(app: &App) -> Router<App> {
    let (router, described) = Routes::with_openapi(document::outline())
        .merge(cluster::routes())
        .merge(triggers::routes())
        .merge(jobs::routes())
        .merge(enqueue::routes())
        .merge(runs::routes())
        .merge(pauses::routes())
        .merge(settings::routes())
        .split_for_parts();
    let document = Bytes::from(document::complete(described));
    let unknown = any(async || Problem::not_found("no such route; /api/openapi.json lists them"));
    router
        .route("/api/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], document)))
        .method_not_allowed_fallback(async |method: Method| {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes no {method}"))
        })
        .route("/api", unknown.clone())
        .route("/api/", unknown.clone())
        .route("/api/{*rest}", unknown)
        .route_layer(from_fn_with_state(app.clone(), guard::callers))
}
