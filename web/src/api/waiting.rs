//! Acting on all waiting jobs that match a filter.

use campanile::{WaitingFilter, WaitingJobs};

use super::prelude::*;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(preview_waiting))
        .routes(routes!(cancel_waiting))
        .routes(routes!(prioritize_waiting))
}

/// Counts the enqueued jobs that wait and match.
#[utoipa::path(
    get, path = "/api/waiting",
    params(WaitingFilter),
    responses((status = OK, body = WaitingJobs)),
)]
async fn preview_waiting(
    Caller(client): Caller,
    Query(filter): Query<WaitingFilter>,
) -> Result<Json<WaitingJobs>> {
    Ok(Json(client.preview_waiting(&filter).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Unwanted {
    /// `{}` matches all.
    matching: WaitingFilter,
}

/// Cancels the enqueued jobs that wait and match, a batch at a time.
#[utoipa::path(
    post, path = "/api/waiting/cancel",
    request_body = Unwanted,
    responses((status = OK, body = Affected)),
)]
async fn cancel_waiting(
    Caller(client): Caller,
    Body(it): Body<Unwanted>,
) -> Result<Json<Affected>> {
    Ok(Json(Affected { count: client.cancel_waiting(&it.matching, drop).await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPriority {
    /// `{}` matches all.
    matching: WaitingFilter,
    /// Higher goes first.
    priority: i16,
}

/// Gives the enqueued jobs that wait and match another priority, a batch at a time.
#[utoipa::path(
    post, path = "/api/waiting/prioritize",
    request_body = NewPriority,
    responses((status = OK, body = Affected)),
)]
async fn prioritize_waiting(
    Caller(client): Caller,
    Body(it): Body<NewPriority>,
) -> Result<Json<Affected>> {
    Ok(Json(Affected { count: client.prioritize_waiting(&it.matching, it.priority, drop).await? }))
}
