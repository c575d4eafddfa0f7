//! The namespace as a whole, and its nodes.

use campanile::Reanchored;

use super::prelude::*;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_status))
        .routes(routes!(list_findings))
        .routes(routes!(list_queues))
        .routes(routes!(get_series))
        .routes(routes!(list_actions))
        .routes(routes!(list_nodes))
        .routes(routes!(get_node))
        .routes(routes!(standby_node))
        .routes(routes!(activate_node))
        .routes(routes!(drain_node))
        .routes(routes!(reanchor))
}

/// The namespace at a glance, and whether all is well.
#[utoipa::path(get, path = "/api/status", responses((status = OK, body = Status)))]
async fn get_status(Caller(client): Caller) -> Result<Json<Status>> {
    Ok(Json(client.status().await?))
}

/// What is amiss with the set-up, each with its remedy.
#[utoipa::path(get, path = "/api/findings", responses((status = OK, body = Vec<Finding>)))]
async fn list_findings(Caller(client): Caller) -> Result<Json<Vec<Finding>>> {
    Ok(Json(client.findings().await?))
}

/// The work that stands in line, by kind.
#[utoipa::path(get, path = "/api/queues", responses((status = OK, body = Vec<QueueInfo>)))]
async fn list_queues(Caller(client): Caller) -> Result<Json<Vec<QueueInfo>>> {
    Ok(Json(client.queues().await?))
}

/// Totals of runs, failures and lateness over time.
#[utoipa::path(
    get, path = "/api/series",
    params(SeriesFilter),
    responses((status = OK, body = TimeSeries)),
)]
async fn get_series(
    Caller(client): Caller,
    Query(filter): Query<SeriesFilter>,
) -> Result<Json<TimeSeries>> {
    Ok(Json(client.series(&filter).await?))
}

/// What operators did, latest first.
#[utoipa::path(
    get, path = "/api/actions",
    params(Paging),
    responses((status = OK, body = Vec<ActionInfo>)),
)]
async fn list_actions(
    Caller(client): Caller,
    Query(paging): Query<Paging>,
    address: Address,
) -> Result<Page<ActionInfo>> {
    Ok(Page(client.actions(&paging).await?, address))
}

/// Every node on record.
#[utoipa::path(get, path = "/api/nodes", responses((status = OK, body = Vec<NodeInfo>)))]
async fn list_nodes(Caller(client): Caller) -> Result<Json<Vec<NodeInfo>>> {
    Ok(Json(client.nodes().await?))
}

/// One node, by its name, its id or the first eight characters of that.
#[utoipa::path(
    get, path = "/api/nodes/{name}",
    params(("name" = String, Path)),
    responses((status = OK, body = NodeInfo)),
)]
async fn get_node(Caller(client): Caller, Path(name): Path) -> Result<Json<NodeInfo>> {
    Ok(Json(client.node(&name).await?))
}

/// Stops a node from claiming. Its runs go on.
#[utoipa::path(
    post, path = "/api/nodes/{name}/standby",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT)),
)]
async fn standby_node(Caller(client): Caller, Path(name): Path) -> Result<StatusCode> {
    client.standby(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Brings a node back from standby.
#[utoipa::path(
    post, path = "/api/nodes/{name}/activate",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT)),
)]
async fn activate_node(Caller(client): Caller, Path(name): Path) -> Result<StatusCode> {
    client.activate(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Stops a node from claiming, and has it stop when its runs have ended.
#[utoipa::path(
    post, path = "/api/nodes/{name}/drain",
    params(("name" = String, Path)),
    responses((status = NO_CONTENT)),
)]
async fn drain_node(Caller(client): Caller, Path(name): Path) -> Result<StatusCode> {
    client.drain(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct Reanchoring {
    /// Runs again the instants that ran while the clock was ahead.
    repeat: bool,
}

/// Brings triggers back after the store's clock was far ahead and has been set right.
#[utoipa::path(
    post, path = "/api/reanchor",
    request_body = Option<Reanchoring>,
    responses((status = OK, body = Reanchored)),
)]
async fn reanchor(
    Caller(client): Caller,
    Body(how): Body<Reanchoring>,
) -> Result<Json<Reanchored>> {
    Ok(Json(client.reanchor(how.repeat).await?))
}
