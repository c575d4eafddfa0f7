//! Mending a namespace whose settings cannot be read.

use std::collections::BTreeSet;

use super::handle::Client;
use super::operation::Operation;
use crate::error::Result;
use crate::model::{Chore, Flags, Queue, RecordId, Scope, Settings, Space, StoredPause, Via, Wait};
use crate::repository::Txn;
use crate::repository::retention::keeping_all;
use crate::store::{Lock, Scan};

const REASON: &str = "the settings were reset: set limits and pauses of groups again, then resume";

impl Client {
    /// Replaces the namespace's settings if they cannot be read, and says whether it did.
    ///
    /// That loses the pauses of groups and the limits that operators set. So it leaves everything
    /// paused: set those again, and then [resume](Self::resume) [`Scope::All`]. As after any pause,
    /// recurring triggers do not make up what falls within it.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// // These settings can be read, so they stay.
    /// assert!(!client.reset_settings().await?);
    /// # Ok(()) });
    /// ```
    pub async fn reset_settings(&self) -> Result<bool> {
        let id = &RecordId::settings();
        let reset = |attempt: crate::repository::Attempt| async move {
            let mut txn = self.repository.write().await?;
            txn.load(vec![id.clone()], Lock::Wait).await?;
            if txn.records.fault(id).is_none() {
                return Ok(attempt.in_doubt);
            }
            let now = txn.records.now;
            // Nobody can resume a pause that is lost, so what waits for one is let go here.
            for queue in paused_groups(&mut txn).await? {
                txn.records.add_chore(Chore::Release { queue: queue.0 }, Via::Any, now);
            }
            // The one that is lost may have been larger than the default.
            let retention = keeping_all(&mut *txn.tx).await?;
            let (reason, by) = (Some(REASON.into()), self.operator.clone());
            let pause = Some(StoredPause { reason, by, ..StoredPause::new(now) });
            // Nodes remember the lost epoch, which was read off the clock too and so is below this.
            let epoch = now.micros().unsigned_abs();
            txn.records.put(
                id,
                Settings {
                    epoch,
                    calendars_epoch: epoch,
                    declarations_epoch: epoch,
                    pause,
                    retention,
                    ..Settings::default()
                },
            );
            let (record, action) = self.action(Operation::of("reset", "the settings"));
            txn.records.put(&record, action);
            txn.commit().await.map(|_| true)
        };
        self.repository.retry(reset).await
    }
}

/// The queues in which something waits for the end of a group's pause.
async fn paused_groups(txn: &mut Txn<'_>) -> Result<BTreeSet<Queue>> {
    let (prefix, mut queues) = (Wait::Pause(Scope::group("")).queue().0, BTreeSet::new());
    for space in [Space::ENQUEUED, Space::JOB, Space::REQUEST] {
        let mut scan = Scan { with: Flags::PARKED, ..Scan::of(space) };
        loop {
            let records = txn.scan(&scan, 1000).await?;
            let Some(last) = records.last() else { break };
            scan.after = Some(last.id.key.clone());
            let found = records.into_iter().filter_map(|record| Some(record.place?.queue));
            queues.extend(found.filter(|queue| queue.0.starts_with(&*prefix)));
        }
    }
    Ok(queues)
}
