//! The HTTP API and dashboard of campanile, as an axum router that can be mounted under any path.
//!
//! ```
//! use campanile_web::{Authorization, Tokens, Web};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (store, token) = (campanile_store_ram::RamStore::new(), "a-long-random-text");
//! let scheduler = campanile::Scheduler::builder(store, ()).start().await?;
//! let web = Web::for_node(&scheduler, Authorization::tokens(Tokens::new(token)?));
//! let app: axum::Router = axum::Router::new().nest_service("/cron", web.router());
//! # Ok(scheduler.stop().await?) }
//! ```
//!
//! Everything here calls [`Client`], as the command line does, and decides nothing itself.

mod address;
mod api;
mod auth;
mod dashboard;
mod guard;
mod limits;
mod probes;
mod problem;
mod recent;
mod server;

use std::sync::Arc;

use axum::Router;
use axum::middleware::map_response;
use campanile::inspect::Status;
use campanile::{Client, Scheduler};
use tokio::sync::Semaphore;

pub use crate::auth::{Authorization, BadToken, Operator, Tokens};
use crate::recent::Recent;
pub use crate::server::serve;

/// The API, the dashboard and the probes of one namespace.
#[must_use]
pub struct Web {
    client: Client,
    authorization: Authorization,
    node: Option<Scheduler>,
    metrics: Option<Box<dyn Fn() -> String + Send + Sync>>,
    /// Who may use the store now.
    turns: Semaphore,
    /// What every open overview asks for.
    status: Recent<campanile::Result<Arc<Status>>>,
    /// What anyone at all can ask for.
    store_answers: Recent<bool>,
}

/// What handlers share.
type App = Arc<Web>;

impl Web {
    /// For a process that runs no node. It is ready while the store answers.
    pub fn new(client: Client, authorization: Authorization) -> Self {
        Self {
            client,
            authorization,
            node: None,
            metrics: None,
            turns: Semaphore::new(limits::AT_ONCE),
            status: Recent::default(),
            store_answers: Recent::default(),
        }
    }

    /// For a process that runs a node, whose [health](Scheduler::health) the probes then report.
    pub fn for_node(node: &Scheduler, authorization: Authorization) -> Self {
        Self { node: Some(node.clone()), ..Self::new(node.client().clone(), authorization) }
    }

    /// Serves `/metrics` from the host's recorder: `render` gives Prometheus's text format.
    /// Without this, it has a few gauges of the namespace's status.
    pub fn metrics(self, render: impl Fn() -> String + Send + Sync + 'static) -> Self {
        Self { metrics: Some(Box::new(render)), ..self }
    }

    /// The router. Serve it as it is, or mount it with [`Router::nest_service`].
    pub fn router(self) -> Router {
        let app = Arc::new(self);
        dashboard::router(&app)
            .merge(api::router(&app))
            .merge(probes::router(&app))
            .layer(map_response(guard::harden))
            .with_state(app)
    }

    async fn status(&self) -> campanile::Result<Arc<Status>> {
        self.status.get(async { self.client.status().await.map(Arc::new) }).await
    }
}

impl std::fmt::Debug for Web {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Web").field("client", &self.client).finish_non_exhaustive()
    }
}
