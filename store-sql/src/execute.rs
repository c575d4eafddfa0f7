//! Statements on the store's own connections, alone or in a transaction, each with a deadline.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

use crate::dialect::Dialect;
use crate::driver::{Rows, Statement, Write};
use crate::fault::{ECHO_DEADLINE, Fault, Outcome, STATEMENT_DEADLINE, within};
use crate::pool::{Lease, Pool};

/// Runs a statement that may safely run twice, as a transaction of its own.
pub(crate) async fn fetch_alone(
    pool: &Arc<Pool>,
    dialect: &'static Dialect,
    mut statement: Statement,
) -> Outcome<Rows> {
    loop {
        let mut lease = pool.lease().await?;
        if !lease.connection.is_direct() {
            let mut open = Open::begin_on(lease, pool, dialect).await?;
            let rows = open.fetch(&mut statement).await?;
            return open.commit().await.map(|()| rows);
        }
        match within(STATEMENT_DEADLINE, lease.connection.driver.fetch(&statement)).await {
            Ok(rows) => {
                lease.release();
                return Ok(rows);
            }
            Err(fault) => discard_if_stale(lease, fault)?,
        }
    }
}

pub(crate) async fn write_alone(mut lease: Lease, write: Write<'_>) -> Outcome<()> {
    let written = lease.connection.driver.write(&write).await;
    match &written {
        Ok(()) | Err(Fault::Conflict) => lease.release(),
        Err(fault) => lease.discard(fault),
    }
    written
}

/// Gives up a connection, and passes on its fault unless another try is worth it: one that died
/// while it rested says nothing about the server.
fn discard_if_stale(lease: Lease, fault: Fault) -> Outcome<()> {
    let is_stale = !lease.is_new && matches!(fault, Fault::Lost(_));
    lease.discard(&fault);
    if is_stale { Ok(()) } else { Err(fault) }
}

/// An open transaction, rolled back when dropped.
pub(crate) struct Open {
    dialect: &'static Dialect,
    /// Taken out during each call, so that a dropped call closes the connection.
    lease: Option<Lease>,
}

impl Open {
    pub(crate) async fn begin(pool: &Arc<Pool>, dialect: &'static Dialect) -> Outcome<Self> {
        Self::begin_on(pool.lease().await?, pool, dialect).await
    }

    pub(crate) async fn begin_on(
        mut lease: Lease,
        pool: &Arc<Pool>,
        dialect: &'static Dialect,
    ) -> Outcome<Self> {
        loop {
            let begin = lease.connection.pooler_begin.unwrap_or(dialect.begin);
            match within(STATEMENT_DEADLINE, lease.connection.driver.script(begin)).await {
                Ok(_) => return Ok(Self { dialect, lease: Some(lease) }),
                Err(fault) => discard_if_stale(lease, fault)?,
            }
            lease = pool.lease().await?;
        }
    }

    pub(crate) async fn fetch(&mut self, statement: &mut Statement) -> Outcome<Rows> {
        let mut lease = self.take()?;
        statement.reusable &= lease.connection.is_direct();
        let rows = within(STATEMENT_DEADLINE, lease.connection.driver.fetch(statement)).await;
        self.settle(lease, rows).await
    }

    pub(crate) async fn script(&mut self, sql: &str) -> Outcome<()> {
        self.script_within(STATEMENT_DEADLINE, sql).await
    }

    pub(crate) async fn script_within(&mut self, deadline: Duration, sql: &str) -> Outcome<()> {
        let mut lease = self.take()?;
        let done = within(deadline, lease.connection.driver.script(sql)).await;
        self.settle(lease, done).await.map(drop)
    }

    pub(crate) async fn write(&mut self, mut write: Write<'_>) -> Outcome<()> {
        let mut lease = self.take()?;
        write.reusable &= lease.connection.is_direct();
        let done = lease.connection.driver.write(&write).await;
        self.settle(lease, done).await
    }

    pub(crate) async fn commit(mut self) -> Outcome<()> {
        self.lease.iter().try_for_each(|lease| lease.connection.check())?;
        self.script(self.dialect.commit).await?;
        self.take().map(Lease::release)
    }

    fn take(&mut self) -> Outcome<Lease> {
        self.lease.take().ok_or_else(|| Fault::Declined("the transaction was abandoned".into()))
    }

    /// Any error ends the transaction: InnoDB would run later statements outside of one.
    async fn settle<T>(&mut self, lease: Lease, outcome: Outcome<T>) -> Outcome<T> {
        match &outcome {
            Ok(_) => self.lease = Some(lease),
            Err(Fault::Conflict) => roll_back(lease, self.dialect).await,
            Err(fault) => lease.discard(fault),
        }
        outcome
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if let (Some(lease), Ok(runtime)) = (self.lease.take(), Handle::try_current()) {
            runtime.spawn(roll_back(lease, self.dialect));
        }
    }
}

async fn roll_back(mut lease: Lease, dialect: &'static Dialect) {
    // Short, as it keeps others from their turn and closing has the same effect.
    if within(ECHO_DEADLINE, lease.connection.driver.script(dialect.rollback)).await.is_ok() {
        lease.release();
    }
}
