//! Puts the dashboard, the API and the probes together.

use std::sync::Arc;

use axum::Router;
use axum::middleware::map_response;

use crate::app::Web;
use crate::{api, dashboard, guard, probes};

impl Web {
    /// The router. Serve it as it is, or mount it with [`Router::nest_service`].
    pub fn router(self) -> Router {
        let app = Arc::new(self);
        dashboard::router(&app)
            .merge(api::router(&app))
            .merge(probes::router(&app))
            .layer(map_response(guard::harden))
            .with_state(app)
    }
}
