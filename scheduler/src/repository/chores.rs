//! Doing chores. Nodes do those that fall due; a client does its own at once.

use std::time::Duration;

use super::{Repository, Txn};
use crate::error::Result;
use crate::model::{
    Chore, Entry, Flags, Gate, Key, Queue, RecordId, Review, Space, StoredPipelineRun, Unique, Wait,
};
use crate::rules::chores::{self, BATCH};
use crate::rules::claim::WHILE_BROKEN;
use crate::rules::{alerts, edit, gates, pipeline, route, ties, unique, untie};
use crate::store::{Lock, Scan};

/// How long a chore waits for records that another transaction holds.
const WHILE_BUSY: Duration = Duration::from_millis(50);

impl Repository {
    /// Does a chore to its end, unless a node gets there first.
    pub async fn complete(&self, chore: &RecordId) -> Result<()> {
        loop {
            let step = self.retry(|_| async {
                let mut txn = self.write().await?;
                txn.refresh_cluster().await?;
                txn.load(vec![chore.clone()], Lock::Wait).await?;
                let moved = txn.perform(chore).await?;
                let more = txn.records.exists(chore) && moved > 0;
                txn.commit().await.map(|_| more)
            });
            if !step.await? {
                return Ok(());
            }
        }
    }
}

impl Txn<'_> {
    /// Does one batch of what a locked record of the chores lane asks for, and says how many
    /// records that took.
    pub async fn perform(&mut self, id: &RecordId) -> Result<usize> {
        let Some(chore) = self.records.get::<Chore>(id).cloned() else {
            self.tidy(id).await?;
            return Ok(1);
        };
        let (moved, more) = match chore {
            Chore::Release { queue } => {
                let (waiting, more) = self.take_waiting(Queue(queue), BATCH).await?;
                waiting.iter().for_each(|id| route::unpark(&mut self.records, id));
                (waiting.len(), more)
            }
            Chore::Follow { job, succeeded } => {
                let (waiting, more) = self.take_waiting(Wait::Success(job).queue(), BATCH).await?;
                let specs =
                    waiting.iter().filter_map(|id| self.records.job(id)).map(|job| &job.spec);
                self.load(specs.filter_map(|spec| unique::id(spec)).collect(), Lock::Wait).await?;
                waiting.iter().for_each(|id| chores::follow(&mut self.records, id, succeeded));
                (waiting.len(), more)
            }
            Chore::Deliver { notices } => {
                let count = notices.len();
                notices.into_iter().for_each(|notice| ties::notify(&mut self.records, notice));
                (count, false)
            }
            Chore::Announce { from, what, pages } => {
                let left = self.announce(&from, what, pages.clone()).await?;
                if left == pages {
                    route::defer(&mut self.records, id, WHILE_BROKEN);
                    return Ok(0);
                }
                let more = !left.is_empty();
                self.records.put(id, Chore::Announce { from, what, pages: left });
                (BATCH, more)
            }
            Chore::Reshape { root, after } => {
                let last = self.reshape(&RecordId::job(root.clone()), after).await?;
                let more = last.is_some();
                self.records.put(id, Chore::Reshape { root, after: last });
                (BATCH, more)
            }
            Chore::ServeLines { gates } => {
                self.rechecks.extend(gates.iter().map(gates::id));
                (gates.len(), false)
            }
            Chore::ReviewLines { after } => {
                let known = self.rechecks.len();
                let last = self.review_lines(after).await?;
                let more = last.is_some();
                self.records.put(id, Chore::ReviewLines { after: last });
                ((self.rechecks.len() - known).max(more.into()), more)
            }
            // Format 1 stored these for gates too.
            Chore::WakeWaiters { holder, .. } if holder.space == Space::GATE => {
                self.rechecks.push(holder);
                (1, false)
            }
            Chore::WakeWaiters { holder, count } => {
                self.load(vec![holder.clone()], Lock::Skip).await?;
                let busy = self.records.row(&holder).is_some_and(|row| row.busy);
                chores::waiters(&mut self.records, &holder)
                    .into_iter()
                    .for_each(|w| w.recheck_stored = false);
                if !busy && !chores::is_held(&self.records, &holder) {
                    self.wake(&holder, count).await?;
                }
                (0, busy)
            }
            Chore::Watch { job, since } => {
                let job = RecordId::job(job);
                self.gather(Lock::Wait, |records, needed| {
                    needed.push(job.clone());
                    alerts::needs(records, &job, needed);
                })
                .await?;
                chores::watch(&mut self.records, id, &job, since);
                return Ok(1);
            }
            Chore::Review { what, after } => {
                let last = self.review(&what, after).await?;
                let more = last.is_some();
                self.records.put(id, Chore::Review { what, after: last });
                (BATCH, more)
            }
            // The node that it is for has acted on it before this, or is gone.
            Chore::NotifyNode { .. } => (0, false),
        };
        match (more, moved) {
            (false, _) => self.records.remove(id),
            (true, 0) => route::give_way(&mut self.records, id, WHILE_BUSY),
            (true, _) => route::defer(&mut self.records, id, Duration::ZERO),
        }
        Ok(moved)
    }

    /// Deals with what stands among the chores without being one.
    async fn tidy(&mut self, id: &RecordId) -> Result<()> {
        if self.records.get::<Unique>(id).is_some() {
            unique::sweep(&mut self.records, id);
        } else if self.records.get::<Gate>(id).is_some() {
            self.records.set_place(id, None);
            self.rechecks.push(id.clone());
        } else if self.records.get::<StoredPipelineRun>(id).is_some() {
            pipeline::expire(&mut self.records, id);
        } else if ties::party(&self.records, id).is_some_and(|it| ties::is_over(&self.records, &it))
        {
            self.gather(Lock::None, |records, needed| untie::needs(records, id, needed)).await?;
            untie::step(&mut self.records, id);
        } else if self.records.exists(id) {
            route::defer(&mut self.records, id, WHILE_BROKEN);
            let job = self.records.get::<Entry>(id).map(|entry| entry.job_id(id));
            self.load(job.into_iter().collect(), Lock::None).await?;
            route::place(&mut self.records, id);
        }
        Ok(())
    }

    /// Reviews a batch of triggers, and returns the last key unless they were the last.
    async fn review(&mut self, what: &Review, after: Option<Key>) -> Result<Option<Key>> {
        self.refresh_cluster().await?;
        let with = match what {
            Review::Orphans | Review::Retired(_) => Flags::DECLARED,
            Review::Calendar(_) | Review::Zones => Flags::TRIGGER | Flags::CIVIL,
        };
        let records = self.scan(&Scan { after, with, ..Scan::of(Space::JOB) }, BATCH).await?;
        let concerned = records.iter().filter(|record| {
            let entry = record.body.get::<Entry>();
            entry.is_some_and(|entry| chores::concerns(&self.records, what, &record.id.key, entry))
        });
        let ids: Vec<_> = concerned.map(|record| record.id.clone()).collect();
        self.gather(Lock::Wait, |records, needed| {
            ids.iter().for_each(|id| edit::needs(records, id, needed))
        })
        .await?;
        ids.iter().for_each(|id| chores::review(&mut self.records, what, id));
        Ok(records.get(BATCH - 1).map(|last| last.id.key.clone()))
    }

    /// Wakes the next in line for each job that this transaction let go.
    pub(super) async fn wake_released(&mut self) -> Result<()> {
        let mut released = std::mem::take(&mut self.records.released);
        released.sort_unstable();
        released.dedup();
        for holder in released {
            self.wake(&holder, 1).await?;
        }
        Ok(())
    }

    async fn wake(&mut self, holder: &RecordId, count: usize) -> Result<()> {
        let mixed = chores::waiters(&mut self.records, holder).is_some_and(|waiters| waiters.mixed);
        let queue = Wait::Turn(holder.clone()).queue();
        let (woken, more) = self.take_waiting(queue, if mixed { BATCH } else { count }).await?;
        woken.iter().for_each(|id| route::unpark(&mut self.records, id));
        chores::after_waking(&mut self.records, holder, woken.len(), more);
        Ok(())
    }
}
