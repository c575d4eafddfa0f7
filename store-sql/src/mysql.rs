//! MySQL and MariaDB, on InnoDB.

use std::sync::Arc;

use campanile::store::{StoreResult, async_trait};
use sqlx::error::DatabaseError;
use sqlx::mysql::{MySqlArguments, MySqlConnectOptions, MySqlDatabaseError, MySqlRow};
use sqlx::query::Query;
use sqlx::{ConnectOptions, MySql, MySqlConnection, MySqlPool};

use crate::dialect::{Connection, Dialect, Endpoint, Index};
use crate::driver::{
    Driver, Statement, Write, Writer, implement_driver, only, query_without_arrays,
};
use crate::fault::{Fault, Outcome};
use crate::outbox::Borrow;
use crate::schema::once;
use crate::source::{Locate, server_options};
use crate::stepwise::{self, Steps};

pub(crate) static DIALECT: Dialect = Dialect {
    name: "MySQL",
    // The short `wait_timeout` frees the locks of a frozen client. It would close idle
    // connections too, so it holds only during a transaction.
    begin: "SET SESSION wait_timeout = 4; START TRANSACTION",
    commit: "COMMIT; SET SESSION wait_timeout = DEFAULT",
    rollback: "ROLLBACK; SET SESSION wait_timeout = DEFAULT",
    join: None,
    writes_at_once: false,
    has_one_writer: false,
    has_arrays: false,
    notifies: false,
    clock: Some("TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6))"),
    operand: ("(", ")"),
    lock_waiting: " FOR UPDATE",
    lock_skipping: " FOR UPDATE SKIP LOCKED",
    unheld: "",
    locks_past_range: true,
    // InnoDB locks every row that it reads, so a scan or a sort would lock too many.
    through: |index| match index {
        Index::RecordKey | Index::RecordNotable | Index::PageKey => " FORCE INDEX (PRIMARY)",
        Index::RecordQueue => " FORCE INDEX (campanile_records_queue)",
        Index::PageShelf => " FORCE INDEX (campanile_history_shelf)",
        Index::PageTroubled => " FORCE INDEX (campanile_history_troubled)",
    },
    // It has no partial indexes.
    notable: "",
    contains: |whole, part| format!("INSTR({whole}, CAST({part} AS BINARY)) > 0"),
    integer: "SIGNED",
    // `GROUP BY` skips only while the statistics are fresh.
    heads: None,
    version: "SELECT CONCAT(IF(VERSION() LIKE '%MariaDB%', 'MariaDB ', 'MySQL '), \
              SUBSTRING_INDEX(VERSION(), '-', 1))",
    count_ledgers: "SELECT COUNT(*) FROM information_schema.tables \
                    WHERE table_schema = DATABASE() AND table_name = 'campanile_migrations'",
    lock_migrations: Some("SELECT GET_LOCK(LEFT(CONCAT('campanile.', DATABASE()), 64), 5)"),
    migrations: &[
        include_str!("../migrations/mysql/0000_ledger.sql"),
        include_str!("../migrations/mysql/0001_records.sql"),
    ],
};

static STEPS: Steps = Steps {
    dialect: &DIALECT,
    or_update: " ON DUPLICATE KEY UPDATE version = VALUES(version), queue = VALUES(queue), \
        at = VALUES(at), flags = VALUES(flags), state = VALUES(state)",
    and_spec: ", spec = VALUES(spec)",
    literal: |hex| format!("x'{hex}'"),
};

/// READ COMMITTED takes no gap locks, by which a claim would hold up inserts.
const SET_UP_SESSION: &str = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; \
    SET SESSION autocommit = 1, completion_type = 0, \
    sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', \
    innodb_lock_wait_timeout = 5, lock_wait_timeout = 5, \
    net_read_timeout = 4, net_write_timeout = 4";

struct Server(Box<dyn Fn() -> MySqlConnectOptions + Send + Sync>);

#[async_trait]
impl Endpoint for Server {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn location(&self) -> String {
        let options = (self.0)();
        let address = match options.get_socket() {
            Some(socket) => socket.display().to_string(),
            None => format!("{}:{}", options.get_host(), options.get_port()),
        };
        let (user, database) = (options.get_username(), options.get_database());
        format!("mysql://{user}@{address}/{}", database.unwrap_or_default())
    }

    async fn dial(&self) -> Outcome<Connection> {
        let options = (self.0)().charset("utf8mb4").disable_statement_logging();
        if options.get_database().is_none() {
            return Err(Fault::Refused("the URL names no database".into()));
        }
        let mut connection = options.connect().await.map_err(fault)?;
        let version = connection.fetch(&once("SELECT VERSION()")).await?;
        check_version(&String::from_utf8_lossy(only(&version)?.bytes(0)?))?;
        connection.script(SET_UP_SESSION).await?;
        Ok(Connection { driver: Box::new(connection), pooler_begin: None })
    }
}

/// Refuses a server without a working `SKIP LOCKED`.
fn check_version(version: &str) -> Outcome<()> {
    if version.contains("TiDB") {
        let cause = "TiDB is not supported: it accepts SKIP LOCKED and then locks nothing";
        return Err(Fault::Refused(cause.into()));
    }
    let (name, oldest @ [major, minor, patch]) =
        if version.contains("MariaDB") { ("MariaDB", [10, 6, 0]) } else { ("MySQL", [8, 0, 1]) };
    let number = version.split('-').next().unwrap_or_default();
    if number.split('.').map(|part| part.parse().unwrap_or(0_u32)).lt(oldest) {
        let cause = format!("{name} {number} is too old; {major}.{minor}.{patch} is needed");
        return Err(Fault::Refused(cause));
    }
    Ok(())
}

pub(crate) fn from_url(url: &str) -> StoreResult<Arc<dyn Endpoint>> {
    server_options::<MySqlConnectOptions>(url)?.locate()
}

impl Locate for MySqlConnectOptions {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        Ok(Arc::new(Server(Box::new(move || self.clone()))))
    }
}

impl Locate for &MySqlPool {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        let pool = self.clone();
        Ok(Arc::new(Server(Box::new(move || (*pool.connect_options()).clone()))))
    }
}

impl Borrow for MySqlConnection {
    fn driver(&mut self) -> (&mut dyn Driver, &'static Dialect) {
        (self, &DIALECT)
    }
}

implement_driver!(MySqlConnection, MySqlRow);

#[async_trait]
impl Writer for MySqlConnection {
    async fn write(&mut self, write: &Write<'_>) -> Outcome<()> {
        stepwise::write(self, &STEPS, write).await
    }
}

fn query(statement: &Statement) -> Query<'static, MySql, MySqlArguments> {
    query_without_arrays!(statement)
}

fn fault(error: sqlx::Error) -> Fault {
    Fault::of(error, classify)
}

/// By number, as most of these share one SQLSTATE.
fn classify(error: &dyn DatabaseError) -> Fault {
    let number = error.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number);
    let message = error.message().to_owned();
    match number.unwrap_or_default() {
        // Changed since the snapshot, duplicate key, lock wait timeout, deadlock.
        1020 | 1062 | 1205 | 1213 => Fault::Conflict,
        // Read-only.
        1290 | 1792 | 1836 => Fault::Declined(message),
        // Out of disk, memory, connections or statements; a Galera node that is not ready.
        1021 | 1037 | 1038 | 1040 | 1041 | 1047 | 1114 | 1135 | 1203 | 1226 | 1461 => {
            Fault::Declined(message)
        }
        // Shutting down, network errors, a failed commit, killed, timed out.
        1053 | 1152 | 1154..=1161 | 1180 | 1184 | 1317 | 1927 | 1969 | 3024 | 4031 => {
            Fault::Lost(message)
        }
        _ => Fault::Refused(message),
    }
}

#[cfg(test)]
mod tests {
    use super::check_version;

    #[test]
    fn only_servers_that_skip_locked_rows_are_accepted() {
        for version in ["8.0.1", "8.4.2", "9.1.0-commercial", "10.11.19-MariaDB-0+deb12u1"] {
            assert!(check_version(version).is_ok(), "{version}");
        }
        for version in ["5.7.44-log", "8.0.0", "10.5.27-MariaDB", "8.0.11-TiDB-v8.5.6"] {
            assert!(check_version(version).is_err(), "{version}");
        }
    }
}
