//! The JSON API. Each route is one call to the client.

mod batches;
mod cluster;
mod cron;
mod document;
mod enqueue;
mod extract;
mod jobs;
mod limits;
mod page;
mod pauses;
mod pipelines;
mod prelude;
mod runs;
mod settings;
mod triggers;
mod waiting;

use axum::Router;
use axum::body::Bytes;
use axum::http::{Method, StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::routing::{any, get};

use self::prelude::Routes;
use crate::problem::Problem;
use crate::{App, guard};

pub(crate) fn router(app: &App) -> Router<App> {
    let (router, described) = Routes::with_openapi(document::outline())
        .merge(cluster::routes())
        .merge(triggers::routes())
        .merge(cron::routes())
        .merge(jobs::routes())
        .merge(enqueue::routes())
        .merge(batches::routes())
        .merge(pipelines::routes())
        .merge(waiting::routes())
        .merge(runs::routes())
        .merge(pauses::routes())
        .merge(limits::routes())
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
