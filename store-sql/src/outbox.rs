//! Work inside an application's own transaction.

use std::sync::Arc;

use campanile::store::{Changes, Enlist, StoreError, StoreResult, Transaction, async_trait};
use campanile::{Client, Context, Enlisted, Enqueue, Enqueued};

use crate::driver::{Borrow, Driver, Rows, Statement, Write};
use crate::fault::{Fault, Outcome, STATEMENT_DEADLINE, within};
use crate::shared::Shared;
use crate::store::SqlStore;
use crate::transaction::{Line, SqlTransaction};

/// An application's open sqlx transaction, or the connection that it is open on.
pub trait SqlConnection: Borrow + Send {}

impl<T: Borrow + Send> SqlConnection for T {}

/// Lets a [`Client`] of a [`SqlStore`] work inside the application's transaction.
pub trait InTransaction {
    /// A handle that enqueues jobs and changes triggers inside this transaction, which must be on
    /// the store's database.
    ///
    /// ```no_run
    /// # #[derive(serde::Serialize, serde::Deserialize)]
    /// # struct Digest;
    /// # impl campanile::Job for Digest { const KIND: &str = "digest"; }
    /// # #[cfg(feature = "postgres")]
    /// # async fn example(pool: sqlx::PgPool, client: campanile::Client) -> Result<(), Box<dyn std::error::Error>> {
    /// use campanile_store_sql::InTransaction;
    ///
    /// let mut tx = pool.begin().await?;
    /// sqlx::query("INSERT INTO tenants (name) VALUES ('acme')").execute(&mut *tx).await?;
    /// client.within(&mut tx).add(campanile::Trigger::cron("acme/digest", "0 8 * * *", Digest)).await?;
    /// tx.commit().await?;
    /// # Ok(())
    /// # }
    /// ```
    fn within<'a>(&'a self, transaction: &'a mut impl SqlConnection) -> Enlisted<'a>;
}

impl InTransaction for Client {
    fn within<'a>(&'a self, transaction: &'a mut impl SqlConnection) -> Enlisted<'a> {
        match self.store_as() {
            Some(store) => self.enlist(Borrowed { store, transaction }),
            None => self.enlist(Stranger),
        }
    }
}

/// Stands for the transaction where the client's store is of another sort.
struct Stranger;

#[async_trait]
impl Enlist for Stranger {
    async fn enlist<'a>(&'a mut self, _: &str) -> StoreResult<Box<dyn Transaction + 'a>> {
        Err(StoreError::Refused(
            "the client is not on a SqlStore, so it cannot join a sqlx transaction".into(),
        ))
    }
}

impl SqlStore {
    /// Enqueues a job inside the application's transaction, which must be on this store's
    /// database: a rollback leaves nothing, and a commit cannot lose the job.
    ///
    /// If it fails with [`campanile::Error::Store`], or its future is dropped, roll back.
    ///
    /// ```no_run
    /// # #[derive(serde::Serialize, serde::Deserialize)]
    /// # struct Receipt { order: i64 }
    /// # impl campanile::Job for Receipt { const KIND: &str = "receipt"; }
    /// # #[cfg(feature = "postgres")]
    /// # async fn example(pool: sqlx::PgPool) -> Result<(), Box<dyn std::error::Error>> {
    /// let store = campanile_store_sql::SqlStore::connect(&pool).await?;
    /// let client = campanile::Client::new(store.clone());
    ///
    /// let mut tx = pool.begin().await?;
    /// sqlx::query("INSERT INTO orders (id) VALUES (7)").execute(&mut *tx).await?;
    /// store.enqueue_in(&mut tx, &client, Receipt { order: 7 }).await?;
    /// tx.commit().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn enqueue_in(
        &self,
        transaction: &mut impl SqlConnection,
        client: &Client,
        job: impl Into<Enqueue>,
    ) -> campanile::Result<Enqueued> {
        Ok(self.enqueue_all_in(transaction, client, [job.into()]).await?.remove(0))
    }

    /// Like [`enqueue_in`](Self::enqueue_in), for many jobs in one step.
    pub async fn enqueue_all_in(
        &self,
        transaction: &mut impl SqlConnection,
        client: &Client,
        jobs: impl IntoIterator<Item = impl Into<Enqueue>>,
    ) -> campanile::Result<Vec<Enqueued>> {
        let jobs = jobs.into_iter().map(Into::into).collect();
        client.enqueue_within(&mut Borrowed { store: self, transaction }, jobs).await
    }

    /// Records a run's success inside its handler's own transaction, so that the handler's writes
    /// and the run's end commit together or not at all.
    ///
    /// Call it last, and commit at once: it locks the job. It fails if the run has been taken
    /// over, and after any failure the handler must roll back. What the handler returns after the
    /// commit is not stored: give a result to [`finish_in_with`](Self::finish_in_with).
    pub async fn finish_in<S>(
        &self,
        transaction: &mut impl SqlConnection,
        context: &Context<S>,
    ) -> campanile::Result<()> {
        self.finish_in_with(transaction, context, &()).await
    }

    /// Like [`finish_in`](Self::finish_in), with the result that [`Client::wait`] is to return.
    pub async fn finish_in_with<S>(
        &self,
        transaction: &mut impl SqlConnection,
        context: &Context<S>,
        result: &(impl serde::Serialize + Sync),
    ) -> campanile::Result<()> {
        context.finish_within(&mut Borrowed { store: self, transaction }, result).await
    }

    /// Writes a run's [checkpoint](Context::checkpoint) inside its handler's own transaction.
    ///
    /// Call it last, and commit at once: it locks the job. After any failure the handler must roll back.
    pub async fn checkpoint_in<S>(
        &self,
        transaction: &mut impl SqlConnection,
        context: &Context<S>,
        state: &(impl serde::Serialize + Sync),
    ) -> campanile::Result<()> {
        context.checkpoint_within(&mut Borrowed { store: self, transaction }, state).await
    }

    /// A store transaction that runs inside the application's own, on the store's database.
    ///
    /// Its `commit` applies the changes under a savepoint and sends no `COMMIT`, so they stand or
    /// fall with the application's. After [`StoreError::Conflict`] the application's transaction
    /// is as it was; after any other error, roll it back. No setting of the session is changed, so
    /// reads follow the transaction's own isolation level.
    pub fn within<'a>(
        &self,
        connection: &'a mut impl SqlConnection,
        namespace: &str,
    ) -> StoreResult<Box<dyn Transaction + 'a>> {
        let (driver, dialect) = connection.driver();
        let store = self.shared.clone();
        if dialect.name != store.dialect.name {
            let (theirs, ours) = (dialect.name, &store.location);
            let cause = format!("the transaction is on {theirs}, but the store is {ours}");
            return Err(StoreError::Refused(cause));
        }
        if !driver.in_transaction() {
            let cause = "the connection is not in a transaction; open one with sqlx's `begin`";
            return Err(StoreError::Refused(cause.into()));
        }
        SqlTransaction::over(Guest { store, driver, has_joined: false }, &self.shared, namespace)
    }
}

/// The application's transaction, as the engine enlists in it.
struct Borrowed<'a, C> {
    store: &'a SqlStore,
    transaction: &'a mut C,
}

#[async_trait]
impl<C: SqlConnection> Enlist for Borrowed<'_, C> {
    async fn enlist<'a>(&'a mut self, namespace: &str) -> StoreResult<Box<dyn Transaction + 'a>> {
        self.store.within(self.transaction, namespace)
    }
}

/// The store's statements on the application's connection.
struct Guest<'a> {
    store: Arc<Shared>,
    driver: &'a mut dyn Driver,
    has_joined: bool,
}

impl Guest<'_> {
    async fn join(&mut self) -> Outcome<()> {
        self.store.endpoint.check()?;
        if let Some(join) = self.store.dialect.join.filter(|_| !self.has_joined) {
            self.driver.script(join).await?;
        }
        self.has_joined = true;
        Ok(())
    }
}

/// Outside a savepoint, a deadlock or a lock timeout spoils the application's transaction.
fn fatal(fault: Fault) -> Fault {
    let Fault::Conflict = fault else { return fault };
    Fault::Declined("another transaction got in the way; roll this one back and try again".into())
}

#[async_trait]
impl Line for Guest<'_> {
    async fn read(&mut self, mut statement: Statement, _: bool) -> Outcome<Rows> {
        // The application's planner settings are not ours, so no plan of its making is kept.
        statement.reusable = false;
        let read = async {
            self.join().await?;
            self.driver.fetch(&statement).await
        };
        within(STATEMENT_DEADLINE, read).await.map_err(fatal)
    }

    async fn commit(&mut self, namespace: &str, changes: &Changes) -> StoreResult<()> {
        // Only inserts have no plan for the application's settings to spoil.
        let searches = changes.expect.len() + changes.update.len() + changes.delete.len() > 0;
        let reusable = !searches && !self.store.endpoint.is_behind_pooler();
        let write = async {
            self.join().await.map_err(fatal)?;
            let write = Write { namespace, changes, notice: None, reusable, as_guest: true };
            self.driver.write_nested(&write).await
        };
        within(STATEMENT_DEADLINE, write).await.map_err(|fault| fault.at(&self.store.location))?;
        if !changes.wake.is_empty() {
            self.store.bell.forewarn(namespace).await;
        }
        Ok(())
    }
}
