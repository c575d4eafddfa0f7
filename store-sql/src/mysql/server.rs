//! Connecting to MySQL and MariaDB.

use std::sync::Arc;

use campanile::store::{StoreResult, async_trait};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::{ConnectOptions, MySqlPool};

use super::dialect::DIALECT;
use super::driver::fault;
use crate::dialect::Dialect;
use crate::driver::{Driver, once, only};
use crate::endpoint::{Connection, Endpoint, Locate};
use crate::fault::{Fault, Outcome};
use crate::url::server_options;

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
