//! Connecting to PostgreSQL.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use campanile::store::{StoreResult, async_trait};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Executor, PgPool, Row as _};

use super::dialect::DIALECT;
use super::driver::fault;
use super::hosts::{Host, Hosts};
use super::search_path::SearchPath;
use super::{listen, url};
use crate::dialect::Dialect;
use crate::driver::Driver;
use crate::endpoint::{Connection, DIAL_DEADLINE, Endpoint, Locate};
use crate::fault::{Fault, Outcome};
use crate::mailbox::Mailbox;
use crate::notice::Notifier;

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
const INSPECT: &str = "SELECT \
    (SELECT count(*) = 3 FROM pg_settings WHERE source = 'client' \
     AND name IN ('application_name', 'DateStyle', 'TimeZone')) AS is_direct, \
    current_setting('transaction_read_only') = 'off' AS takes_writes, \
    current_setting('server_encoding') AS encoding, \
    current_setting('search_path') AS search_path, \
    current_schemas(false)::text[] AS usable, \
    ARRAY(SELECT nspname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace \
          WHERE relname = 'campanile_migrations' ORDER BY 1) AS stores";

struct Server {
    hosts: Hosts,
    is_behind_pooler: AtomicBool,
    told_of_other_stores: Once,
}

impl Server {
    fn among(hosts: Hosts) -> Arc<dyn Endpoint> {
        let is_behind_pooler = AtomicBool::new(false);
        Arc::new(Self { hosts, is_behind_pooler, told_of_other_stores: Once::new() })
    }

    /// The one server that a program's own options lead to.
    fn at(options: impl Fn() -> PgConnectOptions + Send + Sync + 'static) -> Arc<dyn Endpoint> {
        let host = Host::new(options(), move || Ok(options()));
        Self::among(Hosts::new(vec![host], false, DIAL_DEADLINE))
    }

    async fn dial_with(&self, options: PgConnectOptions) -> Outcome<Connection> {
        let mut connection = options.connect().await.map_err(login_fault)?;
        let major = connection.server_version_num().unwrap_or_default() / 10_000;
        if major < OLDEST_MAJOR_VERSION {
            let cause = format!("PostgreSQL {major} is too old; {OLDEST_MAJOR_VERSION} is needed");
            return Err(Fault::Refused(cause));
        }
        let facts = connection.fetch_one(sqlx::raw_sql(INSPECT)).await.map_err(fault)?;
        let takes_writes: bool = facts.try_get("takes_writes").map_err(fault)?;
        if self.hosts.must_write && !takes_writes {
            Driver::close(Box::new(connection)).await;
            return Err(Fault::Declined("the server is read-only".into()));
        }
        let encoding: &str = facts.try_get("encoding").map_err(fault)?;
        if !matches!(encoding, "UTF8" | "SQL_ASCII") {
            return Err(Fault::Refused(format!("the database's encoding is {encoding}, not UTF8")));
        }
        let path = SearchPath {
            setting: facts.try_get("search_path").map_err(fault)?,
            usable: facts.try_get("usable").map_err(fault)?,
            stores: facts.try_get("stores").map_err(fault)?,
        };
        path.check()?;
        if let ([schema, ..], [_, _, ..]) = (&path.usable[..], &path.stores[..]) {
            let all = path.stores.join(", ");
            self.told_of_other_stores.call_once(|| {
                tracing::warn!(schema, all, "the database holds more than one store");
            });
        }
        let is_direct: bool = facts.try_get("is_direct").map_err(fault)?;
        if is_direct {
            connection.script(SET_UP_SESSION).await?;
        }
        self.is_behind_pooler.store(!is_direct, Ordering::Relaxed);
        let pooler_begin = (!is_direct).then_some(BEGIN_BEHIND_POOLER);
        Ok(Connection { pooler_begin, ..Connection::new(connection) })
    }
}

fn login_fault(error: sqlx::Error) -> Fault {
    match &error {
        sqlx::Error::Protocol(cause) if cause.contains("authentication me") => Fault::Refused(
            "the server asks for a way to log in that is not supported, such as GSSAPI or OAuth; \
             give this user `scram-sha-256` or `cert` in pg_hba.conf"
                .into(),
        ),
        _ => url::SPELLING.refusal(&error).unwrap_or_else(|| fault(error)),
    }
}

#[async_trait]
impl Endpoint for Server {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn location(&self) -> String {
        self.hosts.location()
    }

    async fn dial(&self) -> Outcome<Connection> {
        self.hosts.search(|options| self.dial_with(options)).await
    }

    fn is_behind_pooler(&self) -> bool {
        self.is_behind_pooler.load(Ordering::Relaxed)
    }

    async fn watch(&self, notifier: &dyn Notifier, mailbox: &Mailbox) {
        // A pooler would leave our LISTEN on a connection that it gives to others.
        if !self.is_behind_pooler() {
            listen::keep_listening(&self.hosts, notifier, mailbox).await;
        }
    }
}

pub(crate) fn from_url(url: &str) -> StoreResult<Arc<dyn Endpoint>> {
    url::hosts(url).map(Server::among)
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
