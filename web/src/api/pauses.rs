//! Pausing and resuming, at each scope.

use std::time::Duration;

use axum::response::{IntoResponse, Response};
use campanile::schedule::duration_text;
use campanile::{Client, Pause, PauseChange, Paused, Scope};
use serde::Serialize;

use super::prelude::*;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_pauses))
        .routes(routes!(get_coverage))
        .routes(routes!(pause_all))
        .routes(routes!(resume_all))
        .routes(routes!(pause_group))
        .routes(routes!(resume_group))
        .routes(routes!(pause_batch))
        .routes(routes!(resume_batch))
        .routes(routes!(pause_kind))
        .routes(routes!(resume_kind))
        .routes(routes!(pause_job))
        .routes(routes!(resume_job))
        .routes(routes!(pause_trigger))
        .routes(routes!(resume_trigger))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Terms {
    /// Why, for whoever finds it. At most 1,000 bytes.
    reason: Option<String>,
    /// Ends it at this instant.
    #[schema(value_type = Option<String>, format = DateTime)]
    until: Option<Timestamp>,
    /// Ends it after this long, such as `2h`.
    #[serde(default, with = "duration_text::option")]
    #[schema(value_type = Option<String>, example = "2h")]
    lasting: Option<Duration>,
    /// Takes the place of a pause that it has already. Without this, that one is never shortened.
    #[serde(default)]
    replace: bool,
}

#[derive(Serialize, ToSchema)]
struct Resumed {
    /// Whether it had a pause of its own.
    resumed: bool,
    /// The other pauses that go on holding all or some of it. Absent if there is none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    still_paused: Vec<PauseInfo>,
}

async fn pause(client: &Client, scope: Scope, terms: Terms) -> Result<Response> {
    let pause = match (terms.until, terms.lasting) {
        (Some(_), Some(_)) => return Err(Problem::invalid("give until or lasting, not both")),
        (Some(instant), None) => Pause::new().until(instant),
        (None, Some(duration)) => Pause::new().lasting(duration),
        (None, None) => Pause::new(),
    };
    let pause = terms.reason.into_iter().fold(pause, Pause::reason);
    let paused =
        client.ensure_paused(scope, if terms.replace { pause.replace() } else { pause }).await?;
    Ok(match paused.change {
        PauseChange::Kept | PauseChange::Extended => Json(paused).into_response(),
        _ => StatusCode::NO_CONTENT.into_response(),
    })
}

async fn resume(client: &Client, scope: Scope) -> Result<Json<Resumed>> {
    let coverage = client.coverage(scope.clone()).await?;
    let still_paused = coverage.other_pauses(&scope).cloned().collect();
    Ok(Json(Resumed { resumed: client.resume(scope).await?, still_paused }))
}

/// A page of the pauses that hold.
#[utoipa::path(
    get, path = "/api/pauses",
    params(Paging),
    responses((status = OK, body = Vec<PauseInfo>)),
)]
async fn list_pauses(
    Caller(client): Caller,
    Query(paging): Query<Paging>,
    address: Address,
) -> Result<Page<PauseInfo>> {
    Ok(Page(client.pauses(&paging).await?, address))
}

/// A scope. Without any of these it is everything.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Covered {
    /// A trigger's key.
    trigger: Option<String>,
    /// A job's key.
    job: Option<String>,
    /// A batch's name.
    batch: Option<String>,
    /// A kind.
    kind: Option<String>,
    /// A group's name.
    group: Option<String>,
}

/// What a pause of a scope covers, and the pauses that hold it now.
#[utoipa::path(get, path = "/api/coverage", params(Covered), responses((status = OK, body = Coverage)))]
async fn get_coverage(
    Caller(client): Caller,
    Query(named): Query<Covered>,
) -> Result<Json<Coverage>> {
    let scopes = [
        named.trigger.as_deref().map(Scope::trigger),
        named.job.as_deref().map(Scope::job),
        named.batch.as_deref().map(Scope::batch),
        named.kind.as_deref().map(Scope::kind),
        named.group.as_deref().map(Scope::group),
    ];
    let mut scopes = scopes.into_iter().flatten();
    let (scope, None) = (scopes.next().unwrap_or(Scope::All), scopes.next()) else {
        return Err(Problem::invalid("give at most one of trigger, job, batch, kind and group"));
    };
    Ok(Json(client.coverage(scope).await?))
}

/// Pauses everything. Runs in progress go on.
#[utoipa::path(
    post, path = "/api/pause",
    request_body = Option<Terms>,
    responses((status = NO_CONTENT), (status = OK, body = Paused, description = "An earlier pause holds.")),
)]
async fn pause_all(Caller(client): Caller, Body(terms): Body<Terms>) -> Result<Response> {
    pause(&client, Scope::All, terms).await
}

/// Ends the pause of everything.
#[utoipa::path(post, path = "/api/resume", responses((status = OK, body = Resumed)))]
async fn resume_all(Caller(client): Caller) -> Result<Json<Resumed>> {
    resume(&client, Scope::All).await
}

/// Pauses a group. Runs in progress go on.
#[utoipa::path(
    post, path = "/api/groups/{name}/pause",
    params(("name" = String, Path)),
    request_body = Option<Terms>,
    responses((status = NO_CONTENT), (status = OK, body = Paused, description = "An earlier pause holds.")),
)]
async fn pause_group(
    Caller(client): Caller,
    Path(name): Path,
    Body(terms): Body<Terms>,
) -> Result<Response> {
    pause(&client, Scope::group(&name), terms).await
}

/// Ends the pause of a group.
#[utoipa::path(
    post, path = "/api/groups/{name}/resume",
    params(("name" = String, Path)),
    responses((status = OK, body = Resumed)),
)]
async fn resume_group(Caller(client): Caller, Path(name): Path) -> Result<Json<Resumed>> {
    resume(&client, Scope::group(&name)).await
}

/// Pauses the members of a batch. Runs in progress go on.
#[utoipa::path(
    post, path = "/api/batches/{name}/pause",
    params(("name" = String, Path)),
    request_body = Option<Terms>,
    responses((status = NO_CONTENT), (status = OK, body = Paused, description = "An earlier pause holds.")),
)]
async fn pause_batch(
    Caller(client): Caller,
    Path(name): Path,
    Body(terms): Body<Terms>,
) -> Result<Response> {
    pause(&client, Scope::batch(&name), terms).await
}

/// Ends the pause of a batch.
#[utoipa::path(
    post, path = "/api/batches/{name}/resume",
    params(("name" = String, Path)),
    responses((status = OK, body = Resumed)),
)]
async fn resume_batch(Caller(client): Caller, Path(name): Path) -> Result<Json<Resumed>> {
    resume(&client, Scope::batch(&name)).await
}

/// Pauses a kind. Runs in progress go on.
#[utoipa::path(
    post, path = "/api/kinds/{name}/pause",
    params(("name" = String, Path)),
    request_body = Option<Terms>,
    responses((status = NO_CONTENT), (status = OK, body = Paused, description = "An earlier pause holds.")),
)]
async fn pause_kind(
    Caller(client): Caller,
    Path(name): Path,
    Body(terms): Body<Terms>,
) -> Result<Response> {
    pause(&client, Scope::kind(&name), terms).await
}

/// Ends the pause of a kind.
#[utoipa::path(
    post, path = "/api/kinds/{name}/resume",
    params(("name" = String, Path)),
    responses((status = OK, body = Resumed)),
)]
async fn resume_kind(Caller(client): Caller, Path(name): Path) -> Result<Json<Resumed>> {
    resume(&client, Scope::kind(&name)).await
}

/// Pauses a job. Runs in progress go on.
#[utoipa::path(
    post, path = "/api/jobs/{key}/pause",
    params(("key" = String, Path)),
    request_body = Option<Terms>,
    responses((status = NO_CONTENT), (status = OK, body = Paused, description = "An earlier pause holds.")),
)]
async fn pause_job(
    Caller(client): Caller,
    Path(key): Path,
    Body(terms): Body<Terms>,
) -> Result<Response> {
    pause(&client, Scope::job(&key), terms).await
}

/// Ends the pause of a job.
#[utoipa::path(
    post, path = "/api/jobs/{key}/resume",
    params(("key" = String, Path)),
    responses((status = OK, body = Resumed)),
)]
async fn resume_job(Caller(client): Caller, Path(key): Path) -> Result<Json<Resumed>> {
    resume(&client, Scope::job(&key)).await
}

/// Pauses a trigger. Runs in progress go on.
#[utoipa::path(
    post, path = "/api/triggers/{key}/pause",
    params(("key" = String, Path)),
    request_body = Option<Terms>,
    responses((status = NO_CONTENT), (status = OK, body = Paused, description = "An earlier pause holds.")),
)]
async fn pause_trigger(
    Caller(client): Caller,
    Path(key): Path,
    Body(terms): Body<Terms>,
) -> Result<Response> {
    pause(&client, Scope::trigger(&key), terms).await
}

/// Ends the pause of a trigger.
#[utoipa::path(
    post, path = "/api/triggers/{key}/resume",
    params(("key" = String, Path)),
    responses((status = OK, body = Resumed)),
)]
async fn resume_trigger(Caller(client): Caller, Path(key): Path) -> Result<Json<Resumed>> {
    resume(&client, Scope::trigger(&key)).await
}
