//! PostgreSQL.

mod listen;
mod values;
mod write;

use std::fmt::Write as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use campanile::store::{StoreResult, async_trait};
use sqlx::error::DatabaseError;
use sqlx::postgres::{PgArguments, PgConnectOptions, PgRow};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, PgConnection, PgPool, Postgres, Row as _};

use crate::dialect::{Connection, Dialect, Endpoint};
use crate::driver::{Driver, Statement, Value, Write, Writer, implement_driver};
use crate::fault::{Fault, Outcome};
use crate::outbox::Borrow;
use crate::source::{Locate, server_options};
use crate::store::Shared;
use crate::wake::Inbox;

const OLDEST_MAJOR_VERSION: u32 = 13;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "PostgreSQL",
    begin: "BEGIN",
    commit: "COMMIT",
    rollback: "ROLLBACK",
    join: None,
    writes_at_once: true,
    has_one_writer: false,
    has_arrays: true,
    notifies: true,
    clock: Some("(date_part('epoch', clock_timestamp()) * 1e6)::bigint"),
    operand: ("SELECT * FROM (", ") found"),
    lock_waiting: " FOR NO KEY UPDATE",
    lock_skipping: " FOR NO KEY UPDATE SKIP LOCKED",
    unheld: " AND xmax <> ALL (ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())::xid))",
    locks_past_range: false,
    through: |_| "",
    notable: " AND notable",
    contains: |whole, part| format!("position({part} IN {whole}) > 0"),
    integer: "bigint",
    heads: Some(
        "WITH RECURSIVE heads AS (\
            (SELECT queue, at FROM campanile_records \
             WHERE queue >= ? AND queue < ? ORDER BY queue, at LIMIT 1) \
            UNION ALL SELECT next.* FROM heads, LATERAL \
            (SELECT queue, at FROM campanile_records \
             WHERE queue > heads.queue AND queue < ? ORDER BY queue, at LIMIT 1) next\
            ) SELECT * FROM heads",
    ),
    version: "SELECT 'PostgreSQL ' || current_setting('server_version')",
    count_ledgers: "SELECT count(to_regclass('campanile_migrations'))",
    // The key spells "campanil".
    lock_migrations: Some("SELECT 1 FROM pg_advisory_xact_lock(7161124838205057388)"),
    migrations: &[
        include_str!("../../migrations/postgres/0000_ledger.sql"),
        include_str!("../../migrations/postgres/0001_records.sql"),
    ],
};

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

    async fn watch(&self, store: &Shared, inbox: &Inbox) {
        // A pooler would leave our LISTEN on a connection that it gives to others.
        if !self.is_behind_pooler() {
            listen::keep_listening(self, store, inbox).await;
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

impl Borrow for PgConnection {
    fn driver(&mut self) -> (&mut dyn Driver, &'static Dialect) {
        (self, &DIALECT)
    }
}

implement_driver!(PgConnection, PgRow);

#[async_trait]
impl Writer for PgConnection {
    async fn write(&mut self, write: &Write<'_>) -> Outcome<()> {
        let query = write::query(write).map_err(|error| fault(sqlx::Error::Encode(error)))?;
        self.execute(query).await.map(drop).map_err(fault)
    }
}

fn query(statement: &Statement) -> Query<'static, Postgres, PgArguments> {
    let mut sql = String::with_capacity(statement.sql.len() + 16);
    for (number, part) in statement.sql.split('?').enumerate() {
        if number > 0 {
            let _ = write!(sql, "${number}");
        }
        sql.push_str(part);
    }
    statement.values.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, value| match value {
        Value::Null => query.bind(None::<i64>),
        Value::Int(int) => query.bind(int),
        Value::Text(text) => query.bind(text),
        Value::Bytes(bytes) => query.bind(bytes),
        Value::Texts(texts) => query.bind(texts),
    })
}

fn fault(error: sqlx::Error) -> Fault {
    Fault::of(error, classify)
}

fn classify(error: &dyn DatabaseError) -> Fault {
    let (code, message) = (error.code().unwrap_or_default(), error.message().to_owned());
    match (&*code, code.get(..2).unwrap_or_default()) {
        _ if write::met_a_change(&code, &message) => Fault::Conflict,
        ("23505" | "40001" | "40P01" | "55P03", _) => Fault::Conflict,
        // Read-only, idle for too long, cancelled, starting up; out of resources; failing storage.
        ("25006" | "25P03" | "25P04" | "57014" | "57P03", _) | (_, "53" | "58") => {
            Fault::Declined(message)
        }
        // These end the session, which can happen after a commit.
        (_, "08" | "57" | "XX") => Fault::Lost(message),
        _ => Fault::Refused(message),
    }
}
