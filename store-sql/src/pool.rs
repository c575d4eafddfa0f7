//! The store's own connections.
//!
//! sqlx's pool pings on every release, in a task with no deadline that needs the runtime it was
//! spawned on. Here a connection comes back only when its user knows it to be idle and sound; in
//! every other case, a dropped future included, it is closed, and the server rolls back.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use crate::endpoint::{Connection, Endpoint};
use crate::fault::{ECHO_DEADLINE, Fault, Outcome, within};

const WAIT_FOR_TURN: Duration = Duration::from_secs(5);
/// How long a connection may rest and still be used without a ping, as a rule.
pub(crate) const TRUSTED_FOR: Duration = Duration::from_millis(500);
const KEPT_FOR: Duration = Duration::from_secs(600);

pub(crate) struct Pool {
    endpoint: Arc<dyn Endpoint>,
    size: u32,
    /// A connection that has rested longer is pinged before use.
    trusted_for: Duration,
    turns: Arc<Semaphore>,
    /// The most recently used comes last.
    idle: Mutex<Vec<(Connection, Instant)>>,
}

/// A connection in use. Dropping it closes the connection.
pub(crate) struct Lease {
    pub(crate) connection: Connection,
    /// Whether it was opened for this lease, and so cannot be stale.
    pub(crate) is_new: bool,
    pool: Arc<Pool>,
    _turn: OwnedSemaphorePermit,
}

impl Pool {
    pub(crate) fn new(endpoint: Arc<dyn Endpoint>, size: u32, trusted_for: Duration) -> Arc<Self> {
        let turns = Arc::new(Semaphore::new(size as usize));
        Arc::new(Self { endpoint, size, trusted_for, turns, idle: Mutex::default() })
    }

    pub(crate) async fn lease(self: &Arc<Self>) -> Outcome<Lease> {
        let turn = match timeout(WAIT_FOR_TURN, self.turns.clone().acquire_owned()).await {
            Ok(Ok(turn)) => turn,
            Ok(Err(_)) => return Err(Fault::Refused("the store has been closed".into())),
            // The turn at an only connection is a lock like any other.
            Err(_) if self.size == 1 => return Err(Fault::Conflict),
            Err(_) => return Err(Fault::Declined("all connections are busy".into())),
        };
        let (connection, is_new) = match self.reuse().await {
            Some(connection) => (connection, false),
            None => (self.endpoint.dial().await?, true),
        };
        connection.check()?;
        Ok(Lease { connection, is_new, pool: self.clone(), _turn: turn })
    }

    async fn reuse(&self) -> Option<Connection> {
        let (mut connection, since) = {
            let mut idle = self.idle.lock();
            idle.retain(|(_, since)| since.elapsed() < KEPT_FOR);
            idle.pop()?
        };
        if since.elapsed() > self.trusted_for
            && within(ECHO_DEADLINE, connection.driver.ping()).await.is_err()
        {
            self.idle.lock().clear();
            return None;
        }
        Some(connection)
    }

    /// Waits a moment for connections in use, and says goodbye on all that are idle.
    pub(crate) async fn close(&self) {
        let _all = timeout(WAIT_FOR_TURN, self.turns.acquire_many(self.size)).await;
        self.turns.close();
        let idle = std::mem::take(&mut *self.idle.lock());
        let goodbyes = idle.into_iter().map(|(connection, _)| connection.driver.close());
        let _ = timeout(WAIT_FOR_TURN, futures_util::future::join_all(goodbyes)).await;
    }
}

impl Lease {
    /// Hands back a connection that is outside any transaction.
    pub(crate) fn release(self) {
        if !self.pool.turns.is_closed() {
            self.pool.idle.lock().push((self.connection, Instant::now()));
        }
    }

    /// Closes a connection that failed, and those likely to fail alike.
    pub(crate) fn discard(self, fault: &Fault) {
        if fault.taints_pool() {
            self.pool.idle.lock().clear();
        }
    }
}
