//! Connecting to MySQL and MariaDB.

use std::sync::Arc;

use campanile::store::{StoreResult, async_trait};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::{ConnectOptions, MySqlPool};

use super::dialect::DIALECT;
use super::driver::fault;
use super::url::{SPELLING, UrlOptions};
use crate::dialect::Dialect;
use crate::driver::{Driver, once, only};
use crate::endpoint::{Connection, DIAL_DEADLINE, Endpoint, Locate};
use crate::fault::{Fault, Outcome, STATEMENT_DEADLINE, within};

/// READ COMMITTED takes no gap locks, by which a claim would hold up inserts.
const SET_UP_SESSION: &str = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; \
    SET SESSION autocommit = 1, completion_type = 0, \
    sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', \
    innodb_lock_wait_timeout = 5, lock_wait_timeout = 5, \
    net_read_timeout = 4, net_write_timeout = 4";

/// Percona XtraDB Cluster refuses `GET_LOCK` and `LOCK TABLES`, and DDL ends a transaction. So the
/// lock on migrations is a row that a second connection inserts and never commits.
const CREATE_LOCK: &str =
    "CREATE TABLE IF NOT EXISTS campanile_migration_lock (id INTEGER PRIMARY KEY) ENGINE = InnoDB";
const COUNT_LOCKS: &str = "SELECT COUNT(*) FROM information_schema.tables \
    WHERE table_schema = DATABASE() AND table_name = 'campanile_migration_lock'";
const TAKE_LOCK: &str = "SET SESSION wait_timeout = 10; START TRANSACTION; \
    INSERT INTO campanile_migration_lock VALUES (1)";

struct Server {
    /// The options that it had at first, by which it is named.
    first: MySqlConnectOptions,
    options: Box<dyn Fn() -> Outcome<MySqlConnectOptions> + Send + Sync>,
}

impl Server {
    fn at(
        first: MySqlConnectOptions,
        options: impl Fn() -> Outcome<MySqlConnectOptions> + Send + Sync + 'static,
    ) -> Arc<dyn Endpoint> {
        Arc::new(Self { first, options: Box::new(options) })
    }

    async fn log_in(&self) -> Outcome<Connection> {
        let options = (self.options)()?;
        if options.get_database().is_none() {
            return Err(Fault::Refused("the URL names no database".into()));
        }
        // Setting the mode makes sqlx forget the certificate files that it has read.
        let mode = options.get_ssl_mode();
        let options = options.ssl_mode(mode).charset("utf8mb4").disable_statement_logging();
        let mut connection = options.connect().await.map_err(login_fault)?;
        let version = connection.fetch(&once("SELECT VERSION()")).await?;
        check_version(&String::from_utf8_lossy(only(&version)?.bytes(0)?))?;
        connection.script(SET_UP_SESSION).await?;
        Ok(Connection::new(connection))
    }
}

fn login_fault(error: sqlx::Error) -> Fault {
    let plugin = match &error {
        sqlx::Error::Protocol(cause) if cause.contains("cleartext_plugin") => {
            Some("mysql_clear_password")
        }
        sqlx::Error::Protocol(cause) => cause
            .strip_prefix("unknown authentication plugin: ")
            .and_then(|it| it.split(' ').next()),
        _ => None,
    };
    match plugin {
        Some(plugin) => Fault::Refused(format!(
            "the authentication plugin {plugin} is not supported; give this user \
             `caching_sha2_password` (MySQL) or `mysql_native_password` (MariaDB)"
        )),
        None => SPELLING.refusal(&error).unwrap_or_else(|| fault(error)),
    }
}

#[async_trait]
impl Endpoint for Server {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn location(&self) -> String {
        let options = &self.first;
        let address = match options.get_socket() {
            Some(socket) => socket.display().to_string(),
            None => format!("{}:{}", options.get_host(), options.get_port()),
        };
        let (user, database) = (options.get_username(), options.get_database());
        format!("mysql://{user}@{address}/{}", database.unwrap_or_default())
    }

    async fn dial(&self) -> Outcome<Connection> {
        within(DIAL_DEADLINE, self.log_in()).await
    }

    async fn lock_migrations(&self) -> Outcome<Option<Connection>> {
        let mut holder = self.dial().await?;
        let lock = async {
            // On Galera even DDL that does nothing aborts the transactions on its table.
            let count = holder.driver.fetch(&once(COUNT_LOCKS)).await?;
            if only(&count)?.int(0)? == 0 {
                holder.driver.script(CREATE_LOCK).await?;
            }
            holder.driver.script(TAKE_LOCK).await
        };
        within(STATEMENT_DEADLINE, lock).await?;
        Ok(Some(holder))
    }
}

/// Refuses a server without `JSON_TABLE` and a working `SKIP LOCKED`.
fn check_version(version: &str) -> Outcome<()> {
    if version.contains("TiDB") {
        let cause = "TiDB is not supported: it accepts SKIP LOCKED and then locks nothing";
        return Err(Fault::Refused(cause.into()));
    }
    let (name, oldest @ [major, minor, patch]) =
        if version.contains("MariaDB") { ("MariaDB", [10, 6, 0]) } else { ("MySQL", [8, 0, 13]) };
    let number = version.split('-').next().unwrap_or_default();
    if number.split('.').map(|part| part.parse().unwrap_or(0_u32)).lt(oldest) {
        let cause = format!("{name} {number} is too old; {major}.{minor}.{patch} is needed");
        return Err(Fault::Refused(cause));
    }
    Ok(())
}

pub(crate) fn from_url(url: &str) -> StoreResult<Arc<dyn Endpoint>> {
    let url = UrlOptions::parse(url)?;
    Ok(Server::at(url.plain.clone(), move || url.with_tls()))
}

impl Locate for MySqlConnectOptions {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        Ok(Server::at(self.clone(), move || Ok(self.clone())))
    }
}

impl Locate for &MySqlPool {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        let pool = self.clone();
        let options = move || (*pool.connect_options()).clone();
        Ok(Server::at(options(), move || Ok(options())))
    }
}

#[cfg(test)]
mod tests {
    use super::check_version;

    #[test]
    fn only_servers_that_skip_locked_rows_are_accepted() {
        for version in ["8.0.13", "8.4.2", "9.1.0-commercial", "10.11.19-MariaDB-0+deb12u1"] {
            assert!(check_version(version).is_ok(), "{version}");
        }
        for version in ["5.7.44-log", "8.0.3", "10.5.27-MariaDB", "8.0.11-TiDB-v8.5.6"] {
            assert!(check_version(version).is_err(), "{version}");
        }
    }
}
