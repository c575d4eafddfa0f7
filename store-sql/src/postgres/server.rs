//! Connecting to PostgreSQL.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use campanile::store::{StoreResult, async_trait};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Executor, PgPool, Row as _};

use super::dialect::DIALECT;
use super::driver::fault;
use super::listen;
use crate::dialect::Dialect;
use crate::driver::Driver;
use crate::endpoint::{Connection, Endpoint, Locate};
use crate::fault::{Fault, Outcome};
use crate::inbox::Inbox;
use crate::notice::Notifier;
use crate::url::server_options;

const OLDEST_MAJOR_VERSION: u32 = 13;

/// The first two free the locks of a frozen client before a waiter gives up. The planner's keep
/// a plan that was made for an empty table good for a full one.
macro_rules! settings {
    ($set:literal) => {
        settings!($set:
            "idle_in_transaction_session_timeout = '4s'",
            "tcp_user_timeout = '4s'",
            "lock_timeout = '5s'",
            "statement_timeout = '9s'",
            "enable_seqscan = off",
            "enable_bitmapscan = off",
            "enable_sort = off",
            "plan_cache_mode = force_generic_plan",
            "max_parallel_workers_per_gather = 0",
            "jit = off",
            "client_min_messages = error"
        )
    };
    ($set:literal: $($setting:literal),+) => { concat!($("; ", $set, " ", $setting),+) };
}

const SET_UP_SESSION: &str =
    concat!("SET default_transaction_isolation = 'read committed'", settings!("SET"));
const BEGIN_BEHIND_POOLER: &str =
    concat!("BEGIN ISOLATION LEVEL READ COMMITTED", settings!("SET LOCAL"));

/// Only a server that we logged in to ourselves has our start-up parameters as coming from its
/// client. A pooler logs in by itself, and passes them on with `SET`.
const INSPECT: &str = "SELECT count(*) = 3, current_setting('server_encoding') FROM pg_settings \
    WHERE name IN ('application_name', 'DateStyle', 'TimeZone') AND source = 'client'";

struct Server {
    options: Box<dyn Fn() -> PgConnectOptions + Send + Sync>,
    is_behind_pooler: AtomicBool,
}

impl Server {
    fn at(options: impl Fn() -> PgConnectOptions + Send + Sync + 'static) -> Arc<dyn Endpoint> {
        Arc::new(Self { options: Box::new(options), is_behind_pooler: AtomicBool::new(false) })
    }

    fn options(&self) -> PgConnectOptions {
        let options = (self.options)();
        let name = options.get_application_name().unwrap_or("campanile").to_owned();
        // PgBouncer refuses `extra_float_digits`.
        options.application_name(&name).extra_float_digits(None).disable_statement_logging()
    }
}

#[async_trait]
impl Endpoint for Server {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn location(&self) -> String {
        let options = self.options();
        let socket = options.get_socket().map(|socket| socket.display().to_string());
        let (user, port) = (options.get_username(), options.get_port());
        let host = socket.as_deref().unwrap_or(options.get_host());
        format!("postgres://{user}@{host}:{port}/{}", options.get_database().unwrap_or(user))
    }

    async fn dial(&self) -> Outcome<Connection> {
        let mut connection = self.options().connect().await.map_err(fault)?;
        let major = connection.server_version_num().unwrap_or_default() / 10_000;
        if major < OLDEST_MAJOR_VERSION {
            let cause = format!("PostgreSQL {major} is too old; {OLDEST_MAJOR_VERSION} is needed");
            return Err(Fault::Refused(cause));
        }
        let facts = connection.fetch_one(sqlx::raw_sql(INSPECT)).await.map_err(fault)?;
        let is_direct: bool = facts.try_get(0).map_err(fault)?;
        let encoding: &str = facts.try_get(1).map_err(fault)?;
        if !matches!(encoding, "UTF8" | "SQL_ASCII") {
            return Err(Fault::Refused(format!("the database's encoding is {encoding}, not UTF8")));
        }
        if is_direct {
            connection.script(SET_UP_SESSION).await?;
        }
        self.is_behind_pooler.store(!is_direct, Ordering::Relaxed);
        let pooler_begin = (!is_direct).then_some(BEGIN_BEHIND_POOLER);
        Ok(Connection { driver: Box::new(connection), pooler_begin })
    }

    fn is_behind_pooler(&self) -> bool {
        self.is_behind_pooler.load(Ordering::Relaxed)
    }

    async fn watch(&self, notifier: &dyn Notifier, inbox: &Inbox) {
        // A pooler would leave our LISTEN on a connection that it gives to others.
        if !self.is_behind_pooler() {
            listen::keep_listening(|| self.options(), notifier, inbox).await;
        }
    }
}

pub(crate) fn from_url(url: &str) -> StoreResult<Arc<dyn Endpoint>> {
    server_options::<PgConnectOptions>(url)?.locate()
}

impl Locate for PgConnectOptions {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        Ok(Server::at(move || self.clone()))
    }
}

impl Locate for &PgPool {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        let pool = self.clone();
        Ok(Server::at(move || (*pool.connect_options()).clone()))
    }
}
