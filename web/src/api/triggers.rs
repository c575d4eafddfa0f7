//! Triggers.

use axum::response::IntoResponse;
use campanile::schedule::{Schedule, Timing};
use campanile::{Backfill, JobOptions, Trigger, TriggerOptions};

use super::jobs::{GivenOptions, definition};
use super::prelude::*;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_triggers))
        .routes(routes!(get_trigger))
        .routes(routes!(explain))
        .routes(routes!(list_agenda))
        .routes(routes!(add_trigger))
        .routes(routes!(reschedule_trigger))
        .routes(routes!(delete_trigger))
        .routes(routes!(backfill_trigger, cancel_backfill))
        .routes(routes!(list_orphans))
        .routes(routes!(prune))
}

/// A page of triggers, by key.
#[utoipa::path(
    get, path = "/api/triggers",
    params(TriggerFilter, Paging),
    responses((status = OK, body = Vec<TriggerInfo>)),
)]
async fn list_triggers(
    Caller(client): Caller,
    search: Search<TriggerFilter>,
) -> Result<Page<TriggerInfo>> {
    Ok(Page(client.triggers(&search.filter, &search.paging).await?, search.address))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Coming {
    /// How many coming fires to list: 5 unless given, and never more than 1,000.
    coming: Option<usize>,
}

/// One trigger, with its coming fires.
#[utoipa::path(
    get, path = "/api/triggers/{key}",
    params(("key" = String, Path), Coming),
    responses((status = OK, body = TriggerDetail)),
)]
async fn get_trigger(
    Caller(client): Caller,
    Path(key): Path,
    Query(ask): Query<Coming>,
) -> Result<Json<TriggerDetail>> {
    Ok(Json(client.trigger(&key, ask.coming.unwrap_or(5)).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Instant {
    /// Also says what became of the occurrence at this instant.
    #[param(value_type = Option<String>, format = DateTime)]
    at: Option<Timestamp>,
}

/// When a trigger or a job fires next, and what holds it back.
#[utoipa::path(
    get, path = "/api/explain/{key}",
    params(("key" = String, Path), Instant),
    responses((status = OK, body = Explanation)),
)]
async fn explain(
    Caller(client): Caller,
    Path(key): Path,
    Query(ask): Query<Instant>,
) -> Result<Json<Explanation>> {
    Ok(Json(client.explain(&key, ask.at).await?))
}

/// The fires of a coming window, earliest first.
#[utoipa::path(
    get, path = "/api/agenda",
    params(AgendaFilter),
    responses((
        status = OK, body = Vec<AgendaEntry>,
        headers(("Campanile-Truncated-At" = String, description = "Where the list ends, if the window holds more.")),
    )),
)]
async fn list_agenda(
    Caller(client): Caller,
    Query(filter): Query<AgendaFilter>,
) -> Result<impl IntoResponse> {
    let agenda = client.agenda(&filter).await?;
    let cut = agenda.truncated.then(|| [("campanile-truncated-at", agenda.until.to_string())]);
    Ok((cut, Json(agenda.fires)))
}

/// A trigger. With a `kind` it brings a job under the same key; otherwise it starts `job`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewTrigger {
    key: String,
    timing: Timing,
    #[serde(default)]
    options: TriggerOptions,
    /// The key of a stored job.
    job: Option<String>,
    /// The kind of the job that it brings.
    kind: Option<String>,
    /// The arguments of the job that it brings.
    args: Option<campanile::Json>,
    /// The options of the job that it brings. Those that are left out are its kind's.
    #[schema(value_type = Option<JobOptions>)]
    job_options: Option<GivenOptions>,
    /// Takes the place of a trigger with this key, instead of being refused.
    #[serde(default)]
    replace: bool,
}

/// Stores a trigger.
#[utoipa::path(
    post, path = "/api/triggers",
    request_body = NewTrigger,
    responses((
        status = CREATED, body = TriggerDetail,
        headers(("Campanile-Note" = String, description = "The names of numbered weekdays.")),
    )),
)]
async fn add_trigger(
    Caller(client): Caller,
    Body(new): Body<NewTrigger>,
) -> Result<impl IntoResponse> {
    let note = weekday_note(&new.timing);
    let trigger = match (new.job, new.kind, new.args, new.job_options) {
        (Some(job), None, None, None) => Trigger::for_job(&new.key, job, new.timing),
        (None, Some(kind), args, options) => {
            let job = definition(&new.key, &kind, args, options.unwrap_or_default(), new.replace);
            Trigger::with_job(job, new.timing)
        }
        _ => {
            return Err(Problem::invalid("give either job, or kind with any args and job_options"));
        }
    };
    let trigger = trigger.options(new.options);
    client.add(if new.replace { trigger.replace() } else { trigger }).await?;
    Ok((StatusCode::CREATED, note, Json(client.trigger(&new.key, 5).await?)))
}

fn weekday_note(timing: &Timing) -> Option<[(&'static str, String); 1]> {
    let Schedule::Cron(cron) = &timing.schedule else { return None };
    Some([("campanile-note", cron.weekday_note()?)])
}

/// Gives a trigger another schedule, which counts from now.
#[utoipa::path(
    put, path = "/api/triggers/{key}/timing",
    params(("key" = String, Path)),
    request_body = Timing,
    responses((
        status = NO_CONTENT,
        headers(("Campanile-Note" = String, description = "The names of numbered weekdays.")),
    )),
)]
async fn reschedule_trigger(
    Caller(client): Caller,
    Path(key): Path,
    Body(timing): Body<Timing>,
) -> Result<impl IntoResponse> {
    let note = weekday_note(&timing);
    client.reschedule(&key, timing).await?;
    Ok((StatusCode::NO_CONTENT, note, ()))
}

/// Deletes a trigger, and its job if that came with it.
#[utoipa::path(
    delete, path = "/api/triggers/{key}",
    params(("key" = String, Path)),
    responses((status = NO_CONTENT)),
)]
async fn delete_trigger(Caller(client): Caller, Path(key): Path) -> Result<StatusCode> {
    client.delete_trigger(&key).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Range {
    /// The earliest instant, which is included.
    #[schema(value_type = String, format = DateTime)]
    from: Timestamp,
    /// The latest instant, which is included.
    #[schema(value_type = String, format = DateTime)]
    until: Timestamp,
    /// Says what would run, and runs nothing.
    #[serde(default)]
    preview: bool,
    /// The `token` of a preview. Exactly what that found runs, or the request is refused.
    token: Option<String>,
}

/// Runs a trigger's occurrences in a range of the past, in order.
#[utoipa::path(
    post, path = "/api/triggers/{key}/backfill",
    params(("key" = String, Path)),
    request_body = Range,
    responses((status = OK, body = Backfill)),
)]
async fn backfill_trigger(
    Caller(client): Caller,
    Path(key): Path,
    Body(range): Body<Range>,
) -> Result<Json<Backfill>> {
    let Range { from, until, preview, token } = range;
    Ok(Json(match (preview, token) {
        (true, _) => client.preview_backfill(&key, from, until).await?,
        (false, Some(token)) => client.backfill_previewed(&key, from, until, &token).await?,
        (false, None) => client.backfill(&key, from, until).await?,
    }))
}

/// Drops what a trigger's backfills have yet to run, and tells their runs to end.
#[utoipa::path(
    delete, path = "/api/triggers/{key}/backfill",
    params(("key" = String, Path)),
    responses((status = OK, body = Affected)),
)]
async fn cancel_backfill(Caller(client): Caller, Path(key): Path) -> Result<Json<Affected>> {
    Ok(Json(Affected { count: client.cancel_backfill(&key).await? }))
}

/// The keys of the retired triggers and jobs.
#[utoipa::path(get, path = "/api/orphans", responses((status = OK, body = Vec<String>)))]
async fn list_orphans(Caller(client): Caller) -> Result<Json<Vec<String>>> {
    Ok(Json(client.orphans().await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Prune {
    /// The keys to delete instead of the orphans, even if they are only unattended.
    keys: Option<Vec<String>>,
}

/// Deletes the orphans, and lists their keys. What a live node declares is never deleted.
#[utoipa::path(
    post,
    path = "/api/prune",
    request_body = Option<Prune>,
    responses((status = OK, body = Vec<String>))
)]
async fn prune(Caller(client): Caller, Body(prune): Body<Prune>) -> Result<Json<Vec<String>>> {
    Ok(Json(match prune.keys {
        Some(keys) => client.prune_keys(&keys).await?,
        None => client.prune().await?,
    }))
}
