//! Totals for charts: added up in memory, and stored now and then. A crash loses the last few
//! seconds of them, so the peer that declares a node dead counts its last minutes again from history.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::error::{Error, Result};
use crate::inspect::series;
use crate::model::{HistoryRecord, Moment, Node, Tally, Totals};
use crate::repository::Repository;
use crate::rules::tally;
use crate::store::{Lock, StoreError};

const EVERY: Duration = Duration::from_secs(5);
/// By this long after a run was recorded, a live node has stored its count of it.
const SETTLING: Duration = Duration::from_secs(15);

/// What this node has counted and not yet stored.
#[derive(Default)]
pub(crate) struct Counted {
    unsaved: Mutex<Tally>,
    /// The minutes to count again.
    doubtful: Mutex<BTreeSet<i64>>,
    begun: Notify,
}

impl Counted {
    pub fn count(&self, history: &[HistoryRecord]) {
        if !history.is_empty() {
            self.change(|unsaved| tally::count(unsaved, history));
        }
    }

    /// Has the minutes counted again in which a dead node may have left totals unstored.
    pub fn recount_after(&self, dead: &Node) {
        let (first, last) = (dead.checked_in - SETTLING, dead.lease_ends());
        self.doubtful.lock().extend(Tally::minute_of(first)..=Tally::minute_of(last));
        self.begun.notify_one();
    }

    fn change(&self, change: impl FnOnce(&mut Tally)) {
        let mut unsaved = self.unsaved.lock();
        let was_empty = unsaved.0.is_empty();
        change(&mut unsaved);
        if was_empty && !unsaved.0.is_empty() {
            self.begun.notify_one();
        }
    }
}

pub(crate) async fn keep(repository: Repository, counter: Arc<Counted>) {
    loop {
        counter.begun.notified().await;
        sleep(EVERY).await;
        save(&repository, &counter).await;
        let doubtful = counter.doubtful.lock().clone();
        for minute in doubtful {
            match recount(&repository, minute).await {
                Ok(true) => _ = counter.doubtful.lock().remove(&minute),
                _ => counter.begun.notify_one(),
            }
        }
    }
}

/// Whether a minute has been over for so long that its totals may have been counted again.
fn is_settled(minute: i64, now: Moment) -> bool {
    Tally::start_of(minute + 1) + SETTLING <= now
}

/// Returns `false` if it is too early: a live node may still add to the minute.
async fn recount(repository: &Repository, minute: i64) -> Result<bool> {
    let now = repository.clock.now();
    if !is_settled(minute, now) {
        return Ok(false);
    }
    let totals = series::recount(&mut repository.read().await?, minute, now - SETTLING).await?;
    if let Some(totals) = totals.filter(|it| it.runs > 0 || it.missed > 0) {
        write(repository, &Tally::of([(minute, totals)].into()), tally::mend).await?;
    }
    Ok(totals.is_some())
}

pub(crate) async fn save(repository: &Repository, counter: &Counted) {
    let counted = std::mem::take(&mut *counter.unsaved.lock());
    if counted.0.is_empty() {
        return;
    }
    // A peer may just have made the hour's record, and then a second try finds it.
    let mut written = write(repository, &counted, tally::add).await;
    if written == Err(Error::Store(StoreError::Conflict)) {
        written = write(repository, &counted, tally::add).await;
    }
    // What may have been written is not written again.
    if !matches!(written, Ok(()) | Err(Error::Store(StoreError::InDoubt(_)))) {
        for (minute, totals) in counted.0 {
            // Peers may have taken this node for dead, and counted these already.
            match is_settled(minute, repository.clock.now()) {
                true => _ = counter.doubtful.lock().insert(minute),
                false => counter.change(|unsaved| tally::add(unsaved, minute, totals)),
            }
        }
    }
}

async fn write(
    repository: &Repository,
    counted: &Tally,
    merge: fn(&mut Tally, i64, Totals),
) -> Result<()> {
    let mut txn = repository.write().await?;
    txn.checks_cluster = false;
    txn.load(counted.0.keys().copied().map(Tally::id).collect(), Lock::Wait).await?;
    for (&minute, &totals) in &counted.0 {
        let id = Tally::id(minute);
        if txn.records.fault(&id).is_none() {
            merge(txn.records.edit_or_new(&id), minute, totals);
        }
    }
    txn.commit().await.map(drop)
}
