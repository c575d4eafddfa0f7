//! One claim: lock a batch of due entries, let the rules decide each, and start the runs.

use std::sync::Arc;

use tokio::time::sleep;

use super::agenda::{Found, Head};
use super::core::{Core, RETRY, Trouble};
use super::dispatch::Taken;
use super::launch::launch;
use super::run::Started;
use crate::error::{Error, Result};
use crate::model::key::SEPARATOR;
use crate::model::{Claim, Moment, QueueLane, Record, RecordId, Space};
use crate::repository::Txn;
use crate::rules::claim::{self, Step};
use crate::rules::{WorkingSet, dispatch};
use crate::store::{Lock, QueueRange, StoreError};

pub(super) struct Order {
    pub lane: QueueLane,
    /// The slots that are set aside for it.
    pub slots: usize,
    /// How many records to lock.
    pub limit: usize,
    /// The due queues, the most urgent first.
    pub heads: Vec<Head>,
}

/// A locked entry, and the index of its queue in the order.
struct Candidate {
    id: RecordId,
    at: Moment,
    head: usize,
}

/// The runs that a claim has started, with the record that lists them.
type Batch = Option<(Record, Vec<Started>)>;

pub(super) async fn claim(core: Arc<Core>, order: Order) -> Result<Taken> {
    let outcome = core.repository().retry(|_| attempt(&core, &order)).await;
    let (taken, batch) = match outcome {
        Ok((taken, batch)) => (Ok(taken), batch),
        Err(error) => (Err(error), None),
    };
    let started = batch.as_ref().map_or(0, |(_, runs)| runs.len());
    core.runs.free_slots(order.lane, order.slots - started);
    if let Some((record, runs)) = batch {
        launch(&core, order.lane, record, runs);
    }
    taken
}

async fn attempt(core: &Core, order: &Order) -> Result<(Taken, Batch)> {
    let mut txn = core.repository().write().await?;
    let (candidates, mut found) = lock_due(&mut txn, order).await?;
    txn.gather(Lock::Skip, |records, needed| {
        candidates.iter().for_each(|candidate| claim::needs(records, &candidate.id, needed));
    })
    .await?;
    let cluster = txn.records.cluster.clone();
    let Some(me) = cluster.node(core.host.id).filter(|_| !core.host.lease.secure_for().is_zero())
    else {
        return Ok((Taken::default(), None));
    };

    let (mut runs, mut moved) = (Vec::with_capacity(candidates.len().min(order.slots)), 0);
    for Candidate { id, at, head } in candidates {
        let has_slot = runs.len() < order.slots && me.takes_work();
        match claim::step(&mut txn.records, &id, me, has_slot) {
            Step::Started(job, number) => runs.push((job, number)),
            Step::Moved => moved += 1,
            Step::Broken(why) => {
                tracing::error!(
                    key = &*id.key,
                    why,
                    "a stored record cannot be used, and is stepped around"
                );
                moved += 1;
            }
            Step::Limited => found[head] = Some(Found::Limited),
            Step::NoSlot => match found[head] {
                Some(Found::More(first)) if first <= at => {}
                _ => found[head] = Some(Found::More(at)),
            },
        }
    }
    let found = order
        .heads
        .iter()
        .zip(found)
        .filter_map(|(head, found)| Some((head.queue.clone(), found?)));
    let taken = Taken { found: found.collect(), moved };
    let id = list_runs(&mut txn.records, core, &runs);
    let started = started_runs(&txn.records, core, &runs);

    match txn.commit_waking(|queue| !core.serves(queue, &cluster)).await {
        Ok(committed) => {
            core.claimed(&committed, &started);
            let record = id.and_then(|id| committed.record(&id).cloned());
            Ok((taken, record.map(|record| (record, started))))
        }
        Err(Error::Store(StoreError::InDoubt(why))) => {
            tracing::warn!(
                why,
                "a claim's commit went unanswered; finding out whether it was made"
            );
            core.look();
            let Some(id) = id else { return Ok((taken, None)) };
            let batch = read_back(core, &id, &runs).await;
            batch.iter().for_each(|(_, started)| core.observe_starts(started));
            Ok((taken, batch))
        }
        Err(error) => Err(error),
    }
}

/// Locks the most urgent due entries, and returns them in order with what each queue held.
async fn lock_due(
    txn: &mut Txn<'_>,
    order: &Order,
) -> Result<(Vec<Candidate>, Vec<Option<Found>>)> {
    let until = txn.records.now.into();
    let (mut candidates, mut found) = (Vec::<Candidate>::new(), vec![None; order.heads.len()]);
    let mut lowest = i16::MAX;
    for (index, head) in order.heads.iter().enumerate() {
        // A fire of higher priority may displace those locked so far; its equals only fill up.
        let outranks = order.lane == QueueLane::Scheduled && head.route.priority > lowest;
        let limit =
            if outranks { order.limit } else { order.limit.saturating_sub(candidates.len()) };
        // Beyond a group's limit, records would only be locked and let go again.
        let allowed =
            head.route.limited.as_ref().and_then(|group| txn.records.cluster.limit(group));
        let allowed =
            allowed.into_iter().flat_map(|limit| [limit.per_node, limit.cluster]).flatten();
        let limit = allowed.fold(limit, |limit, most| limit.min(most as usize + 1));
        let Some(from) = head.at.filter(|_| limit > 0) else { continue };
        let taken = txn
            .take(&QueueRange { queue: head.queue.clone(), from: from.into(), until, limit })
            .await?;
        found[index] = Some(match taken.last() {
            None => Found::Nothing,
            Some(&(_, last)) if taken.len() == limit => Found::More(last),
            Some(_) if taken[0].1 > from => Found::AllBehind,
            Some(_) => Found::All,
        });
        lowest = lowest.min(head.route.priority);
        candidates.extend(taken.into_iter().map(|(id, at)| Candidate { id, at, head: index }));
    }
    if order.heads.len() > 1 {
        candidates.sort_by_key(|candidate| {
            dispatch::order(&order.heads[candidate.head].route, candidate.at)
        });
    }
    Ok((candidates, found))
}

/// Stores the record by which peers find these runs should this node die.
fn list_runs(records: &mut WorkingSet, core: &Core, runs: &[(RecordId, i64)]) -> Option<RecordId> {
    runs.first()?;
    let node = core.host.id;
    let id = RecordId::new(Space::CLAIM, format!("{node}{SEPARATOR}{:016x}", records.stamp.0));
    records.put(&id, Claim { node, jobs: runs.iter().map(|(job, _)| job.clone()).collect() });
    Some(id)
}

/// Those of these runs that their jobs list as this node's.
fn started_runs(records: &WorkingSet, core: &Core, runs: &[(RecordId, i64)]) -> Vec<Started> {
    let mut started = Vec::with_capacity(runs.len());
    started.extend(runs.iter().filter_map(|(job, number)| {
        Started::find(records.row(job)?.record(records.stamp)?, *number, core.host.id)
    }));
    started
}

/// Finds out which runs of a claim exist, for as long as that takes. Locking their jobs waits out
/// a commit that is still on its way.
async fn read_back(core: &Core, id: &RecordId, runs: &[(RecordId, i64)]) -> Batch {
    let mut trouble = Trouble::default();
    loop {
        let read = async {
            let mut txn = core.repository().write().await?;
            txn.load(runs.iter().map(|(job, _)| job.clone()).collect(), Lock::Wait).await?;
            let record = txn.get(std::slice::from_ref(id), Lock::None).await?.pop();
            Ok(record.map(|record| (record, started_runs(&txn.records, core, runs))))
        };
        match trouble.note("reading a claim back", read.await) {
            Some(batch) => return batch,
            None => sleep(RETRY).await,
        }
    }
}
