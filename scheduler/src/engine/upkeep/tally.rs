//! Totals for charts: added up in memory, and stored now and then. A crash loses the last few
//! seconds of them, and nothing depends on them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::error::{Error, Result};
use crate::model::{HistoryRecord, Tally};
use crate::repository::Repository;
use crate::rules::tally;
use crate::store::{Lock, StoreError};

const EVERY: Duration = Duration::from_secs(5);

/// What this node has counted and not yet stored.
#[derive(Default)]
pub(crate) struct Counted {
    unsaved: Mutex<Tally>,
    begun: Notify,
}

impl Counted {
    pub fn count(&self, history: &[HistoryRecord]) {
        if !history.is_empty() {
            self.change(|unsaved| tally::count(unsaved, history));
        }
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
    }
}

pub(crate) async fn save(repository: &Repository, counter: &Counted) {
    let counted = std::mem::take(&mut *counter.unsaved.lock());
    if counted.0.is_empty() {
        return;
    }
    // A peer may just have made the hour's record, and then a second try finds it.
    let mut written = write(repository, &counted).await;
    if written == Err(Error::Store(StoreError::Conflict)) {
        written = write(repository, &counted).await;
    }
    // What may have been written is not written again.
    if !matches!(written, Ok(()) | Err(Error::Store(StoreError::InDoubt(_)))) {
        counter.change(|unsaved| {
            counted.0.into_iter().for_each(|(minute, totals)| tally::add(unsaved, minute, totals));
        });
    }
}

async fn write(repository: &Repository, counted: &Tally) -> Result<()> {
    let mut txn = repository.write().await?;
    txn.checks_cluster = false;
    txn.load(counted.0.keys().copied().map(Tally::id).collect(), Lock::Wait).await?;
    for (&minute, &totals) in &counted.0 {
        let id = Tally::id(minute);
        if txn.records.fault(&id).is_none() {
            tally::add(txn.records.edit_or_new(&id), minute, totals);
        }
    }
    txn.commit().await.map(drop)
}
