//! Opening a SQLite file.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use campanile::store::{StoreError, StoreResult, Wake, async_trait};
use parking_lot::Mutex;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, SqlitePool};
use tokio::time::sleep;
use uuid::Uuid;

use super::attendance::{self, private_file};
use super::dialect::DIALECT;
use super::driver::fault;
use crate::dialect::Dialect;
use crate::driver::{Driver, Statement, only};
use crate::endpoint::{Attendance, Connection, Endpoint, Locate};
use crate::fault::{Fault, Outcome};
use crate::inbox::{Inbox, POLL};
use crate::notice::Notifier;
use crate::url::bad_url;

/// Before this, a write that races a checkpoint can corrupt the file.
const OLDEST_VERSION: [u32; 3] = [3, 51, 3];
/// How often a node asks whether another connection has committed.
const WATCH_EVERY: Duration = Duration::from_millis(50);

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

    async fn watch(&self, _: &dyn Notifier, inbox: &Inbox) {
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
