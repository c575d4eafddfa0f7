//! Stored and enqueued jobs.

use campanile::{Client, JobDef, JobOptions, Requested};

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
    /// Those that are left out are its kind's.
    #[serde(default)]
    #[schema(value_type = JobOptions)]
    options: GivenOptions,
    /// Takes the place of a job with this key, instead of being refused.
    #[serde(default)]
    replace: bool,
}

/// Options as a request gives them. A value that is spelled out wins over the kind's, also if it
/// is the default.
#[derive(Default, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub(super) struct GivenOptions {
    options: JobOptions,
    has_overlap: bool,
    has_backoff: bool,
}

impl TryFrom<serde_json::Value> for GivenOptions {
    type Error = serde_path_to_error::Error<serde_json::Error>;

    fn try_from(given: serde_json::Value) -> Result<Self, Self::Error> {
        let [has_overlap, has_backoff] = ["overlap", "backoff"].map(|it| given.get(it).is_some());
        Ok(Self { options: serde_path_to_error::deserialize(given)?, has_overlap, has_backoff })
    }
}

pub(super) fn definition(
    key: &str,
    kind: &str,
    args: Option<campanile::Json>,
    GivenOptions { options, has_overlap, has_backoff }: GivenOptions,
    replace: bool,
) -> JobDef {
    let JobOptions { overlap, backoff, .. } = options;
    let job = JobDef::of_kind(key, kind, args).options(options).inherit_options();
    let job = if has_overlap { job.overlap(overlap) } else { job };
    let job = if has_backoff { job.backoff(backoff.first, backoff.longest) } else { job };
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
    client.delete_job(&key).await?;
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
