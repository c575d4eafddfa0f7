//! The store itself.

use std::fmt;
use std::sync::Arc;

use campanile::store::{Access, JobStore, Presence, StoreResult, Transaction, async_trait};
use serde::Serialize;
use uuid::Uuid;

use crate::dialect::{Dialect, Endpoint};
use crate::driver::{Rows, Statement, only};
use crate::fault::Outcome;
use crate::pool::Pool;
use crate::presence::SqlPresence;
use crate::schema;
use crate::session::{Session, fetch_alone};
use crate::source::{self, Source};
use crate::transaction::SqlTransaction;
use crate::wake::Bell;

/// The most connections that a store opens, besides two for each node.
const CONNECTIONS: u32 = 10;

/// A store in PostgreSQL, MySQL, MariaDB or SQLite. Clones share their connections.
#[derive(Clone)]
pub struct SqlStore {
    pub(crate) shared: Arc<Shared>,
}

/// What a store is connected to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// Where it is, as a URL without secrets.
    pub location: String,
    /// The server's name and version.
    pub server: String,
    /// The last migration that was applied.
    pub schema_version: u32,
    /// The last migration that this release has.
    pub latest_schema_version: u32,
    /// Whether a pooler such as PgBouncer is in between, so that nodes poll.
    pub behind_pooler: bool,
}

impl SqlStore {
    /// Connects, and creates or migrates the schema if it is not current.
    ///
    /// `source` is a URL (`postgres://`, `postgresql://`, `mysql://`, `mariadb://` or
    /// `sqlite://PATH`), sqlx's connect options, or a reference to a pool. A missing SQLite file
    /// is created with mode 0600. Any number of processes may do this at once.
    pub async fn connect(source: impl Source) -> StoreResult<Self> {
        let shared = Shared::new(source.locate()?);
        schema::migrate(&shared).await.map_err(|fault| fault.at(&shared.location))?;
        Ok(Self { shared })
    }

    /// Connects to a store that exists and is current. Creates and migrates nothing.
    pub async fn open(source: impl Source) -> StoreResult<Self> {
        let shared = Shared::new(source.locate()?);
        let found = schema::require(&shared).await;
        found.map_err(|fault| fault.at(&shared.location))?;
        Ok(Self { shared })
    }

    /// The SQL that sets up an empty database, ledger included, for those who apply it themselves.
    ///
    /// Takes a URL, or just its scheme.
    ///
    /// ```
    /// # #[cfg(feature = "postgres")] {
    /// let sql = campanile_store_sql::SqlStore::migration_sql("postgres").unwrap();
    /// assert!(sql.contains("CREATE TABLE campanile_records"));
    /// # }
    /// ```
    pub fn migration_sql(url_or_dialect: &str) -> StoreResult<String> {
        let scheme = url_or_dialect.split(':').next().unwrap_or_default();
        Ok(source::kind(scheme)?.0.migrations.join("\n"))
    }

    /// Where the store is, as a URL without secrets.
    pub fn location(&self) -> &str {
        &self.shared.location
    }

    /// Asks the server what it is.
    pub async fn describe(&self) -> StoreResult<Description> {
        self.shared.describe().await.map_err(|fault| fault.at(self.location()))
    }

    /// Closes the connections, after waiting a few seconds for those in use. Later calls fail,
    /// on clones too. Stop the store's nodes first.
    pub async fn close(&self) {
        self.shared.readers.close().await;
        self.shared.writers.close().await;
    }
}

#[async_trait]
impl JobStore for SqlStore {
    async fn begin(&self, namespace: &str, _: Access) -> StoreResult<Box<dyn Transaction>> {
        SqlTransaction::over(self.shared.session(), &self.shared, namespace)
    }

    async fn attend(&self, namespace: &str, node: Uuid) -> StoreResult<Box<dyn Presence>> {
        Ok(Box::new(SqlPresence::new(self.shared.clone(), namespace, node)?))
    }

    async fn attends(&self, namespace: &str, node: Uuid) -> StoreResult<Option<bool>> {
        crate::transaction::check_namespace(namespace)?;
        let Shared { endpoint, location, .. } = &*self.shared;
        endpoint.attends(namespace, node).map_err(|fault| fault.at(location))
    }
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("SqlStore").field(&self.location()).finish()
    }
}

/// What the clones, transactions and nodes of one store have in common.
pub struct Shared {
    pub(crate) endpoint: Arc<dyn Endpoint>,
    pub(crate) dialect: &'static Dialect,
    pub(crate) location: String,
    pub(crate) bell: Bell,
    readers: Arc<Pool>,
    /// The same pool, unless the database takes one writer at a time.
    writers: Arc<Pool>,
}

impl Shared {
    fn new(endpoint: Arc<dyn Endpoint>) -> Arc<Self> {
        let (dialect, location) = (endpoint.dialect(), endpoint.location());
        let readers = Pool::new(endpoint.clone(), CONNECTIONS);
        let writers =
            if dialect.has_one_writer { Pool::new(endpoint.clone(), 1) } else { readers.clone() };
        let bell = Bell::new(dialect.notifies);
        Arc::new(Self { endpoint, dialect, location, bell, readers, writers })
    }

    pub(crate) fn session(self: &Arc<Self>) -> Session {
        Session::new(self.clone(), self.readers.clone(), self.writers.clone())
    }

    /// One connection that nobody else uses.
    pub(crate) fn private_pool(&self) -> Arc<Pool> {
        Pool::new(self.endpoint.clone(), 1)
    }

    /// Runs a statement that may safely run twice.
    pub(crate) async fn fetch(&self, statement: Statement) -> Outcome<Rows> {
        fetch_alone(&self.readers, self.dialect, statement).await
    }

    async fn describe(&self) -> Outcome<Description> {
        let server = self.fetch(schema::once(self.dialect.version)).await?;
        let server = String::from_utf8_lossy(only(&server)?.bytes(0)?).into_owned();
        Ok(Description {
            location: self.location.clone(),
            server,
            schema_version: schema::version(self).await?,
            latest_schema_version: schema::latest(self.dialect),
            behind_pooler: self.endpoint.is_behind_pooler(),
        })
    }
}
