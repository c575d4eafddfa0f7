//! Cron expressions.

use campanile::schedule::{CronConversion, CronTool};

use super::prelude::*;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(convert_cron))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Foreign {
    /// The tool that the expression was written for.
    #[param(inline)]
    from: CronTool,
    /// The expression.
    expression: String,
}

/// Another tool's expression in our spelling, with weekdays by name.
#[utoipa::path(
    get, path = "/api/cron/convert",
    params(Foreign),
    responses((status = OK, body = CronConversion)),
)]
async fn convert_cron(Query(foreign): Query<Foreign>) -> Result<Json<CronConversion>> {
    foreign.from.convert(&foreign.expression).map(Json).map_err(Problem::invalid)
}
