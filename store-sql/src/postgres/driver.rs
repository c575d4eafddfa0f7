//! Statements on a PostgreSQL connection, and what its errors mean.

use std::fmt::Write as _;

use campanile::store::async_trait;
use sqlx::error::DatabaseError;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Postgres};

use super::dialect::DIALECT;
use super::write;
use crate::dialect::Dialect;
use crate::driver::{Borrow, Driver, Statement, Value, Write, Writer, implement_driver};
use crate::fault::{Fault, Outcome, STATEMENT_DEADLINE, within};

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
        within(STATEMENT_DEADLINE, async { self.execute(query).await.map(drop).map_err(fault) })
            .await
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

pub(super) fn fault(error: sqlx::Error) -> Fault {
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
