//! The limits of groups, kinds and keys.

use campanile::{Limit, LimitScope};

use super::prelude::*;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_limits))
        .routes(routes!(set_limit, lift_limit))
        .routes(routes!(set_kind_limit, lift_kind_limit))
        .routes(routes!(set_key_limit, lift_key_limit))
}

/// The limits in force.
#[utoipa::path(get, path = "/api/limits", responses((status = OK, body = Vec<LimitInfo>)))]
async fn list_limits(Caller(client): Caller) -> Result<Json<Vec<LimitInfo>>> {
    Ok(Json(client.limits().await?))
}

macro_rules! limit_routes {
    ($path:literal, $scope:path, #[doc = $sets:literal] $set:ident, #[doc = $lifts:literal] $lift:ident) => {
        #[doc = $sets]
        #[utoipa::path(
                                                            put, path = $path,
                                                            params(("name" = String, Path)),
                                                            request_body = Limit,
                                                            responses((status = NO_CONTENT)),
                                                        )]
        async fn $set(
            Caller(client): Caller,
            Path(name): Path,
            Body(limit): Body<Limit>,
        ) -> Result<StatusCode> {
            client.set_limit($scope(&name), limit).await?;
            Ok(StatusCode::NO_CONTENT)
        }

        #[doc = $lifts]
        #[utoipa::path(
                                                            delete, path = $path,
                                                            params(("name" = String, Path)),
                                                            responses((status = NO_CONTENT)),
                                                        )]
        async fn $lift(Caller(client): Caller, Path(name): Path) -> Result<StatusCode> {
            client.set_limit($scope(&name), Limit::default()).await?;
            Ok(StatusCode::NO_CONTENT)
        }
    };
}

limit_routes! {
    "/api/groups/{name}/limit", LimitScope::group,
    /// Limits the jobs of a group. What is left out is not limited.
    set_limit,
    /// Lifts a group's limit.
    lift_limit
}

limit_routes! {
    "/api/kinds/{name}/limit", LimitScope::kind,
    /// Limits the jobs of a kind. What is left out is not limited.
    set_kind_limit,
    /// Lifts a kind's limit.
    lift_kind_limit
}

limit_routes! {
    "/api/keys/{name}/limit", LimitScope::key,
    /// Limits the jobs of each value of a key. What is left out is not limited.
    set_key_limit,
    /// Lifts a key's limit.
    lift_key_limit
}
