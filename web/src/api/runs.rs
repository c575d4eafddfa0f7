//! Runs and dead letters.

use std::collections::BTreeSet;

use campanile::RunId;
use serde::de::Error as _;

use super::extract::{names, refuse_unknown};
use super::prelude::*;
use crate::limits;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_runs))
        .routes(routes!(get_run))
        .routes(routes!(get_run_output))
        .routes(routes!(cancel_run))
        .routes(routes!(list_dead_letters))
        .routes(routes!(get_dead_letter))
        .routes(routes!(retry_dead_letter))
        .routes(routes!(discard_dead_letter))
        .routes(routes!(retry_dead_letters))
        .routes(routes!(discard_dead_letters))
}

/// A page of runs: those in progress, and then history, each newest first.
#[utoipa::path(
    get, path = "/api/runs",
    params(RunFilter, Paging),
    responses((status = OK, body = Vec<RunInfo>)),
)]
async fn list_runs(Caller(client): Caller, search: Search<RunFilter>) -> Result<Page<RunInfo>> {
    Ok(Page(client.runs(&search.filter, &search.paging).await?, search.address))
}

/// One run, with its arguments, output and other attempts.
#[utoipa::path(
    get, path = "/api/runs/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = RunDetail)),
)]
async fn get_run(Caller(client): Caller, Path(id): Path<RunId>) -> Result<Json<RunDetail>> {
    Ok(Json(client.run(&id).await?))
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
struct Offset {
    /// The `offset` of the previous answer.
    offset: u64,
}

/// What a run has written since it was last asked.
#[utoipa::path(
    get, path = "/api/runs/{id}/output",
    params(("id" = String, Path), Offset),
    responses((status = OK, body = RunOutput)),
)]
async fn get_run_output(
    Caller(client): Caller,
    Path(id): Path<RunId>,
    Query(from): Query<Offset>,
) -> Result<Json<RunOutput>> {
    Ok(Json(client.run_output(&id, from.offset).await?))
}

/// Tells a run to end. It is not retried.
#[utoipa::path(
    post, path = "/api/runs/{id}/cancel",
    params(("id" = String, Path)),
    responses((status = NO_CONTENT)),
)]
async fn cancel_run(Caller(client): Caller, Path(id): Path<RunId>) -> Result<StatusCode> {
    client.cancel_run(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// A page of dead letters.
#[utoipa::path(
    get, path = "/api/dead-letters",
    params(DeadFilter, Paging),
    responses((status = OK, body = Vec<DeadLetter>)),
)]
async fn list_dead_letters(
    Caller(client): Caller,
    search: Search<DeadFilter>,
) -> Result<Page<DeadLetter>> {
    Ok(Page(client.dead_letters(&search.filter, &search.paging).await?, search.address))
}

/// One dead letter, by the id of its last run.
#[utoipa::path(
    get, path = "/api/dead-letters/{id}",
    params(("id" = String, Path)),
    responses((status = OK, body = DeadLetter)),
)]
async fn get_dead_letter(
    Caller(client): Caller,
    Path(id): Path<RunId>,
) -> Result<Json<DeadLetter>> {
    Ok(Json(client.dead_letter(&id).await?))
}

/// Gives a dead letter a fresh set of attempts.
#[utoipa::path(
    post, path = "/api/dead-letters/{id}/retry",
    params(("id" = String, Path)),
    responses((status = NO_CONTENT)),
)]
async fn retry_dead_letter(Caller(client): Caller, Path(id): Path<RunId>) -> Result<StatusCode> {
    client.retry_dead(&[id]).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Deletes a dead letter.
#[utoipa::path(
    delete, path = "/api/dead-letters/{id}",
    params(("id" = String, Path)),
    responses((status = NO_CONTENT)),
)]
async fn discard_dead_letter(Caller(client): Caller, Path(id): Path<RunId>) -> Result<StatusCode> {
    client.discard_dead(&[id]).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Which dead letters.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Letters {
    /// These, at most 1,000: all of them, or none.
    Ids(BTreeSet<RunId>),
    /// Those that match, a batch at a time. `{}` matches all.
    Matching(#[serde(deserialize_with = "strictly")] DeadFilter),
}

/// A misspelt field would otherwise select every dead letter.
fn strictly<'de, D: serde::Deserializer<'de>>(from: D) -> Result<DeadFilter, D::Error> {
    let fields = serde_json::Map::deserialize(from)?;
    refuse_unknown(fields.keys(), &names::<DeadFilter>()).map_err(D::Error::custom)?;
    serde_json::from_value(fields.into()).map_err(D::Error::custom)
}

fn batch(ids: BTreeSet<RunId>) -> Result<Vec<RunId>> {
    if ids.len() > limits::LETTERS {
        return Err(Problem::invalid(format!("one request takes at most {} ids", limits::LETTERS)));
    }
    Ok(ids.into_iter().collect())
}

/// Retries many dead letters.
#[utoipa::path(
    post, path = "/api/dead-letters/retry",
    request_body = Letters,
    responses((status = OK, body = Affected)),
)]
async fn retry_dead_letters(
    Caller(client): Caller,
    Body(letters): Body<Letters>,
) -> Result<Json<Affected>> {
    let count = match letters {
        Letters::Matching(filter) => client.retry_dead_matching(&filter).await?,
        Letters::Ids(ids) => {
            let ids = batch(ids)?;
            client.retry_dead(&ids).await?;
            ids.len() as u64
        }
    };
    Ok(Json(Affected { count }))
}

/// Deletes many dead letters.
#[utoipa::path(
    post, path = "/api/dead-letters/discard",
    request_body = Letters,
    responses((status = OK, body = Affected)),
)]
async fn discard_dead_letters(
    Caller(client): Caller,
    Body(letters): Body<Letters>,
) -> Result<Json<Affected>> {
    let count = match letters {
        Letters::Matching(filter) => client.discard_dead_matching(&filter).await?,
        Letters::Ids(ids) => {
            let ids = batch(ids)?;
            client.discard_dead(&ids).await?;
            ids.len() as u64
        }
    };
    Ok(Json(Affected { count }))
}
