use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::client::Client;
use crate::engine::node::host::Host;

/// One start of a service.
pub(crate) struct Term {
    pub host: Arc<Host>,
    pub cancelled: CancellationToken,
    pub ready: CancellationToken,
    pub fencing_token: Option<i64>,
    /// Its last sign of life.
    pub heartbeat: Mutex<Instant>,
}

/// What a service knows of its node, and the program's state. It is cheap to clone.
pub struct ServiceContext<S = ()> {
    term: Arc<Term>,
    state: Arc<S>,
}

impl<S> Clone for ServiceContext<S> {
    fn clone(&self) -> Self {
        Self::new(self.term.clone(), self.state.clone())
    }
}

impl<S> std::fmt::Debug for ServiceContext<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ServiceContext").field("node", &self.node_name()).finish_non_exhaustive()
    }
}

impl<S> ServiceContext<S> {
    pub(crate) fn new(term: Arc<Term>, state: Arc<S>) -> Self {
        Self { term, state }
    }

    /// The state that the scheduler was built with.
    pub fn state(&self) -> &S {
        &self.state
    }

    /// A client of this namespace, to enqueue or schedule work.
    pub fn client(&self) -> Client {
        self.term.host.client.clone()
    }

    /// The name of this node.
    pub fn node_name(&self) -> &str {
        &self.term.host.name
    }

    /// For a singleton, a number that grows with each start on any node. A resource that refuses
    /// tokens lower than the highest it has seen is safe from a node that was frozen.
    pub fn fencing_token(&self) -> Option<i64> {
        self.term.fencing_token
    }

    /// Says that a service that [holds readiness](crate::Service::holds_readiness) is up.
    pub fn ready(&self) {
        self.term.ready.cancel();
    }

    /// Gives the sign of life that a [`heartbeat_timeout`](crate::Service::heartbeat_timeout) asks for.
    pub fn heartbeat(&self) {
        *self.term.heartbeat.lock() = Instant::now();
    }

    /// Waits until the service is to return: its turn in a stop has come, it has fallen silent, or a singleton's node
    /// cannot check in or was put on standby.
    pub async fn cancelled(&self) {
        self.term.cancelled.cancelled().await;
    }

    /// Whether [`cancelled`](Self::cancelled) would return.
    pub fn is_cancelled(&self) -> bool {
        self.term.cancelled.is_cancelled()
    }

    /// Waits until the node begins to stop. Its runs may still need the service.
    pub async fn stopping(&self) {
        self.term.host.stopping.cancelled().await;
    }
}
