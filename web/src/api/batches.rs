//! Named sets of jobs.

use campanile::{Batch, EnqueuedBatch};
use serde::Serialize;

use super::enqueue::{Once, OneOrMany};
use super::prelude::*;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_batches))
        .routes(routes!(get_batch))
        .routes(routes!(get_workflow))
        .routes(routes!(add_batch))
        .routes(routes!(close_batch))
        .routes(routes!(cancel_batch))
        .routes(routes!(retry_batch))
}

/// A page of batches, by name.
#[utoipa::path(
    get, path = "/api/batches",
    params(Paging),
    responses((status = OK, body = Vec<BatchInfo>)),
)]
async fn list_batches(
    Caller(client): Caller,
    Query(paging): Query<Paging>,
    address: Address,
) -> Result<Page<BatchInfo>> {
    Ok(Page(client.batches(&paging).await?, address))
}

/// One batch, with its progress.
#[utoipa::path(
    get, path = "/api/batches/{name}",
    params(("name" = String, Path)),
    responses((status = OK, body = BatchInfo)),
)]
async fn get_batch(Caller(client): Caller, Path(name): Path) -> Result<Json<BatchInfo>> {
    Ok(Json(client.batch(&name).await?))
}

/// The pipeline around a batch or an enqueued job, as a graph.
#[utoipa::path(
    get, path = "/api/workflows/{key}",
    params(("key" = String, Path)),
    responses((status = OK, body = Workflow)),
)]
async fn get_workflow(Caller(client): Caller, Path(key): Path) -> Result<Json<Workflow>> {
    Ok(Json(client.workflow(&key).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewBatch {
    /// It is taken until a week after the batch has succeeded or been cancelled.
    name: String,
    /// Its members.
    #[serde(default)]
    jobs: Vec<Once>,
    /// Keeps it from ending until it is closed, so that more jobs can be enqueued into it.
    #[serde(default)]
    open: bool,
    /// A job that follows its success.
    on_success: Option<Once>,
    /// A job that follows its end, however it went.
    on_end: Option<Once>,
    /// The batch that it is a member of.
    part_of: Option<String>,
    /// The keys of enqueued jobs that must succeed before its members start.
    after: Option<OneOrMany>,
    /// The batches that must succeed first.
    after_batch: Option<OneOrMany>,
    /// The batches that must end first, however they go.
    after_batch_end: Option<OneOrMany>,
}

impl NewBatch {
    fn into_batch(self) -> Result<Batch> {
        let mut jobs = self.jobs.iter().filter_map(|job| job.batch.as_ref());
        if let Some(other) = jobs.find(|&batch| *batch != self.name) {
            return Err(Problem::invalid(format!("a member names another batch, {other:?}")));
        }
        let jobs = self.jobs.into_iter().map(Once::into_enqueue).collect::<Result<Vec<_>>>()?;
        let mut batch = Batch::new(&self.name).jobs(jobs);
        if let Some(job) = self.on_success {
            batch = batch.on_success(job.into_enqueue()?);
        }
        if let Some(job) = self.on_end {
            batch = batch.on_end(job.into_enqueue()?);
        }
        let batch = self.part_of.iter().fold(batch, Batch::part_of);
        let batch = OneOrMany::each(&self.after).fold(batch, Batch::after);
        let batch = OneOrMany::each(&self.after_batch).fold(batch, Batch::after_batch);
        let batch = OneOrMany::each(&self.after_batch_end).fold(batch, Batch::after_batch_end);
        Ok(if self.open { batch.open() } else { batch })
    }
}

/// Stores a batch, its members and the jobs that follow it: all of them, or none.
#[utoipa::path(
    post, path = "/api/batches",
    request_body = NewBatch,
    responses((status = CREATED, body = EnqueuedBatch)),
)]
async fn add_batch(
    Caller(client): Caller,
    Body(new): Body<NewBatch>,
) -> Result<(StatusCode, Json<EnqueuedBatch>)> {
    Ok((StatusCode::CREATED, Json(client.enqueue_batch(new.into_batch()?).await?)))
}

#[derive(Serialize, ToSchema)]
struct Changed {
    /// Whether this request changed anything.
    changed: bool,
}

/// Lets an open batch end as soon as none of its members waits or runs.
#[utoipa::path(
    post, path = "/api/batches/{name}/close",
    params(("name" = String, Path)),
    responses((status = OK, body = Changed)),
)]
async fn close_batch(Caller(client): Caller, Path(name): Path) -> Result<Json<Changed>> {
    Ok(Json(Changed { changed: client.close_batch(&name).await? }))
}

/// Cancels a batch, the members that wait or run, and whatever follows its success.
#[utoipa::path(
    post, path = "/api/batches/{name}/cancel",
    params(("name" = String, Path)),
    responses((status = OK, body = Changed)),
)]
async fn cancel_batch(Caller(client): Caller, Path(name): Path) -> Result<Json<Changed>> {
    Ok(Json(Changed { changed: client.cancel_batch(&name).await? }))
}

/// Retries the dead letters among a batch's members.
#[utoipa::path(
    post, path = "/api/batches/{name}/retry",
    params(("name" = String, Path)),
    responses((status = OK, body = Affected)),
)]
async fn retry_batch(Caller(client): Caller, Path(name): Path) -> Result<Json<Affected>> {
    Ok(Json(Affected { count: client.retry_batch(&name).await? }))
}
