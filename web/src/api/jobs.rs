//! Stored and enqueued jobs.

use std::time::Duration;

use axum::http::HeaderMap;
use campanile::schedule::duration_text;
use campanile::{Client, Enqueue, Enqueued, JobDef, JobOptions, Requested};

use super::prelude::*;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_jobs))
        .routes(routes!(get_job))
        .routes(routes!(add_job))
        .routes(routes!(delete_job))
        .routes(routes!(run_job))
        .routes(routes!(run_trigger))
        .routes(routes!(cancel_job))
        .routes(routes!(enqueue))
}

/// A page of jobs: the stored ones, and then the enqueued ones.
#[utoipa::path(
    get, path = "/api/jobs",
    params(JobFilter, Paging),
    responses((status = OK, body = Vec<JobInfo>)),
)]
async fn list_jobs(Caller(client): Caller, search: Search<JobFilter>) -> Result<Page<JobInfo>> {
    Ok(Page(client.jobs(&search.filter, &search.paging).await?, search.address))
}

/// One job, with its triggers, runs in progress, waiting starts and result.
#[utoipa::path(
    get, path = "/api/jobs/{key}",
    params(("key" = String, Path)),
    responses((status = OK, body = JobDetail)),
)]
async fn get_job(Caller(client): Caller, Path(key): Path) -> Result<Json<JobDetail>> {
    Ok(Json(client.job(&key).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewJob {
    key: String,
    kind: String,
    args: Option<campanile::Json>,
    #[serde(default)]
    options: JobOptions,
    /// Takes the place of a job with this key, instead of being refused.
    #[serde(default)]
    replace: bool,
}

pub(super) fn definition(
    key: &str,
    kind: &str,
    args: Option<campanile::Json>,
    options: JobOptions,
    replace: bool,
) -> JobDef {
    let job = JobDef::of_kind(key, kind, args).options(options);
    if replace { job.replace() } else { job }
}

/// Stores a job, for triggers to start or to be run by hand.
#[utoipa::path(
    post, path = "/api/jobs",
    request_body = NewJob,
    responses((status = CREATED, body = JobDetail)),
)]
async fn add_job(
    Caller(client): Caller,
    Body(new): Body<NewJob>,
) -> Result<(StatusCode, Json<JobDetail>)> {
    client.add_job(definition(&new.key, &new.kind, new.args, new.options, new.replace)).await?;
    Ok((StatusCode::CREATED, Json(client.job(&new.key).await?)))
}

/// Deletes a stored job with its triggers and waiting starts.
#[utoipa::path(
    delete, path = "/api/jobs/{key}",
    params(("key" = String, Path)),
    responses((status = NO_CONTENT)),
)]
async fn delete_job(Caller(client): Caller, Path(key): Path) -> Result<StatusCode> {
    client.remove_job(&key).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Start {
    /// Laid over the stored arguments, for this run.
    args: Option<campanile::Json>,
}

async fn start(client: &Client, key: &str, how: Start) -> Result<(StatusCode, Json<Requested>)> {
    Ok((StatusCode::ACCEPTED, Json(client.run_now_with(key, how.args).await?)))
}

/// Starts a job as soon as its overlap rule allows, also if it is paused.
#[utoipa::path(
    post, path = "/api/jobs/{key}/run",
    params(("key" = String, Path)),
    request_body = Option<Start>,
    responses((status = ACCEPTED, body = Requested)),
)]
async fn run_job(
    Caller(client): Caller,
    Path(key): Path,
    Body(how): Body<Start>,
) -> Result<(StatusCode, Json<Requested>)> {
    start(&client, &key, how).await
}

/// Starts a trigger's job, with the trigger's arguments.
#[utoipa::path(
    post, path = "/api/triggers/{key}/run",
    params(("key" = String, Path)),
    request_body = Option<Start>,
    responses((status = ACCEPTED, body = Requested)),
)]
async fn run_trigger(
    Caller(client): Caller,
    Path(key): Path,
    Body(how): Body<Start>,
) -> Result<(StatusCode, Json<Requested>)> {
    start(&client, &key, how).await
}

/// Cancels an enqueued job, or a stored job's runs and waiting starts.
#[utoipa::path(
    post, path = "/api/jobs/{key}/cancel",
    params(("key" = String, Path)),
    responses((status = OK, body = Affected)),
)]
async fn cancel_job(Caller(client): Caller, Path(key): Path) -> Result<Json<Affected>> {
    Ok(Json(Affected { count: client.cancel(&key).await? }))
}

/// A job to run once.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Once {
    kind: String,
    args: Option<campanile::Json>,
    /// Runs it no sooner than this instant.
    #[schema(value_type = Option<String>, format = DateTime)]
    at: Option<Timestamp>,
    /// Runs it no sooner than this long from now, such as `90s`.
    #[serde(default, with = "duration_text::option")]
    #[schema(value_type = Option<String>, example = "90s")]
    delay: Option<Duration>,
    /// Higher goes first.
    #[serde(default)]
    priority: i16,
    /// The group whose pauses and limits cover it, if not the one named like its kind.
    group: Option<String>,
    /// The key of an enqueued job that must succeed first.
    after: Option<String>,
    /// How often a failed run is tried again: 10 unless given.
    retries: Option<u32>,
    /// How long a run may take.
    #[serde(default, with = "duration_text::option")]
    #[schema(value_type = Option<String>, example = "5m")]
    timeout: Option<Duration>,
    /// Jobs that share this key run one at a time.
    exclusive_key: Option<String>,
    /// The tag that a node needs to run it.
    requires_tag: Option<String>,
}

impl Once {
    fn into_enqueue(self) -> Result<Enqueue> {
        let job = Enqueue::of_kind(&self.kind, self.args).priority(self.priority);
        let job = match (self.at, self.delay) {
            (Some(_), Some(_)) => return Err(Problem::invalid("give at or delay, not both")),
            (Some(instant), None) => job.at(instant),
            (None, delay) => job.delay(delay.unwrap_or_default()),
        };
        let job = self.group.iter().fold(job, |job, group| job.group(group));
        let job = self.retries.into_iter().fold(job, Enqueue::retries);
        let job = self.timeout.into_iter().fold(job, Enqueue::timeout);
        let job = self.exclusive_key.iter().fold(job, |job, key| job.exclusive_key(key));
        let job = self.requires_tag.iter().fold(job, |job, tag| job.requires_tag(tag));
        Ok(self.after.iter().fold(job, Enqueue::after))
    }
}

/// Stores a job to run once.
///
/// If a job with the same `Idempotency-Key` waits, runs or ended less than 24 hours ago, nothing is
/// stored, and the answer is a 200 that names that job.
#[utoipa::path(
    post, path = "/api/enqueue",
    params(("Idempotency-Key" = Option<String>, Header, nullable = false)),
    request_body = Once,
    responses((status = CREATED, body = Enqueued), (status = OK, body = Enqueued)),
)]
async fn enqueue(
    Caller(client): Caller,
    headers: HeaderMap,
    Body(once): Body<Once>,
) -> Result<(StatusCode, Json<Enqueued>)> {
    let mut job = once.into_enqueue()?;
    if let Some(key) = headers.get("idempotency-key") {
        let not_text = |_| Problem::invalid("the Idempotency-Key is not UTF-8");
        job = job.unique_key(str::from_utf8(key.as_bytes()).map_err(not_text)?);
    }
    let enqueued = client.try_enqueue(job).await?;
    Ok((if enqueued.duplicate { StatusCode::OK } else { StatusCode::CREATED }, Json(enqueued)))
}
