//! One face for sqlx's three kinds of connection.

use campanile::store::{Changes, async_trait};

use crate::dialect::Dialect;
use crate::fault::{Fault, Outcome};

/// A connection of any dialect.
#[async_trait]
pub trait Driver: Writer {
    /// Runs statements that take no values, in one round trip, and counts the rows they changed.
    async fn script(&mut self, sql: &str) -> Outcome<u64>;

    /// Runs one statement.
    async fn fetch(&mut self, statement: &Statement) -> Outcome<Rows>;

    /// Writes under a savepoint, which is rolled back on failure or if the future is dropped.
    async fn write_nested(&mut self, write: &Write<'_>) -> Outcome<()>;

    /// Whether sqlx has opened a transaction on it.
    fn in_transaction(&self) -> bool;

    async fn ping(&mut self) -> Outcome<()>;

    async fn close(self: Box<Self>);
}

/// The part of a [`Driver`] that each dialect writes for itself.
#[async_trait]
pub trait Writer: Send {
    /// Sends the changes, and neither begins nor ends a transaction. Each statement has a deadline
    /// of its own, since on a slow network their sum says nothing about the server.
    async fn write(&mut self, write: &Write<'_>) -> Outcome<()>;
}

/// An application's connection, on which the store may run statements.
pub trait Borrow {
    fn driver(&mut self) -> (&mut dyn Driver, &'static Dialect);
}

impl<DB: sqlx::Database<Connection: Borrow>> Borrow for sqlx::Transaction<'_, DB> {
    fn driver(&mut self) -> (&mut dyn Driver, &'static Dialect) {
        (**self).driver()
    }
}

/// The changes of one commit.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub struct Write<'a> {
    pub(crate) namespace: &'a str,
    pub(crate) changes: &'a Changes,
    /// What to tell listening nodes as part of the commit.
    pub(crate) notice: Option<&'a str>,
    /// As [`Statement::reusable`].
    pub(crate) reusable: bool,
    /// Whether the connection is an application's, and so has none of the store's settings.
    pub(crate) as_guest: bool,
}

/// SQL with a `?` for each value.
pub struct Statement {
    pub(crate) sql: String,
    pub(crate) values: Vec<Value>,
    /// Whether the connection should keep it prepared.
    pub(crate) reusable: bool,
}

impl Statement {
    pub(crate) fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), values: Vec::new(), reusable: true }
    }

    /// Appends SQL and the values of its placeholders.
    pub(crate) fn push(&mut self, sql: &str, values: impl IntoIterator<Item = Value>) {
        self.sql.push_str(sql);
        self.values.extend(values);
    }
}

/// A statement that is not worth keeping prepared.
pub(crate) fn once(sql: &str) -> Statement {
    Statement { reusable: false, ..Statement::new(sql) }
}

#[allow(dead_code, reason = "no dialect uses every variant")]
pub(crate) enum Value {
    Null,
    Int(i64),
    Text(String),
    Bytes(Vec<u8>),
    /// One array on PostgreSQL; elsewhere one value for each text.
    Texts(Vec<String>),
}

pub(crate) type Rows = Vec<Box<dyn Row>>;

/// A row of integers and byte strings.
pub trait Row: Send {
    fn nullable_int(&self, column: usize) -> Outcome<Option<i64>>;

    fn nullable_bytes(&self, column: usize) -> Outcome<Option<&[u8]>>;

    fn int(&self, column: usize) -> Outcome<i64> {
        Ok(self.nullable_int(column)?.unwrap_or_default())
    }

    fn bytes(&self, column: usize) -> Outcome<&[u8]> {
        Ok(self.nullable_bytes(column)?.unwrap_or_default())
    }
}

/// The row of a statement that always gives one.
pub(crate) fn only(rows: &Rows) -> Outcome<&dyn Row> {
    rows.first().map(|row| &**row).ok_or_else(|| Fault::Lost("an answer had no row".into()))
}

/// Implements [`Driver`] and [`Row`] over a dialect's `query(&Statement)` and `fault(sqlx::Error)`.
macro_rules! implement_driver {
    ($connection:ty, $row:ty) => {
        #[campanile::store::async_trait]
        impl $crate::driver::Driver for $connection {
            async fn script(&mut self, sql: &str) -> Outcome<u64> {
                let script = sqlx::raw_sql(sqlx::AssertSqlSafe(sql));
                Ok(sqlx::Executor::execute(self, script).await.map_err(fault)?.rows_affected())
            }

            async fn fetch(&mut self, statement: &Statement) -> Outcome<$crate::driver::Rows> {
                let query = query(statement).persistent(statement.reusable);
                let rows = query.fetch_all(self).await.map_err(fault)?;
                Ok(rows.into_iter().map(|row| Box::new(row) as _).collect())
            }

            async fn write_nested(&mut self, write: &Write<'_>) -> Outcome<()> {
                let mut savepoint = sqlx::Connection::begin(self).await.map_err(fault)?;
                let Err(failure) = savepoint.write(write).await else {
                    return savepoint.commit().await.map_err(fault);
                };
                match (savepoint.rollback().await, failure) {
                    // InnoDB answers a deadlock by rolling back all of the transaction.
                    (Err(_), Fault::Conflict) => Err(Fault::Declined(
                        "the server rolled back the whole transaction to end a deadlock".into(),
                    )),
                    (_, failure) => Err(failure),
                }
            }

            fn in_transaction(&self) -> bool {
                sqlx::Connection::is_in_transaction(self)
            }

            async fn ping(&mut self) -> Outcome<()> {
                sqlx::Connection::ping(self).await.map_err(fault)
            }

            async fn close(self: Box<Self>) {
                // It is gone either way.
                let _ = sqlx::Connection::close(*self).await;
            }
        }

        impl $crate::driver::Row for $row {
            fn nullable_int(&self, column: usize) -> Outcome<Option<i64>> {
                sqlx::Row::try_get_unchecked(self, column).map_err(fault)
            }

            fn nullable_bytes(&self, column: usize) -> Outcome<Option<&[u8]>> {
                sqlx::Row::try_get_unchecked(self, column).map_err(fault)
            }
        }
    };
}
pub(crate) use implement_driver;

/// Builds the sqlx query of a statement, for a dialect that has no arrays.
#[cfg(any(feature = "mysql", feature = "sqlite"))]
macro_rules! query_without_arrays {
    ($statement:expr) => {{
        use $crate::driver::Value;
        let query = sqlx::query(sqlx::AssertSqlSafe($statement.sql.as_str()));
        $statement.values.iter().fold(query, |query, value| match value {
            Value::Null => query.bind(None::<i64>),
            Value::Int(int) => query.bind(int),
            Value::Text(text) => query.bind(text),
            Value::Bytes(bytes) => query.bind(bytes),
            Value::Texts(texts) => texts.iter().fold(query, |query, text| query.bind(text)),
        })
    }};
}
#[cfg(any(feature = "mysql", feature = "sqlite"))]
pub(crate) use query_without_arrays;
