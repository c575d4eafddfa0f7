use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::context::Term;
use crate::engine::running::result::JobResult;
use crate::model::Backoff;

/// Where a service runs, and what follows when it fails. See [`Builder::service`](crate::Builder::service).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Service {
    pub(crate) singleton: bool,
    /// `None` if a failure stops the scheduler.
    pub(crate) restart: Option<Backoff>,
    pub(crate) holds_readiness: bool,
    pub(crate) heartbeat_timeout: Option<Duration>,
    /// It is start-up work, which is meant to end.
    pub(crate) once: bool,
}

impl Service {
    /// One on each node that has it. After a failure it starts again: in a second at first, and in
    /// up to a minute if it goes on failing.
    pub fn every_node() -> Self {
        let backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };
        Self {
            singleton: false,
            restart: Some(backoff),
            holds_readiness: false,
            heartbeat_timeout: None,
            once: false,
        }
    }

    /// One in the whole namespace, on any node that has it and is not on standby.
    ///
    /// It moves at once when it fails or its node stops, and within a lease when that node dies.
    /// A node that cannot check in cancels it and then drops it before a peer may start it, so
    /// the service's future should own all of its work and spawn none.
    pub fn singleton() -> Self {
        Self { singleton: true, ..Self::every_node() }
    }

    /// The wait before a restart, which doubles with each failure in a row up to `longest`.
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self { restart: Some(Backoff { first, longest }), ..self }
    }

    /// Has a failure stop the scheduler, whose [`stopped`](crate::Scheduler::stopped) returns it.
    pub fn fatal(self) -> Self {
        Self { restart: None, ..self }
    }

    /// Cancels the service when it goes this long without a
    /// [sign of life](crate::ServiceContext::heartbeat). That counts as a failure.
    pub fn heartbeat_timeout(self, silence: Duration) -> Self {
        Self { heartbeat_timeout: Some(silence), ..self }
    }

    /// Holds back later services, the node's jobs and its readiness until the service has called
    /// [`ServiceContext::ready`](crate::ServiceContext::ready), or turns out to run on another node.
    pub fn holds_readiness(self) -> Self {
        Self { holds_readiness: true, ..self }
    }
}

pub(crate) struct Definition {
    pub name: Arc<str>,
    pub terms: Service,
    pub call: Box<dyn Fn(Arc<Term>) -> BoxFuture<'static, JobResult> + Send + Sync>,
}

/// The first of these that the node's readiness waits for.
pub(crate) fn awaited(services: &[Definition]) -> Option<Arc<str>> {
    let first = services.iter().find(|service| service.terms.holds_readiness);
    first.map(|service| service.name.clone())
}
