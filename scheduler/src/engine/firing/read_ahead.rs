//! Reading the followers of a few jobs while the commit that starts those jobs is on its way.
//!
//! If the jobs are brief, their ends then need no read of their own, and a link of a chain costs one
//! round trip. What was read is only a guess, which the commit that uses it checks.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::model::{Record, RecordId};
use crate::repository::{Repository, Txn};
use crate::rules::handover;
use crate::store::Lock;

/// For more records than this, the round trip is a small part of the cost.
const MOST_RECORDS: usize = 16;
/// The older a guess, the likelier it is wrong, and a wrong one costs a whole transaction.
const FRESH_FOR: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct ReadAhead(Mutex<Option<(Instant, Vec<Record>)>>);

impl ReadAhead {
    /// What is worth reading while a transaction commits these runs.
    pub fn wanted(txn: &Txn<'_>, runs: &[(RecordId, i64)]) -> Vec<RecordId> {
        if !txn.is_optimistic() || runs.len() > MOST_RECORDS {
            return Vec::new();
        }
        let jobs = runs.iter().filter_map(|(id, _)| txn.records.job(id));
        // The commit may change what it has loaded.
        let followers = jobs.flat_map(handover::followers).filter(|id| !txn.records.is_loaded(id));
        let mut ids = Vec::from_iter(followers.take(MOST_RECORDS + 1));
        ids.sort_unstable();
        ids.dedup();
        if ids.len() > MOST_RECORDS { Vec::new() } else { ids }
    }

    /// A read that fails only leaves nothing to guess with.
    pub async fn read(&self, repository: &Repository, ids: &[RecordId]) {
        if !ids.is_empty() {
            let records = async { repository.read().await?.get(ids, Lock::None).await }.await;
            *self.0.lock() = records.ok().map(|records| (Instant::now(), records));
        }
    }

    /// Gives what was read to the next transaction, if that would not lock it anyway.
    pub fn hand_to(&self, txn: &mut Txn<'_>) {
        if let Some((read_at, records)) = self.0.lock().take()
            && txn.is_optimistic()
            && read_at.elapsed() < FRESH_FOR
        {
            records.into_iter().for_each(|record| txn.records.learn(record));
        }
    }
}
