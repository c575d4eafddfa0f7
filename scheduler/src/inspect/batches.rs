//! Batches and their progress.

use std::collections::{BTreeMap, BTreeSet};

use super::walk::{self, Pass};
use super::{BatchInfo, BatchState, Listing, Paging, PauseInfo, runs};
use crate::client::{Client, Poll, lookup};
use crate::error::{Error, Noun, Result};
use crate::model::{Key, RecordId, Space, StoredBatch};
use crate::repository::Txn;
use crate::rules::{WorkingSet, pause, ties};
use crate::store::Lock;

impl Client {
    /// A batch and its progress. The cost follows the number of runs in progress in the namespace,
    /// and not the size of the batch.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let receipts = (1..=100).map(|order| Receipt { order });
    /// client.enqueue_batch(Batch::new("receipts-2027-03").jobs(receipts)).await?;
    ///
    /// let progress = client.batch("receipts-2027-03").await?;
    /// assert_eq!((progress.waiting, progress.succeeded), (100, 0));
    /// # Ok(()) });
    /// ```
    pub async fn batch(&self, name: impl AsRef<str>) -> Result<BatchInfo> {
        let id = RecordId::batch(lookup(Noun::Batch, name.as_ref())?);
        let found = read(&mut self.look().await?, &id).await?;
        found.ok_or_else(|| Error::not_found(Noun::Batch, &id.key))
    }

    /// A page of batches, by name.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.enqueue_batch(Batch::new("receipts-2027-03").open()).await?;
    /// assert_eq!(client.batches(&Paging::default()).await?.items[0].state, BatchState::Open);
    /// # Ok(()) });
    /// ```
    pub async fn batches(&self, paging: &Paging) -> Result<Listing<BatchInfo>> {
        let mut txn = self.look().await?;
        let running = running_members(&mut txn).await?;
        let pick = |records: &WorkingSet, id: &RecordId| info(records, id, &running);
        walk::walk(&mut txn, &[Pass::over(Space::BATCH)], paging, pick).await
    }

    /// Waits until a batch has ended, however it went. Dropping the future only ends the waiting.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run_live(async |client| {
    /// let batch = client.enqueue_batch(Batch::new("order-7").job(Receipt { order: 7 })).await?;
    /// assert_eq!(client.wait_batch(&batch).await?.state, BatchState::Succeeded);
    /// # Ok(()) });
    /// ```
    pub async fn wait_batch(&self, name: impl AsRef<str>) -> Result<BatchInfo> {
        let id = RecordId::batch(lookup(Noun::Batch, name.as_ref())?);
        let mut poll = Poll::new();
        loop {
            let mut txn = self.repository.read().await?;
            txn.load(vec![id.clone()], Lock::None).await?;
            let batch = txn.records.get::<StoredBatch>(&id);
            let batch = batch.ok_or_else(|| txn.records.missing(Noun::Batch, &id.key, &id))?;
            if batch.ended.is_some() {
                txn.refresh_cluster().await?;
                let ended = info(&txn.records, &id, &Running::new());
                return ended.ok_or_else(|| Error::not_found(Noun::Batch, &id.key));
            }
            drop(txn);
            poll.wait().await;
        }
    }
}

/// For each batch, those of its members that are running.
type Running = BTreeMap<Key, BTreeSet<RecordId>>;

/// Claims list the runs in progress, so starting a member need not write to its batch.
pub(super) async fn running_members(txn: &mut Txn<'_>) -> Result<Running> {
    let mut jobs = runs::claimed(txn).await?;
    jobs.retain(|id| id.space == Space::ENQUEUED);
    txn.load(jobs.clone(), Lock::None).await?;
    jobs.retain(|id| txn.records.job(id).is_some_and(|job| !job.state.running.is_empty()));
    let mut running = Running::new();
    for job in jobs {
        let batches = ties::of(&txn.records, &job).map_or(&[][..], |ties| &ties.batches);
        let members = [job.clone()].into_iter().chain(batches.iter().cloned().map(RecordId::batch));
        for (batch, member) in batches.iter().zip(members) {
            running.entry(batch.clone()).or_default().insert(member);
        }
    }
    Ok(running)
}

/// `None` if there is no such batch.
pub(super) async fn read(txn: &mut Txn<'_>, id: &RecordId) -> Result<Option<BatchInfo>> {
    txn.load(vec![id.clone()], Lock::None).await?;
    let running = match txn.records.get::<StoredBatch>(id).is_some_and(|it| it.unfinished() > 0) {
        true => running_members(txn).await?,
        false => Running::new(),
    };
    Ok(info(&txn.records, id, &running))
}

pub(super) fn info(records: &WorkingSet, id: &RecordId, running: &Running) -> Option<BatchInfo> {
    let (stored, unknown) = (records.get::<StoredBatch>(id), StoredBatch::default());
    let batch = records.exists(id).then(|| stored.unwrap_or(&unknown))?;
    let [unfinished, succeeded, dead, cancelled] = batch.members();
    let running = running.get(&id.key).map_or(0, |it| it.len() as u64).min(unfinished);
    let names = [&id.key].into_iter().chain(&batch.ties.batches);
    let mut pauses = pause::of_batches(names, &records.cluster);
    let pause = pauses.find(|(_, pause)| pause.holds(records.now));
    Some(BatchInfo {
        name: id.key.to_string(),
        state: stored.map_or(BatchState::Unreadable, StoredBatch::state),
        total: batch.total,
        waiting: unfinished - running,
        running,
        succeeded,
        dead,
        cancelled,
        part_of: batch.ties.batches.first().map(|name| name.to_string()),
        created_at: stored.map(|batch| batch.created.into()),
        ended_at: batch.ended.map(|(_, at)| at.into()),
        pause: pause.map(|(scope, pause)| PauseInfo::of(scope, pause)),
        problem: records.fault(id).map(String::from),
    })
}
