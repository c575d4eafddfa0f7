//! Calendars, the retention, and all schedules at once.

use campanile::Retention;
use campanile::schedule::{Calendar, EventFilter, Zone};

use super::extract::refuse_unknown;
use super::prelude::*;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_calendars))
        .routes(routes!(get_calendar))
        .routes(routes!(set_calendar))
        .routes(routes!(set_calendar_from_ics))
        .routes(routes!(delete_calendar))
        .routes(routes!(get_retention))
        .routes(routes!(set_retention))
        .routes(routes!(export))
        .routes(routes!(import))
}

/// Every calendar.
#[utoipa::path(get, path = "/api/calendars", responses((status = OK, body = Vec<CalendarInfo>)))]
async fn list_calendars(Caller(client): Caller) -> Result<Json<Vec<CalendarInfo>>> {
    Ok(Json(client.calendars().await?))
}

/// One calendar.
#[utoipa::path(
    get, path = "/api/calendars/{name}",
    params(("name" = String, Path)),
    responses((status = OK, body = CalendarInfo)),
)]
async fn get_calendar(Caller(client): Caller, Path(name): Path) -> Result<Json<CalendarInfo>> {
    Ok(Json(client.calendar(&name).await?))
}

/// Stores or changes a calendar. The triggers that follow it move.
#[utoipa::path(
    put, path = "/api/calendars/{name}",
    params(("name" = String, Path)),
    request_body = Calendar,
    responses((status = NO_CONTENT)),
)]
async fn set_calendar(
    Caller(client): Caller,
    Path(name): Path,
    Body(calendar): Body<Calendar>,
) -> Result<StatusCode> {
    client.set_calendar(&name, calendar).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// A holiday file, and which of its all-day events count.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct HolidayFile {
    /// The text of an iCalendar file.
    ics: String,
    /// If any are given, an event must contain one of these texts.
    #[serde(default)]
    matching: Vec<String>,
    /// An event must contain none of these texts.
    #[serde(default)]
    except: Vec<String>,
    /// The zone of its dates.
    #[serde(default)]
    zone: Zone,
    /// The name of another calendar whose exclusions apply too.
    base: Option<String>,
    /// A note for people.
    description: Option<String>,
}

/// Stores or changes a calendar of the holidays in an iCalendar file.
#[utoipa::path(
    put, path = "/api/calendars/{name}/ics",
    params(("name" = String, Path)),
    request_body = HolidayFile,
    responses((status = NO_CONTENT)),
)]
async fn set_calendar_from_ics(
    Caller(client): Caller,
    Path(name): Path,
    Body(file): Body<HolidayFile>,
) -> Result<StatusCode> {
    let filter = EventFilter::new(file.matching, file.except);
    // A large file takes long enough to delay the jobs that share this thread.
    let read = tokio::task::spawn_blocking(move || Calendar::from_ics(file.ics, &filter)).await;
    let mut calendar =
        read.map_err(Problem::invalid)?.map_err(Problem::invalid)?.in_zone(file.zone);
    (calendar.base, calendar.description) = (file.base.map(Into::into), file.description);
    client.set_calendar(&name, calendar).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Deletes a calendar that nothing uses.
#[utoipa::path(
    delete, path = "/api/calendars/{name}",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT)),
)]
async fn delete_calendar(Caller(client): Caller, Path(name): Path) -> Result<StatusCode> {
    client.delete_calendar(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// How much history the namespace keeps.
#[utoipa::path(get, path = "/api/retention", responses((status = OK, body = Retention)))]
async fn get_retention(Caller(client): Caller) -> Result<Json<Retention>> {
    Ok(Json(client.retention().await?))
}

/// Sets how much history the namespace keeps. What is left out takes its default.
#[utoipa::path(
    put, path = "/api/retention",
    request_body = Retention,
    responses((status = NO_CONTENT)),
)]
async fn set_retention(
    Caller(client): Caller,
    Body(fields): Body<serde_json::Map<String, serde_json::Value>>,
) -> Result<StatusCode> {
    // A misspelt field would take its default, and history would be trimmed to that.
    let known = ["age", "records", "per_job", "output_per_run", "output_total"].map(String::from);
    refuse_unknown(fields.keys(), &known).map_err(Problem::invalid)?;
    let retention = serde_json::from_value(fields.into()).map_err(Problem::invalid)?;
    client.set_retention(retention).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// The schedules, with their pauses, calendars and limits.
#[utoipa::path(get, path = "/api/export", responses((status = OK, body = Export)))]
async fn export(Caller(client): Caller) -> Result<Json<Export>> {
    Ok(Json(client.export().await?))
}

/// Stores what was exported: all of it, or nothing.
#[utoipa::path(
    post, path = "/api/import",
    params(ImportOptions),
    request_body = Export,
    responses((status = OK, body = Imported)),
)]
async fn import(
    Caller(client): Caller,
    Query(options): Query<ImportOptions>,
    Body(export): Body<Export>,
) -> Result<Json<Imported>> {
    Ok(Json(client.import(&export, &options).await?))
}
