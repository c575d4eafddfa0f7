//! Statements on a MySQL connection, and what its errors mean.

use campanile::store::async_trait;
use sqlx::error::DatabaseError;
use sqlx::mysql::{MySqlArguments, MySqlDatabaseError, MySqlRow};
use sqlx::query::Query;
use sqlx::{MySql, MySqlConnection};

use super::dialect::{DIALECT, STEPS};
use crate::dialect::Dialect;
use crate::driver::{
    Borrow, Driver, Statement, Write, Writer, implement_driver, query_without_arrays,
};
use crate::fault::{Fault, Outcome};
use crate::stepwise;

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

pub(super) fn fault(error: sqlx::Error) -> Fault {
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
