//! Pipelines of declared jobs.

use campanile::Requested;

use super::prelude::*;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_pipeline_runs)).routes(routes!(run_step_again))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PipelineFilter {
    /// Only the pipeline that this job is in.
    job: Option<String>,
}

/// A page of the runs of pipelines in which a step waits, is active or has failed.
#[utoipa::path(
    get, path = "/api/pipeline-runs",
    params(PipelineFilter, Paging),
    responses((status = OK, body = Vec<PipelineRun>)),
)]
async fn list_pipeline_runs(
    Caller(client): Caller,
    Search { filter, paging, address }: Search<PipelineFilter>,
) -> Result<Page<PipelineRun>> {
    Ok(Page(client.pipeline_runs(filter.job.as_deref(), &paging).await?, address))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RunAgain {
    /// The instant at which it failed.
    at: Timestamp,
}

/// Runs a step that has failed again for its instant, so that the rest of its pipeline can go on.
#[utoipa::path(
    post, path = "/api/jobs/{key}/run-again",
    params(("key" = String, Path)),
    request_body = RunAgain,
    responses((status = ACCEPTED, body = Requested)),
)]
async fn run_step_again(
    Caller(client): Caller,
    Path(key): Path,
    Body(how): Body<RunAgain>,
) -> Result<(StatusCode, Json<Requested>)> {
    Ok((StatusCode::ACCEPTED, Json(client.run_again(&key, how.at).await?)))
}
