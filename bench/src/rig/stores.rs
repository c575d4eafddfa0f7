//! A store of its own for each measurement.

use std::str::FromStr;
use std::sync::Arc;

use campanile::Client;
use campanile::store::JobStore;
use campanile_store_ram::RamStore;
use campanile_store_sql::SqlStore;
use campanile_tests::{Backend, Relay, Server};
use parking_lot::Mutex;
use reqwest::Url;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection};
use tempfile::TempDir;
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::Outcome;

/// The namespace that every workload is in.
pub const NAMESPACE: &str = "default";

/// What `--store` names.
#[derive(Clone)]
pub struct Engine {
    backend: Backend,
    server: Option<Url>,
}

impl FromStr for Engine {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let backend = match text.split(':').next() {
            Some("memory") => Backend::Memory,
            Some("sqlite") => Backend::Sqlite,
            Some("postgres" | "postgresql") => Backend::Postgres,
            Some("mysql" | "mariadb") => Backend::Mysql,
            _ => return Err("write memory, sqlite, postgres, mysql or a server's URL".into()),
        };
        let server = match (backend, text.contains("://")) {
            (_, false) => None,
            (Backend::Memory | Backend::Sqlite, true) => {
                return Err("write just `sqlite` or `memory`; TMPDIR says where files go".into());
            }
            (_, true) => Some(Url::parse(text).map_err(|error| error.to_string())?),
        };
        Ok(Self { backend, server })
    }
}

/// Where one measurement keeps its data.
#[derive(Clone)]
pub enum Place {
    Memory(RamStore),
    File(Arc<TempDir>),
    Served(Url),
}

impl Place {
    /// A store with connections of its own, as another process would have.
    pub async fn connect(&self) -> Outcome<Arc<dyn JobStore>> {
        Ok(match self {
            Self::Memory(store) => Arc::new(store.clone()),
            _ => Arc::new(SqlStore::connect(&self.url()).await?),
        })
    }

    pub async fn client(&self) -> Outcome<Client> {
        Ok(Client::new(self.connect().await?))
    }

    pub fn url(&self) -> String {
        match self {
            Self::Memory(_) => "memory:".into(),
            Self::File(folder) => format!("sqlite://{}/campanile.db", folder.path().display()),
            Self::Served(url) => url.to_string(),
        }
    }

    /// A relay before its server, and this place as reached through it.
    pub fn relayed(&self) -> Outcome<(Relay, Self)> {
        let refusal = "a relay needs a server at 127.0.0.1:PORT";
        let Self::Served(url) = self else { return Err(refusal.into()) };
        let port = url.port().filter(|_| url.host_str() == Some("127.0.0.1")).ok_or(refusal)?;
        let (relay, mut url) = (Relay::to(port), url.clone());
        url.set_port(Some(relay.port())).map_err(|()| refusal)?;
        Ok((relay, Self::Served(url)))
    }

    /// The megabytes that each table and index takes in a PostgreSQL server. Others tell none.
    pub async fn sizes_mb(&self) -> Outcome<Vec<(String, f64)>> {
        let url = match self {
            Self::Served(url) if is_postgres(url) => url,
            _ => return Ok(Vec::new()),
        };
        let sizes = sqlx::query_as(
            "SELECT substr(relname, length('campanile_') + 1), pg_table_size(oid) / 2 ^ 20 \
             FROM pg_class WHERE relname ~ '^campanile_(?!migrations)' AND relkind IN ('r', 'i')",
        );
        Ok(sizes.fetch_all(&mut PgConnection::connect(url.as_str()).await?).await?)
    }
}

pub struct Stores {
    engine: Engine,
    keep: bool,
    throwaway: OnceCell<Server>,
    created: Mutex<Vec<String>>,
}

impl Stores {
    pub fn new(engine: Engine, keep: bool) -> Self {
        Self { engine, keep, throwaway: OnceCell::new(), created: Mutex::default() }
    }

    pub fn name(&self) -> &'static str {
        match self.engine.backend {
            Backend::Memory => "memory",
            Backend::Sqlite => "sqlite",
            Backend::Postgres => "postgres",
            Backend::Mysql => "mysql",
        }
    }

    /// A new server of the store's kind, whose commits are durable.
    pub async fn start_server(&self) -> Outcome<Server> {
        let options = match self.engine.backend {
            Backend::Postgres => ["--fsync=on", "--shared_buffers=512MB", "--max_wal_size=4GB"],
            Backend::Mysql => [
                "--innodb-flush-log-at-trx-commit=1",
                "--innodb-buffer-pool-size=512M",
                "--loose-skip-debug-no-sync",
            ],
            _ => return Err(format!("{} has no server", self.name()).into()),
        };
        Ok(Server::private_with(self.engine.backend, &options).await)
    }

    /// An empty store, with no statistics for the planner.
    pub async fn empty(&self) -> Outcome<Place> {
        match self.engine.backend {
            Backend::Memory => Ok(Place::Memory(RamStore::new())),
            Backend::Sqlite => Ok(Place::File(Arc::new(TempDir::new()?))),
            Backend::Postgres | Backend::Mysql => self.create("").await,
        }
    }

    /// A store as `load` leaves it. With `--keep`, `load` is called only once for each name.
    pub async fn loaded(
        &self,
        name: &str,
        load: impl AsyncFnOnce(&Place) -> Outcome,
    ) -> Outcome<Place> {
        if !self.keep {
            let place = self.empty().await?;
            load(&place).await?;
            return Ok(place);
        }
        let server = self.engine.server.as_ref().filter(|url| is_postgres(url));
        let server = server.ok_or("--keep needs the URL of a PostgreSQL server")?;
        let kept = format!("campanile_bench_kept_{name}");
        let found = sqlx::query("SELECT FROM pg_database WHERE datname = $1").bind(&kept);
        if found.fetch_optional(&mut PgConnection::connect(server.as_str()).await?).await?.is_none()
        {
            let place = self.empty().await?;
            load(&place).await?;
            let loaded = self.created.lock().last().cloned().ok_or("no database was created")?;
            self.execute(&format!("ALTER DATABASE {loaded} ALLOW_CONNECTIONS false")).await?;
            let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname";
            self.execute(&format!("{end} = '{loaded}'")).await?;
            self.execute(&format!("ALTER DATABASE {loaded} RENAME TO {kept}")).await?;
        }
        // The default strategy would write the whole copy to the log as well.
        self.create(&format!("TEMPLATE {kept} STRATEGY file_copy")).await
    }

    /// Drops the databases made so far.
    pub async fn clear(&self) -> Outcome {
        let force = if self.engine.backend == Backend::Postgres { "WITH (FORCE)" } else { "" };
        let created = std::mem::take(&mut *self.created.lock());
        for name in created {
            self.execute(&format!("DROP DATABASE IF EXISTS {name} {force}")).await?;
        }
        Ok(())
    }

    async fn create(&self, clauses: &str) -> Outcome<Place> {
        let name = format!("campanile_bench_{}", Uuid::new_v4().simple());
        self.execute(&format!("CREATE DATABASE {name} {clauses}")).await?;
        let mut url = self.server().await?;
        url.set_path(&name);
        self.created.lock().push(name);
        Ok(Place::Served(url))
    }

    /// The server that was named, or else the throwaway one.
    pub async fn server(&self) -> Outcome<Url> {
        if let Some(url) = &self.engine.server {
            return Ok(url.clone());
        }
        let port = self.throwaway.get_or_try_init(|| self.start_server()).await?.port();
        Ok(Url::parse(&match self.engine.backend {
            Backend::Postgres => format!("postgres://postgres@127.0.0.1:{port}/postgres"),
            _ => format!("mysql://root@127.0.0.1:{port}/mysql"),
        })?)
    }

    async fn execute(&self, sql: &str) -> Outcome {
        let (server, statement) = (self.server().await?, sqlx::raw_sql(AssertSqlSafe(sql)));
        if is_postgres(&server) {
            statement.execute(&mut PgConnection::connect(server.as_str()).await?).await?;
        } else {
            statement.execute(&mut MySqlConnection::connect(server.as_str()).await?).await?;
        }
        Ok(())
    }
}

pub fn is_postgres(url: &Url) -> bool {
    url.scheme().starts_with("postgres")
}
