use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use campanile::store::JobStore;
use campanile_store_ram::RamStore;
use campanile_store_sql::SqlStore;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, Row, SqliteConnection};

use crate::server::Folder;
use crate::{Backend, Relay, Server};

/// Where one test keeps its data. Clones lead to the same data.
#[derive(Clone)]
pub struct Database(Location);

#[derive(Clone)]
enum Location {
    Memory(RamStore),
    File(PathBuf),
    /// Several ports are a primary and its replicas.
    Served {
        backend: Backend,
        ports: Vec<u16>,
        name: String,
    },
}

impl Backend {
    /// An empty database, which lasts until this process ends. Tests share its server.
    pub async fn database(self) -> Database {
        match self {
            Self::Memory => Database::memory(),
            Self::Sqlite => Database::sqlite(),
            Self::Postgres | Self::Mysql => Server::shared(self).await.database().await,
        }
    }
}

impl Server {
    /// Creates an empty database.
    pub async fn database(&self) -> Database {
        let name = format!("test_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        let system = if self.backend == Backend::Postgres { "postgres" } else { "mysql" };
        let system = Database::served(self.backend, &[self.port()], system);
        system.execute(&format!("CREATE DATABASE {name}")).await;
        Database::served(self.backend, &[self.port()], &name)
    }
}

impl Database {
    pub(crate) fn memory() -> Self {
        Self(Location::Memory(RamStore::new()))
    }

    pub(crate) fn sqlite() -> Self {
        static FILES: LazyLock<Folder> = LazyLock::new(Folder::new);
        let folder = tempfile::tempdir_in(FILES.path()).expect("create a temporary folder");
        Self(Location::File(folder.keep().join("campanile.db")))
    }

    pub(crate) fn served(backend: Backend, ports: &[u16], name: &str) -> Self {
        Self(Location::Served { backend, ports: ports.into(), name: name.into() })
    }

    /// What kind it is.
    pub fn backend(&self) -> Backend {
        match self.0 {
            Location::Memory(_) => Backend::Memory,
            Location::File(_) => Backend::Sqlite,
            Location::Served { backend, .. } => backend,
        }
    }

    /// Its URL, as `--store` takes it. `memory:` gives each process a store of its own.
    pub fn url(&self) -> String {
        match &self.0 {
            Location::Memory(_) => "memory:".into(),
            Location::File(path) => format!("sqlite://{}", path.display()),
            Location::Served { backend, ports, name } => {
                let hosts = Vec::from_iter(ports.iter().map(|port| format!("127.0.0.1:{port}")));
                match backend {
                    Backend::Postgres => format!("postgres://postgres@{}/{name}", hosts.join(",")),
                    _ => format!("mysql://root@{}/{name}", hosts.join(",")),
                }
            }
        }
    }

    /// SQLite's file, which does not exist until a store has connected.
    pub fn path(&self) -> &Path {
        let Location::File(path) = &self.0 else { panic!("only SQLite has a file") };
        path
    }

    /// A store on it, with connections of its own, as another process would have.
    pub async fn store(&self) -> Arc<dyn JobStore> {
        match &self.0 {
            Location::Memory(store) => Arc::new(store.clone()),
            _ => Arc::new(SqlStore::connect(&self.url()).await.expect("connect to the store")),
        }
    }

    /// Runs statements on a new connection, behind the store's back.
    pub async fn execute(&self, sql: &str) {
        self.rows(sql).await;
    }

    /// The same, and returns the text of each column of each row.
    pub async fn rows(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        self.try_rows(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// The same, for statements that may fail.
    pub async fn try_rows(&self, sql: &str) -> sqlx::Result<Vec<Vec<Option<String>>>> {
        macro_rules! fetch_on {
            ($connection:ty, $url:expr) => {{
                let mut connection = <$connection>::connect(&$url).await.expect("connect");
                let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await?;
                connection.close().await.expect("disconnect");
                let texts = rows.iter().map(|row| {
                    (0..row.len()).map(|column| row.try_get_unchecked(column)).collect()
                });
                texts.collect()
            }};
        }
        match self.backend() {
            Backend::Memory => panic!("the memory store has no SQL"),
            Backend::Sqlite => fetch_on!(SqliteConnection, self.url() + "?mode=rwc"),
            Backend::Postgres => fetch_on!(PgConnection, self.url()),
            Backend::Mysql => fetch_on!(MySqlConnection, self.url()),
        }
    }

    /// A new relay before its server, and this database as reached through it.
    pub fn relayed(&self) -> (Relay, Self) {
        let (ports, name) = self.address();
        let relay = Relay::to_all(ports);
        let relayed = Self::served(self.backend(), &relay.ports(), name);
        (relay, relayed)
    }

    /// A new PgBouncer in transaction mode, and this database as reached through it.
    ///
    /// `settings` are more lines for its `[pgbouncer]` section, such as `default_pool_size = 2`.
    pub async fn pooled(&self, settings: &[&str]) -> (Server, Self) {
        assert_eq!(self.backend(), Backend::Postgres, "PgBouncer pools only PostgreSQL");
        let (ports, name) = self.address();
        let pgbouncer = Server::pgbouncer(ports[0], settings).await;
        let pooled = Self::served(Backend::Postgres, &[pgbouncer.port()], name);
        (pgbouncer, pooled)
    }

    pub(crate) fn address(&self) -> (&[u16], &str) {
        let Location::Served { ports, name, .. } = &self.0 else {
            panic!("{:?} has no server", self.backend())
        };
        (ports, name)
    }
}
