//! What all handlers share.

use std::sync::Arc;

use campanile::inspect::Status;
use campanile::{Client, Scheduler};
use tokio::sync::Semaphore;

use crate::auth::Authorization;
use crate::limits;
use crate::recent::Recent;

/// The API, the dashboard and the probes of one namespace.
#[must_use]
pub struct Web {
    pub(crate) client: Client,
    pub(crate) authorization: Authorization,
    pub(crate) node: Option<Scheduler>,
    pub(crate) metrics: Option<Box<dyn Fn() -> String + Send + Sync>>,
    /// Who may use the store now.
    pub(crate) turns: Semaphore,
    /// Who may enqueue a job that shares its commit.
    pub(crate) shared_turns: Semaphore,
    /// What every open overview asks for.
    pub(crate) status: Recent<campanile::Result<Arc<Status>>>,
    /// What anyone at all can ask for.
    pub(crate) store_answers: Recent<bool>,
}

/// What handlers share.
pub(crate) type App = Arc<Web>;

impl Web {
    /// For a process that runs no node. It is ready while the store answers.
    pub fn new(client: Client, authorization: Authorization) -> Self {
        Self {
            client,
            authorization,
            node: None,
            metrics: None,
            turns: Semaphore::new(limits::AT_ONCE),
            shared_turns: Semaphore::new(limits::SHARING_AT_ONCE),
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

    pub(crate) async fn status(&self) -> campanile::Result<Arc<Status>> {
        self.status.get(async { self.client.status().await.map(Arc::new) }).await
    }
}

impl std::fmt::Debug for Web {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Web").field("client", &self.client).finish_non_exhaustive()
    }
}
