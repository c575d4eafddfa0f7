//! Changes inside a transaction that the caller will commit.

use super::batches::EnqueuedBatch;
use super::enqueue::{ENLISTED_TRIES, Enqueued};
use super::handle::Client;
use super::keys::lookup;
use super::operation::Operation;
use super::pauses::{Pause, check_scope, end_pause};
use super::schedules::{self, Edit};
use crate::define::{Batch, Declarations, Enqueue, JobDef, Trigger};
use crate::error::{Error, Noun, Result};
use crate::model::{RecordId, Scope};
use crate::repository::{Attempt, Txn};
use crate::rules::batch;
use crate::schedule::Timing;
use crate::store::{Enlist, Lock, StoreError};

/// A [`Client`] inside the caller's own database transaction, with which its changes stand or fall.
/// Each method does what the client's of that name does.
///
/// What a change touches stays locked until the transaction ends, so commit soon. If a call fails
/// with [`Error::Store`], or its future is dropped, roll back. Any other failure has changed nothing.
pub struct Enlisted<'a> {
    client: &'a Client,
    open: Box<dyn Enlist + 'a>,
}

impl std::fmt::Debug for Enlisted<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Enlisted").field("client", self.client).finish_non_exhaustive()
    }
}

impl Client {
    /// A handle whose changes are made inside a transaction that the caller will commit or roll
    /// back. A store's own crate offers this in a handier form.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |_, _| {
    /// # let transaction = Database::default();
    /// # let client = Client::new(transaction.clone());
    /// let daily = Trigger::cron("daily/ops", "0 8 * * *", Report { team: "ops".into() });
    /// client.enlist(transaction).add(daily).await?;
    /// # Ok(()) });
    /// ```
    pub fn enlist<'a>(&'a self, open: impl Enlist + 'a) -> Enlisted<'a> {
        Enlisted { client: self, open: Box::new(open) }
    }

    /// Its store, if that is of this type and [says so](crate::store::JobStore::as_any).
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// assert!(client.store_as::<Database>().is_none());
    /// # Ok(()) });
    /// ```
    pub fn store_as<S: 'static>(&self) -> Option<&S> {
        self.repository.store.as_any()?.downcast_ref()
    }
}

enum Change {
    Store(Declarations),
    Edit(Edit),
    Pause(Scope, Pause),
    Resume(Scope),
    CloseBatch(RecordId),
}

impl Enlisted<'_> {
    /// See [`Client::enqueue`].
    pub async fn enqueue(&mut self, job: impl Into<Enqueue>) -> Result<Enqueued> {
        Ok(self.enqueue_all([job.into()]).await?.remove(0))
    }

    /// See [`Client::enqueue_all`].
    pub async fn enqueue_all(
        &mut self,
        jobs: impl IntoIterator<Item = impl Into<Enqueue>>,
    ) -> Result<Vec<Enqueued>> {
        let jobs = jobs.into_iter().map(Into::into).collect();
        self.client.enqueue_within(&mut *self.open, jobs).await
    }

    /// See [`Client::enqueue_batch`].
    pub async fn enqueue_batch(&mut self, batch: Batch) -> Result<EnqueuedBatch> {
        self.client.enqueue_batch_within(&mut *self.open, batch).await
    }

    /// See [`Client::close_batch`].
    pub async fn close_batch(&mut self, name: &str) -> Result<bool> {
        self.apply(Change::CloseBatch(RecordId::batch(lookup(Noun::Batch, name)?))).await
    }

    /// See [`Client::add`]. A trigger that asks to [replace](Trigger::replace) another does.
    pub async fn add(&mut self, trigger: Trigger) -> Result<()> {
        self.add_all([trigger]).await
    }

    /// See [`Client::add_all`].
    pub async fn add_all(&mut self, triggers: impl IntoIterator<Item = Trigger>) -> Result<()> {
        self.apply(Change::Store(triggers.into_iter().collect())).await.map(drop)
    }

    /// See [`Client::add_job`].
    pub async fn add_job(&mut self, job: JobDef) -> Result<()> {
        let mut one = Declarations::new();
        one.job(job);
        self.apply(Change::Store(one)).await.map(drop)
    }

    /// See [`Client::reschedule`].
    pub async fn reschedule(&mut self, trigger: &str, timing: Timing) -> Result<()> {
        let edit = Edit::Reschedule(lookup(Noun::Trigger, trigger)?, Box::new(timing));
        self.apply(Change::Edit(edit)).await.map(drop)
    }

    /// See [`Client::delete_trigger`].
    pub async fn delete_trigger(&mut self, key: &str) -> Result<()> {
        self.apply(Change::Edit(Edit::DeleteTrigger(lookup(Noun::Trigger, key)?))).await.map(drop)
    }

    /// See [`Client::delete_job`].
    pub async fn delete_job(&mut self, key: &str) -> Result<()> {
        self.apply(Change::Edit(Edit::DeleteJob(lookup(Noun::Job, key)?))).await.map(drop)
    }

    /// See [`Client::pause`].
    pub async fn pause(&mut self, scope: Scope, terms: Pause) -> Result<()> {
        self.apply(Change::Pause(check_scope(scope)?, terms)).await.map(drop)
    }

    /// See [`Client::resume`].
    pub async fn resume(&mut self, scope: Scope) -> Result<bool> {
        self.apply(Change::Resume(check_scope(scope)?)).await
    }

    /// Says whether there was anything to change. Chores that follow are left to the nodes.
    async fn apply(&mut self, change: Change) -> Result<bool> {
        for _ in 0..ENLISTED_TRIES {
            // The caller may hold the pool's last connection, so nothing here asks for another.
            let mut txn = self.client.repository.enlist(&mut *self.open).await?;
            txn.refresh_cluster().await?;
            // The caller's snapshot may be older than the cluster state, and a claim mends a stale route.
            txn.checks_cluster = false;
            let (txn, changed) = change.make(self.client, txn).await?;
            match txn.commit().await {
                Err(Error::Store(StoreError::Conflict)) => {}
                done => return done.map(|_| changed),
            }
        }
        Err(StoreError::Conflict.into())
    }
}

impl Change {
    async fn make<'a>(&self, client: &Client, mut txn: Txn<'a>) -> Result<(Txn<'a>, bool)> {
        let (operation, changed) = match self {
            Self::Store(all) => {
                let plan = schedules::plan(all.clone(), &txn.records.cluster)?;
                (txn, _) =
                    schedules::write(txn, &plan, Attempt { first: false, in_doubt: false }).await?;
                (client.operator.as_ref().map(|_| schedules::operation(&plan)), true)
            }
            Self::Edit(edit) => {
                edit.make(&mut txn).await?;
                (Some(edit.operation()), true)
            }
            Self::Pause(scope, terms) => {
                client.begin_pause(&mut txn, scope, terms).await?;
                (Some(terms.operation(scope)), true)
            }
            Self::Resume(scope) => {
                (Some(Operation::of("resume", scope)), end_pause(&mut txn, scope).await?.is_some())
            }
            Self::CloseBatch(id) => {
                txn.load(vec![id.clone()], Lock::Wait).await?;
                let was_open = batch::close(&mut txn.records, id)?;
                (Some(Operation::new("close", Noun::Batch, &id.key)), was_open)
            }
        };
        if let Some((id, action)) = operation.map(|operation| client.action(operation)) {
            txn.records.put(&id, action);
        }
        Ok((txn, changed))
    }
}
