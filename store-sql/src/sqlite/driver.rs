//! Statements on a SQLite connection, and what its errors mean.

use campanile::store::async_trait;
use sqlx::error::DatabaseError;
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::{Sqlite, SqliteConnection};

use super::dialect::{DIALECT, STEPS};
use crate::dialect::Dialect;
use crate::driver::{
    Borrow, Driver, Statement, Write, Writer, implement_driver, query_without_arrays,
};
use crate::fault::{Fault, Outcome};
use crate::stepwise;

/// Changes `data_version` and nothing else, which is how other processes are woken.
const TOUCH: &str = "INSERT INTO campanile_migrations VALUES (0, 0); \
    DELETE FROM campanile_migrations WHERE version = 0";

impl Borrow for SqliteConnection {
    fn driver(&mut self) -> (&mut dyn Driver, &'static Dialect) {
        (self, &DIALECT)
    }
}

implement_driver!(SqliteConnection, SqliteRow);

#[async_trait]
impl Writer for SqliteConnection {
    async fn write(&mut self, write: &Write<'_>) -> Outcome<()> {
        stepwise::write(self, &STEPS, write).await?;
        let changes = write.changes;
        if !changes.wake.is_empty() && changes.insert.is_empty() && changes.update.is_empty() {
            self.script(TOUCH).await?;
        }
        Ok(())
    }
}

fn query(statement: &Statement) -> Query<'static, Sqlite, SqliteArguments> {
    query_without_arrays!(statement)
}

pub(super) fn fault(error: sqlx::Error) -> Fault {
    Fault::of(error, classify)
}

fn classify(error: &dyn DatabaseError) -> Fault {
    let code: u32 = error.code().and_then(|code| code.parse().ok()).unwrap_or_default();
    let message = error.message().to_owned();
    match code & 0xff {
        _ if error.is_unique_violation() => Fault::Conflict,
        // BUSY, LOCKED and PROTOCOL.
        5 | 6 | 15 => Fault::Conflict,
        // NOMEM, READONLY and FULL.
        7 | 8 | 13 => Fault::Declined(message),
        // IOERR: a commit whose flush failed may be in the log all the same.
        10 => Fault::Lost(message),
        // CORRUPT and NOTADB. Copying over a file leaves no other trace.
        11 | 26 => Fault::Gone(format!("{message}; the file is damaged or was overwritten")),
        _ => Fault::Refused(message),
    }
}
