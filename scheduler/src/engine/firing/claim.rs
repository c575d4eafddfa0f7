//! One claim: lock a batch of due entries, let the rules decide each, and start the runs.

use std::sync::Arc;

use tokio::time::sleep;

use super::candidates::{self, Choice};
use super::dispatcher::{ClaimOrder, ClaimOutcome};
use super::launch::Launcher;
use crate::engine::node::host::Host;
use crate::engine::node::trouble::{RETRY, Trouble};
use crate::engine::publisher::Publisher;
use crate::engine::running::run::{Batch, Started};
use crate::engine::running::runs::Runs;
use crate::error::{Error, Result};
use crate::model::{Claim, QueueLane, Record, RecordId};
use crate::repository::{Committed, Txn};
use crate::store::{Lock, StoreError};

#[derive(Clone)]
pub(crate) struct Claimer {
    pub host: Arc<Host>,
    pub runs: Arc<Runs>,
    pub publisher: Publisher,
    pub launcher: Arc<Launcher>,
}

/// What identifies a claim that is under way.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    /// From [`Runs::begin_claim`].
    pub serial: u64,
    /// The term of the lease before its transaction began.
    pub term: u64,
    pub lane: QueueLane,
}

impl Claimer {
    /// `serial` is from [`Runs::begin_claim`].
    pub async fn claim(&self, order: &ClaimOrder, serial: u64) -> Result<ClaimOutcome> {
        let outcome = self.host.repository.retry(|_| self.attempt(order, serial)).await;
        self.runs.end_claim(serial);
        outcome
    }

    async fn attempt(&self, order: &ClaimOrder, serial: u64) -> Result<ClaimOutcome> {
        let host = &self.host;
        let ticket = Ticket { serial, term: host.lease.term(), lane: order.lane };
        let mut txn = match order.optimistic {
            true => host.repository.write_optimistically().await?,
            false => host.repository.write().await?,
        };
        let due = candidates::lock_due(&mut txn, order, host.id).await?;
        let cluster = txn.records.cluster.clone();
        let Some(me) = host.as_claimant(&cluster) else { return Ok(Default::default()) };
        let choice = candidates::choose(&mut txn, order, me, due).await?;
        match self.commit(txn, ticket, choice).await {
            (outcome, Ok(_) | Err(Error::Store(StoreError::InDoubt(_)))) => Ok(outcome),
            (_, Err(error)) => Err(error),
        }
    }

    /// Commits a transaction, and launches the runs that it has started. If the commit goes
    /// unanswered, it finds out which of them exist, and launches those.
    pub(super) async fn commit(
        &self,
        mut txn: Txn<'_>,
        Ticket { serial, term, lane }: Ticket,
        Choice { mut outcome, runs, calls_others }: Choice,
    ) -> (ClaimOutcome, Result<Committed>) {
        let Self { host, publisher, .. } = self;
        // By this record peers find the runs, should this node die.
        let id = RecordId::claim(host.id, serial);
        if !runs.is_empty() {
            let jobs = runs.iter().map(|(job, _)| job.clone()).collect();
            txn.records.put(&id, Claim { node: host.id, jobs });
        }
        self.runs.expect(serial, runs.clone());
        let (cluster, is_optimistic) = (txn.records.cluster.clone(), txn.is_optimistic());
        let committed =
            txn.commit_waking(|queue| calls_others || !host.serves(queue, &cluster)).await;
        let made = match &committed {
            Ok(committed) => {
                // The commit itself may have changed these jobs again, as by calling one from a line.
                let started = started_runs(host, &runs, |job| committed.record(job).cloned());
                publisher.claimed(committed, &started);
                committed.record(&id).map(|record| (record.clone(), started))
            }
            Err(Error::Store(StoreError::InDoubt(why))) => {
                tracing::warn!(
                    why,
                    "a claim's commit went unanswered; finding out whether it was made"
                );
                publisher.wakeups.look();
                let made = if runs.is_empty() {
                    None
                } else {
                    read_back(host, &id, &runs, is_optimistic).await
                };
                made.inspect(|(_, started)| publisher.observer.observe_starts(started))
            }
            Err(_) => None,
        };
        if let Some((record, started)) = made {
            outcome.started = started.len();
            let batch = Batch::new(host.clone(), (term, serial), lane, runs, Some(record));
            self.launcher.launch(host, self.runs.hold(batch, started));
        }
        (outcome, committed)
    }
}

/// Those of these runs that their jobs list as this node's.
fn started_runs(
    host: &Host,
    runs: &[(RecordId, i64)],
    record_of: impl Fn(&RecordId) -> Option<Record>,
) -> Vec<Started> {
    let mut started = Vec::with_capacity(runs.len());
    started.extend(
        runs.iter().filter_map(|(job, number)| Started::find(record_of(job)?, *number, host.id)),
    );
    started
}

/// Finds out whether a claim was made, and which of its runs exist, for as long as that takes.
/// Locking their jobs waits out a commit that is still on its way, unless that took no locks. So a
/// claim that has not been made is also kept from being made later.
async fn read_back(
    host: &Host,
    id: &RecordId,
    runs: &[(RecordId, i64)],
    was_optimistic: bool,
) -> Option<(Record, Vec<Started>)> {
    let mut trouble = Trouble::default();
    loop {
        let read = async {
            let mut txn = host.repository.write().await?;
            txn.load(runs.iter().map(|(job, _)| job.clone()).collect(), Lock::Wait).await?;
            let record = txn.get(std::slice::from_ref(id), Lock::None).await?.pop();
            if record.is_none() && was_optimistic {
                runs.iter().for_each(|(job, _)| txn.records.touch(job));
                txn.checks_cluster = false;
                return txn.commit().await.map(|_| None);
            }
            let record_of = |job: &RecordId| txn.records.row(job)?.record(txn.records.stamp);
            Ok(record.map(|record| (record, started_runs(host, runs, record_of))))
        };
        match trouble.note("reading a claim back", read.await) {
            Some(made) => return made,
            None => sleep(RETRY).await,
        }
    }
}
