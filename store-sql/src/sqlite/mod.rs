//! SQLite.

mod attendance;

use std::fs::OpenOptions;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use campanile::store::{StoreError, StoreResult, Wake, async_trait};
use parking_lot::Mutex;
use sqlx::error::DatabaseError;
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteConnectOptions, SqliteRow, SqliteSynchronous};
use sqlx::{ConnectOptions, Sqlite, SqliteConnection, SqlitePool};
use tokio::time::sleep;
use uuid::Uuid;

use crate::dialect::{Connection, Dialect, Endpoint, Index};
use crate::driver::{
    Driver, Statement, Write, Writer, implement_driver, only, query_without_arrays,
};
use crate::fault::{Fault, Outcome};
use crate::outbox::Borrow;
use crate::presence::Attendance;
use crate::source::{Locate, bad_url};
use crate::stepwise::{self, Steps};
use crate::store::Shared;
use crate::wake::{Inbox, POLL};

/// Before this, a write that races a checkpoint can corrupt the file.
const OLDEST_VERSION: [u32; 3] = [3, 51, 3];
/// How often a node asks whether another connection has committed.
const WATCH_EVERY: Duration = Duration::from_millis(50);

pub(crate) static DIALECT: Dialect = Dialect {
    name: "SQLite",
    begin: "BEGIN IMMEDIATE",
    commit: "COMMIT",
    rollback: "ROLLBACK",
    // Takes the write lock: a transaction that has read first cannot wait for it.
    join: Some("DELETE FROM campanile_records WHERE 0"),
    writes_at_once: false,
    has_one_writer: true,
    has_arrays: false,
    notifies: false,
    clock: None,
    operand: ("", ""),
    lock_waiting: "",
    lock_skipping: "",
    unheld: "",
    locks_past_range: false,
    through: |index| match index {
        Index::RecordKey => " INDEXED BY campanile_records_key",
        Index::RecordNotable => " INDEXED BY campanile_records_notable",
        Index::RecordQueue => " INDEXED BY campanile_records_queue",
        Index::PageKey => " INDEXED BY campanile_history_key",
        Index::PageShelf => " INDEXED BY campanile_history_shelf",
        Index::PageTroubled => " INDEXED BY campanile_history_troubled",
    },
    notable: " AND flags & 10064 <> 0",
    contains: |whole, part| format!("instr({whole}, {part}) > 0"),
    integer: "INTEGER",
    heads: Some(
        "WITH RECURSIVE heads (name) AS (\
            SELECT (SELECT queue FROM campanile_records INDEXED BY campanile_records_queue \
                    WHERE queue >= ? AND queue < ? ORDER BY queue LIMIT 1) \
            UNION ALL \
            SELECT (SELECT queue FROM campanile_records INDEXED BY campanile_records_queue \
                    WHERE queue > name AND queue < ? ORDER BY queue LIMIT 1) \
            FROM heads WHERE name IS NOT NULL) \
            SELECT name, (SELECT at FROM campanile_records INDEXED BY campanile_records_queue \
                          WHERE queue = name ORDER BY at LIMIT 1) \
            FROM heads WHERE name IS NOT NULL",
    ),
    version: "SELECT 'SQLite ' || sqlite_version()",
    count_ledgers: "SELECT count(*) FROM sqlite_schema WHERE name = 'campanile_migrations'",
    lock_migrations: None,
    migrations: &[
        include_str!("../../migrations/sqlite/0000_ledger.sql"),
        include_str!("../../migrations/sqlite/0001_records.sql"),
    ],
};

static STEPS: Steps = Steps {
    dialect: &DIALECT,
    or_update: " ON CONFLICT (id) DO UPDATE SET version = excluded.version, \
        queue = excluded.queue, at = excluded.at, flags = excluded.flags, state = excluded.state",
    and_spec: ", spec = excluded.spec",
    literal: |hex| format!("CAST(x'{hex}' AS TEXT)"),
};

/// Changes `data_version` and nothing else, which is how other processes are woken.
const TOUCH: &str = "INSERT INTO campanile_migrations VALUES (0, 0); \
    DELETE FROM campanile_migrations WHERE version = 0";

struct File(SqliteConnectOptions);

impl File {
    fn path(&self) -> &Path {
        self.0.get_filename()
    }

    async fn watch_commits(&self, inbox: &Inbox) -> Outcome<()> {
        let mut connection = self.dial().await?;
        let (ask, mut seen) = (Statement::new("PRAGMA data_version"), None);
        loop {
            let version = only(&connection.driver.fetch(&ask).await?)?.int(0)?;
            inbox.set_complete(true);
            if seen.replace(version).is_some_and(|seen| seen != version) {
                inbox.deliver(Wake::Look);
            }
            sleep(WATCH_EVERY).await;
        }
    }
}

#[async_trait]
impl Endpoint for File {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn location(&self) -> String {
        format!("sqlite://{}", self.path().display())
    }

    async fn create(&self) -> Outcome<()> {
        // Closing any handle of a file drops the process's locks on it, so none may be taken yet.
        static CREATING: Mutex<()> = Mutex::new(());
        let created = {
            let _alone = CREATING.lock();
            private_file().create_new(true).open(self.path()).map(drop)
        };
        if let Some(error) = created.err().filter(|error| error.kind() != ErrorKind::AlreadyExists)
        {
            return Err(Fault::Refused(format!("cannot create the file: {error}")));
        }
        let mut connection = self.dial().await?;
        let switched = connection.driver.script("PRAGMA journal_mode = WAL").await;
        connection.driver.close().await;
        switched.map(drop)
    }

    async fn dial(&self) -> Outcome<Connection> {
        if !self.path().try_exists().unwrap_or(true) {
            return Err(Fault::Refused("no such file; starting a node creates it".into()));
        }
        let mut connection = self.0.connect().await.map_err(fault)?;
        let version = connection.fetch(&Statement::new("SELECT sqlite_version()")).await?;
        let version = String::from_utf8_lossy(only(&version)?.bytes(0)?).into_owned();
        if version.split('.').map(|part| part.parse().unwrap_or(0)).lt(OLDEST_VERSION) {
            let [major, minor, patch] = OLDEST_VERSION;
            let cause = format!("SQLite {version} is too old; {major}.{minor}.{patch} is needed");
            return Err(Fault::Refused(cause));
        }
        Ok(Connection { driver: Box::new(connection), pooler_begin: None })
    }

    async fn watch(&self, _: &Shared, inbox: &Inbox) {
        while let Err(fault) = self.watch_commits(inbox).await {
            tracing::debug!(?fault, "not watching for commits; polling");
            inbox.set_complete(false);
            sleep(POLL).await;
        }
    }

    fn attend(&self, namespace: &str, node: Uuid) -> Outcome<Option<Arc<dyn Attendance>>> {
        Ok(Some(Arc::new(attendance::NodeLock::take(self.path(), namespace, node)?)))
    }

    fn attends(&self, namespace: &str, node: Uuid) -> Outcome<Option<bool>> {
        attendance::attends(self.path(), namespace, node).map(Some)
    }
}

/// Options to write a file that only its owner may read.
fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

pub(crate) fn from_url(url: &str) -> StoreResult<Arc<dyn Endpoint>> {
    url.parse::<SqliteConnectOptions>().map_err(bad_url)?.locate()
}

impl Locate for SqliteConnectOptions {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        let name = self.get_filename().to_string_lossy();
        if name.is_empty() || name == ":memory:" || name.starts_with("file:") {
            let cause = "a SQLite store needs the path of a file, as in sqlite://campanile.db";
            return Err(StoreError::Refused(cause.into()));
        }
        // Later connections must find the same file, wherever the process has moved to.
        let path = std::path::absolute(self.get_filename()).map_err(bad_url)?;
        let options = self
            .filename(path)
            .in_memory(false)
            .shared_cache(false)
            .create_if_missing(false)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(5))
            .pragma("cache_size", "-16384")
            .pragma("journal_size_limit", "67108864")
            .row_buffer_size(1024)
            .disable_statement_logging();
        Ok(Arc::new(File(options)))
    }
}

impl Locate for &SqlitePool {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        (*self.connect_options()).clone().locate()
    }
}

impl Borrow for SqliteConnection {
    fn driver(&mut self) -> (&mut dyn Driver, &'static Dialect) {
        (self, &DIALECT)
    }
}

implement_driver!(SqliteConnection, SqliteRow);

#[async_trait]
impl Writer for SqliteConnection {
    async fn write(&mut self, write: &Write<'_>) -> Outcome<()> {
        stepwise::write(self, &STEPS, write).await?;
        let changes = write.changes;
        if !changes.wake.is_empty() && changes.insert.is_empty() && changes.update.is_empty() {
            self.script(TOUCH).await?;
        }
        Ok(())
    }
}

fn query(statement: &Statement) -> Query<'static, Sqlite, SqliteArguments> {
    query_without_arrays!(statement)
}

fn fault(error: sqlx::Error) -> Fault {
    Fault::of(error, classify)
}

fn classify(error: &dyn DatabaseError) -> Fault {
    let code: u32 = error.code().and_then(|code| code.parse().ok()).unwrap_or_default();
    let message = error.message().to_owned();
    match code & 0xff {
        _ if error.is_unique_violation() => Fault::Conflict,
        // BUSY, LOCKED and PROTOCOL.
        5 | 6 | 15 => Fault::Conflict,
        // NOMEM, READONLY and FULL.
        7 | 8 | 13 => Fault::Declined(message),
        // IOERR: a commit whose flush failed may be in the log all the same.
        10 => Fault::Lost(message),
        _ => Fault::Refused(message),
    }
}
