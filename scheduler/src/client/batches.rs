//! Storing, closing, cancelling and retrying batches.

use std::sync::Arc;

use serde::Serialize;

use super::dead_letters::DeadFilter;
use super::enqueue::{Enqueued, NewBatch};
use super::handle::Client;
use super::keys::lookup;
use super::operation::Operation;
use crate::define::{Batch, Enqueue};
use crate::error::{Error, Noun, Result};
use crate::model::{RecordId, Scope, StoredBatch};
use crate::rules::{batch, pause};
use crate::store::{Enlist, Lock};

/// A batch that has been stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct EnqueuedBatch {
    /// Its name.
    pub name: Arc<str>,
    /// The jobs that it was given, in order. A duplicate is not a member.
    pub jobs: Vec<Enqueued>,
    /// The jobs that follow its success or its end, in the order in which they were given.
    pub followers: Vec<Enqueued>,
}

impl AsRef<str> for EnqueuedBatch {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

impl Client {
    /// Stores a batch, its members and the jobs that follow it: all of them, or none. It fails with
    /// [`Error::Exists`] if the name is taken.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, kit| {
    /// let receipts = Batch::new("receipts-2027-03")
    ///     .jobs((1..=100).map(|order| Receipt { order }))
    ///     .on_success(Report { team: "billing".into() });
    /// let stored = client.enqueue_batch(receipts).await?;
    ///
    /// kit.run_until_idle().await;
    /// assert_eq!(client.wait(&stored.followers[0]).await?, JobEnd::Succeeded(()));
    /// # Ok(()) });
    /// ```
    pub async fn enqueue_batch(&self, batch: Batch) -> Result<EnqueuedBatch> {
        let (new, jobs) = self.take_apart(batch)?;
        let jobs = self.enqueue_with(Some(&new), jobs).await?;
        Ok(enqueued(new, jobs))
    }

    pub(super) async fn enqueue_batch_within<C: Enlist + ?Sized>(
        &self,
        open: &mut C,
        batch: Batch,
    ) -> Result<EnqueuedBatch> {
        let (new, jobs) = self.take_apart(batch)?;
        let jobs = self.enqueue_within_with(open, Some(&new), jobs).await?;
        Ok(enqueued(new, jobs))
    }

    fn take_apart(&self, batch: Batch) -> Result<(NewBatch, Vec<Enqueue>)> {
        Error::unless(batch.problems())?;
        let Batch { name, members: mut jobs, followers, open, ties } = batch;
        let (id, serial) = (RecordId::batch(name), self.repository.rng().i64(0..1 << 53));
        let new = NewBatch { id, serial, open, ties, members: jobs.len() };
        jobs.extend(followers);
        Ok((new, jobs))
    }

    /// Lets an [open](Batch::open) batch end as soon as none of its members waits or runs. Returns
    /// whether it was open.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let batch = client.enqueue_batch(Batch::new("receipts-2027-03").open()).await?;
    /// for orders in [1..100, 100..200] {
    ///     let part = orders.map(|order| Enqueue::new(Receipt { order }).in_batch(&batch));
    ///     client.enqueue_all(part).await?;
    /// }
    /// assert!(client.close_batch(&batch).await?);
    /// # Ok(()) });
    /// ```
    pub async fn close_batch(&self, name: impl AsRef<str>) -> Result<bool> {
        let id = &RecordId::batch(lookup(Noun::Batch, name.as_ref())?);
        self.apply(Operation::new("close", Noun::Batch, &id.key), |mut txn, _| async move {
            txn.load(vec![id.clone()], Lock::Wait).await?;
            let was_open = batch::close(&mut txn.records, id)?;
            Ok((txn, was_open))
        })
        .await
    }

    /// Cancels a batch, with the members that wait or run and whatever follows its success. Dead
    /// letters stay. Returns `false` if it had succeeded or been cancelled already.
    ///
    /// Members are cancelled a thousand at a time, and one that starts meanwhile is told to end.
    /// Pause a large batch first if none may start. Nodes finish what a dropped call has begun.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let batch = client.enqueue_batch(Batch::new("order-7").job(Receipt { order: 7 })).await?;
    /// assert!(client.cancel_batch(&batch).await?);
    /// assert_eq!(client.batch(&batch).await?.cancelled, 1);
    /// # Ok(()) });
    /// ```
    pub async fn cancel_batch(&self, name: impl AsRef<str>) -> Result<bool> {
        let id = &RecordId::batch(lookup(Noun::Batch, name.as_ref())?);
        let cancel = |mut txn: crate::repository::Txn<'static>, _| async move {
            txn.load(vec![id.clone()], Lock::Wait).await?;
            let records = &mut txn.records;
            let changes = records.get::<StoredBatch>(id).map(batch::can_cancel);
            let changes = changes.ok_or_else(|| records.missing(Noun::Batch, &id.key, id))?;
            let chore = batch::cancel(records, id);
            Ok((txn, (changes, chore)))
        };
        let (changed, chore) =
            self.apply(Operation::new("cancel", Noun::Batch, &id.key), cancel).await?;
        self.complete_chores(chore).await;
        self.lift_needless_pause(id).await;
        Ok(changed)
    }

    /// Ends the pause of a batch that has nothing left to hold back. If that fails, the pause does
    /// no harm, and goes with the batch.
    async fn lift_needless_pause(&self, id: &RecordId) {
        let scope = &Scope::Batch(id.key.clone());
        let lift = |_| async move {
            let mut txn = self.repository.write().await?;
            txn.refresh_cluster().await?;
            txn.load(vec![id.clone()], Lock::None).await?;
            if txn.records.get::<StoredBatch>(id).is_some_and(|batch| batch.ended.is_some()) {
                pause::end(&mut txn.records, scope)?;
            }
            txn.commit().await.map(drop)
        };
        let _ = self.repository.retry(lift).await;
    }

    /// [Retries](Self::retry_dead) the dead letters among a batch's members, and among those of the
    /// batches that are part of it. Returns how many there were.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, kit| {
    /// let batch = client.enqueue_batch(Batch::new("charges-2027-03").job(Charge)).await?;
    /// kit.run_until_idle().await;
    /// assert_eq!(client.batch(&batch).await?.state, BatchState::Failed);
    /// assert_eq!(client.retry_batch(&batch).await?, 1);
    /// # Ok(()) });
    /// ```
    pub async fn retry_batch(&self, name: impl AsRef<str>) -> Result<u64> {
        let id = RecordId::batch(lookup(Noun::Batch, name.as_ref())?);
        if self
            .repository
            .read()
            .await?
            .get(std::slice::from_ref(&id), Lock::None)
            .await?
            .is_empty()
        {
            return Err(Error::not_found(Noun::Batch, &id.key));
        }
        self.retry_dead_matching(&DeadFilter::default().batch(&*id.key)).await
    }
}

fn enqueued(batch: NewBatch, mut jobs: Vec<Enqueued>) -> EnqueuedBatch {
    let followers = jobs.split_off(batch.members);
    EnqueuedBatch { name: batch.id.key, jobs, followers }
}
