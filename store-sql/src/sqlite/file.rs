//! Opening a SQLite file.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use campanile::store::{StoreError, StoreResult, Wake, async_trait};
use parking_lot::Mutex;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, SqlitePool};
use tokio::time::sleep;
use uuid::Uuid;

use super::attendance::{self, extended, private_file};
use super::dialect::DIALECT;
use super::driver::fault;
use super::opened::Opened;
use crate::dialect::Dialect;
use crate::driver::{Driver, Statement, once, only};
use crate::endpoint::{Attendance, Connection, DIAL_DEADLINE, Endpoint, Locate};
use crate::fault::{Fault, Outcome, within};
use crate::mailbox::{Mailbox, POLL};
use crate::notice::Notifier;
use crate::parameters::{Parameter, Parameters, bad_url};

/// Before this, a write that races a checkpoint can corrupt the file.
const OLDEST_VERSION: [u32; 3] = [3, 51, 3];
/// How often a node asks whether another connection has committed.
const WATCH_EVERY: Duration = Duration::from_millis(50);

const PARAMETERS: &[Parameter] = &[
    Parameter::new(&["mode"]).one_of(&["rwc", "rw", "ro"]).advice("a store needs a file"),
    Parameter::new(&["cache"]).one_of(&["private"]),
    Parameter::new(&["immutable"]).one_of(&["false", "0"]).advice("nodes change the file"),
    Parameter::new(&["vfs"]),
];

struct File {
    options: SqliteConnectOptions,
    /// Set once the store is created or a node uses it. Until then it may be a copy that is only
    /// looked at, and is left in the mode that it has.
    needs_wal: AtomicBool,
    identity: Arc<Identity>,
}

/// Which file the store is, as all its connections must agree.
#[derive(Default)]
struct Identity {
    /// As the first connection found it.
    database: OnceLock<Opened>,
    /// Putting a file back would not bring back what others have done meanwhile, so this is final.
    loss: OnceLock<Fault>,
}

impl Identity {
    fn check(&self, companions: &[Opened]) -> Outcome<()> {
        let mut files = self.database.get().into_iter().chain(companions);
        if let Err(loss) = files.try_for_each(Opened::check) {
            self.loss.get_or_init(|| loss);
        }
        self.loss.get().cloned().map_or(Ok(()), Err)
    }
}

impl File {
    fn path(&self) -> &Path {
        self.options.get_filename()
    }

    async fn open(&self) -> Outcome<Connection> {
        self.check()?;
        if !self.path().try_exists().unwrap_or(true) {
            return Err(Fault::Refused("no such file; starting a node creates it".into()));
        }
        let (options, needs_wal) = (self.options.clone(), self.needs_wal.load(Ordering::Relaxed));
        let options =
            if needs_wal { options.journal_mode(SqliteJournalMode::Wal) } else { options };
        let mut connection = options.connect().await.map_err(fault)?;
        let version = text(&mut connection, "SELECT sqlite_version()").await?;
        if version.split('.').map(|part| part.parse().unwrap_or(0)).lt(OLDEST_VERSION) {
            let [major, minor, patch] = OLDEST_VERSION;
            let cause = format!("SQLite {version} is too old; {major}.{minor}.{patch} is needed");
            return Err(Fault::Refused(cause));
        }
        let is_wal = text(&mut connection, "PRAGMA journal_mode").await? == "wal";
        // SQLite reports no error when it cannot switch.
        if needs_wal && !is_wal {
            let cause = "the file cannot be put in WAL mode, which needs shared memory; keep it \
                         on a local disk, and name no `vfs`";
            return Err(Fault::Refused(cause.into()));
        }
        // A first read opens the log, which a file that has just been switched lacks until then.
        connection.script("PRAGMA schema_version").await?;
        let companions = self.note_files(is_wal).map_err(|it| Fault::Declined(it.to_string()))?;
        let identity = self.identity.clone();
        let check = Box::new(move || identity.check(&companions));
        Ok(Connection { file_check: Some(check), ..Connection::new(connection) })
    }

    /// Notes which files a new connection has open, and returns the log and its index. SQLite
    /// removes those after the last connection, so they need stay only for as long as this one.
    fn note_files(&self, is_wal: bool) -> io::Result<Vec<Opened>> {
        let database = Opened::at(self.path())?;
        self.identity.database.get_or_init(|| database);
        let real = self.path().canonicalize()?;
        let companions = ["-wal", "-shm"].map(|suffix| Opened::at(extended(real.as_ref(), suffix)));
        // Some choices of `vfs` keep the index in memory.
        Ok(companions.into_iter().flatten().filter(|_| is_wal).collect())
    }

    /// Puts the file in WAL mode, without which readers and the writer would block each other.
    async fn dial_in_wal(&self) -> Outcome<Connection> {
        self.needs_wal.store(true, Ordering::Relaxed);
        self.dial().await
    }

    async fn watch_commits(&self, mailbox: &Mailbox) -> Outcome<()> {
        let mut connection = self.dial().await?;
        let (ask, mut seen) = (Statement::new("PRAGMA data_version"), None);
        loop {
            connection.check()?;
            let version = only(&connection.driver.fetch(&ask).await?)?.int(0)?;
            mailbox.set_complete(true);
            if seen.replace(version).is_some_and(|seen| seen != version) {
                mailbox.deliver(Wake::Look);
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
        self.dial_in_wal().await?.driver.close().await;
        Ok(())
    }

    async fn dial(&self) -> Outcome<Connection> {
        within(DIAL_DEADLINE, self.open()).await
    }

    fn check(&self) -> Outcome<()> {
        self.identity.check(&[])
    }

    async fn watch(&self, _: &dyn Notifier, mailbox: &Mailbox) {
        while let Err(fault) = self.watch_commits(mailbox).await {
            tracing::debug!(?fault, "not watching for commits; polling");
            mailbox.set_complete(false);
            sleep(POLL).await;
        }
    }

    async fn attend(&self, namespace: &str, node: Uuid) -> Outcome<Option<Arc<dyn Attendance>>> {
        self.dial_in_wal().await?.driver.close().await;
        Ok(Some(Arc::new(attendance::NodeLock::take(self.path(), namespace, node)?)))
    }

    fn attends(&self, namespace: &str, node: Uuid) -> Outcome<Option<bool>> {
        attendance::attends(self.path(), namespace, node).map(Some)
    }
}

async fn text(connection: &mut dyn Driver, sql: &str) -> Outcome<String> {
    let rows = connection.fetch(&once(sql)).await?;
    Ok(String::from_utf8_lossy(only(&rows)?.bytes(0)?).into_owned())
}

pub(crate) fn from_url(url: &str) -> StoreResult<Arc<dyn Endpoint>> {
    Parameters::read(url.split_once('?').map_or("", |(_, query)| query), PARAMETERS)?;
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
        Ok(Arc::new(File { options, needs_wal: AtomicBool::new(false), identity: Arc::default() }))
    }
}

impl Locate for &SqlitePool {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        (*self.connect_options()).clone().locate()
    }
}
