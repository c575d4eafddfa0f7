//! The store itself.

use std::fmt;
use std::sync::Arc;

use campanile::store::{Access, JobStore, Presence, StoreResult, Transaction, async_trait};
use campanile::upgrade::Progress;
use serde::Serialize;
use uuid::Uuid;

use crate::driver::{once, only};
use crate::fault::Outcome;
use crate::presence::SqlPresence;
use crate::schema;
use crate::session::Session;
use crate::shared::Shared;
use crate::source::{self, Source};
use crate::transaction::{SqlTransaction, check_namespace};
use crate::upgrade;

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
    /// The schema that holds its tables, on PostgreSQL.
    pub schema: Option<String>,
    /// The other schemas of that database that hold a store. Their nodes share nothing with ours.
    pub other_stores: Vec<String>,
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
        Self::connect_reporting(source, |Progress { namespace, done, total, .. }| {
            tracing::info!(namespace, done, total, "converting what release 0.1.0 stored");
        })
        .await
    }

    /// Like [`connect`](Self::connect), which logs how far it has come with a store of release
    /// 0.1.0. This tells `report` instead, every two seconds.
    pub async fn connect_reporting(
        source: impl Source,
        report: impl Fn(Progress) + Send + Sync,
    ) -> StoreResult<Self> {
        let store = Self { shared: Shared::new(source.locate()?) };
        upgrade::run(&store.shared, &store, &report).await?;
        Ok(store)
    }

    /// Connects to a store that exists and is current. Creates and migrates nothing.
    pub async fn open(source: impl Source) -> StoreResult<Self> {
        let shared = Shared::new(source.locate()?);
        let found = schema::require(&shared).await;
        found.map_err(|fault| fault.at(&shared.location))?;
        Ok(Self { shared })
    }

    /// The SQL that sets up an empty database, ledger included, for those who apply it themselves.
    /// On an existing store it fails and changes nothing: [`Self::connect`] upgrades that.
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
        let dialect = source::kind(scheme)?.0;
        let (migrations, (before, after)) = (dialect.migrations.join("\n"), dialect.only_if_empty);
        let notice = "-- For an empty database. To upgrade a store, run `campanile migrate`.";
        Ok(format!("{notice}\n{before}{migrations}{after}"))
    }

    /// Where the store is, as a URL without secrets.
    pub fn location(&self) -> &str {
        &self.shared.location
    }

    /// Asks the server what it is.
    pub async fn describe(&self) -> StoreResult<Description> {
        describe(&self.shared).await.map_err(|fault| fault.at(self.location()))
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
    fn as_any(&self) -> Option<&dyn std::any::Any> {
        Some(self)
    }

    async fn begin(&self, namespace: &str, _: Access) -> StoreResult<Box<dyn Transaction>> {
        SqlTransaction::over(Session::new(&self.shared), &self.shared, namespace)
    }

    async fn attend(&self, namespace: &str, node: Uuid) -> StoreResult<Box<dyn Presence>> {
        Ok(Box::new(SqlPresence::new(self.shared.clone(), namespace, node).await?))
    }

    async fn attends(&self, namespace: &str, node: Uuid) -> StoreResult<Option<bool>> {
        check_namespace(namespace)?;
        let Shared { endpoint, location, .. } = &*self.shared;
        endpoint.attends(namespace, node).map_err(|fault| fault.at(location))
    }

    fn has_inbox(&self) -> bool {
        true
    }

    fn prefers_optimistic(&self) -> bool {
        self.shared.dialect.writes_at_once && !self.shared.endpoint.is_behind_pooler()
    }
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("SqlStore").field(&self.location()).finish()
    }
}

async fn describe(store: &Shared) -> Outcome<Description> {
    let server = store.fetch(once(store.dialect.version)).await?;
    let server = String::from_utf8_lossy(only(&server)?.bytes(0)?).into_owned();
    let (mut schema, mut other_stores) = (None, Vec::new());
    if let Some(stores) = store.dialect.stores {
        for row in store.fetch(once(stores)).await? {
            let name = String::from_utf8_lossy(row.bytes(0)?).into_owned();
            if row.int(1)? == 1 { schema = Some(name) } else { other_stores.push(name) }
        }
    }
    Ok(Description {
        location: store.location.clone(),
        server,
        schema,
        other_stores,
        schema_version: schema::version(store).await?,
        latest_schema_version: schema::latest(store.dialect),
        behind_pooler: store.endpoint.is_behind_pooler(),
    })
}
