//! What the store needs of each kind of database, beside its SQL.

use std::sync::Arc;
use std::time::Duration;

use campanile::store::{StoreResult, async_trait};
use uuid::Uuid;

use crate::dialect::Dialect;
use crate::driver::Driver;
use crate::fault::Outcome;
use crate::mailbox::Mailbox;
use crate::notice::Notifier;

/// How long a server may take to let us in. With TLS and a password that is eight round trips.
pub(crate) const DIAL_DEADLINE: Duration = Duration::from_secs(10);

/// Whatever names a database.
pub trait Locate {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>>;
}

/// One database, and how to reach it.
#[async_trait]
pub trait Endpoint: Send + Sync {
    fn dialect(&self) -> &'static Dialect;

    /// Where it is, without secrets.
    fn location(&self) -> String;

    /// Makes the database exist, where that is the store's business.
    async fn create(&self) -> Outcome<()> {
        Ok(())
    }

    /// Opens a connection and sets it up, within a deadline. Refuses a server that is not supported.
    async fn dial(&self) -> Outcome<Connection>;

    /// Fails if the database is no longer the one that was first opened, and from then on always.
    fn check(&self) -> Outcome<()> {
        Ok(())
    }

    /// Shuts out other migrators until the connection is closed or falls idle, where no lock can be
    /// taken on the connection that migrates.
    async fn lock_migrations(&self) -> Outcome<Option<Connection>> {
        Ok(None)
    }

    /// Whether the last connection led to a pooler.
    fn is_behind_pooler(&self) -> bool {
        false
    }

    /// Tells `mailbox` of other processes' commits, for as long as it is polled. Until it says
    /// otherwise, the mailbox assumes that it hears nothing.
    async fn watch(&self, _notifier: &dyn Notifier, _mailbox: &Mailbox) {}

    /// Registers a node, where liveness is exact.
    async fn attend(&self, _namespace: &str, _node: Uuid) -> Outcome<Option<Arc<dyn Attendance>>> {
        Ok(None)
    }

    /// Whether a node is still registered, where liveness is exact.
    fn attends(&self, _namespace: &str, _node: Uuid) -> Outcome<Option<bool>> {
        Ok(None)
    }
}

/// A connection that belongs to the store.
pub struct Connection {
    pub(crate) driver: Box<dyn Driver>,
    /// Set behind a pooler, where nothing outlasts a transaction: no setting, and no prepared
    /// statement. Every statement then needs a transaction, which this script opens.
    pub(crate) pooler_begin: Option<&'static str>,
    /// Set for a file: fails once others would no longer see what is written through this connection.
    pub(crate) file_check: Option<Box<dyn Fn() -> Outcome<()> + Send + Sync>>,
}

impl Connection {
    pub(crate) fn new(driver: impl Driver + 'static) -> Self {
        Self { driver: Box::new(driver), pooler_begin: None, file_check: None }
    }

    pub(crate) fn check(&self) -> Outcome<()> {
        self.file_check.as_ref().map_or(Ok(()), |check| check())
    }

    pub(crate) fn is_direct(&self) -> bool {
        self.pooler_begin.is_none()
    }
}

/// Proof that a node lives, which lasts until it is dropped.
pub trait Attendance: Send + Sync {
    /// Whether another node of the namespace has one.
    fn attends(&self, node: Uuid) -> Outcome<bool>;
}
