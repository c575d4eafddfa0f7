use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::pages;
use super::shared::Shared;
use crate::error::Result;
use crate::model::{Flags, HistoryRecord, Key, Moment, Place, Queue, Record, RecordId};
use crate::rules::WorkingSet;
use crate::store::{
    Changes, Found, Lock, PageId, QueueRange, Scan, StoreError, StoreResult, Transaction, Update,
};

/// Every node reads the queues at each check-in, so it need not be told of what is further off.
const WAKE_HORIZON: Duration = Duration::from_secs(60);
const SCAN_BATCH: usize = 1000;
/// A store ends a transaction that keeps locks for long, and the rules count on that. One without
/// locks ends itself after this.
const LONGEST_UNLOCKED: Duration = Duration::from_secs(10);

/// A transaction, and the working set of what it has read.
pub(crate) struct Txn<'a> {
    pub records: WorkingSet,
    pub repository: Arc<Shared>,
    pub tx: Box<dyn Transaction + 'a>,
    /// Whether the commit fails if the cluster state has changed.
    pub checks_cluster: bool,
    /// Whether it is inside a caller's, where a read without locks may see an old snapshot.
    pub enlisted: bool,
    /// Set if it is [optimistic](super::optimism).
    pub(super) unlocked: Option<Unlocked>,
    /// The gates that chores have asked to be looked at.
    pub(super) rechecks: Vec<RecordId>,
    pub remove_from_inbox: Vec<i64>,
    pub remove_pages: Vec<PageId>,
    pub add_pages: Vec<crate::store::Page>,
}

/// What an optimistic transaction has in place of locks.
pub(super) struct Unlocked {
    began: Instant,
    /// The records that it would have locked.
    ids: Vec<RecordId>,
}

impl Unlocked {
    pub fn new() -> Self {
        Self { began: Instant::now(), ids: Vec::new() }
    }
}

/// What a transaction wrote.
pub(crate) struct Committed {
    pub changes: Changes,
    pub history: Vec<HistoryRecord>,
    /// The earliest new place in each ready queue.
    pub places: Vec<Place>,
    /// Which of the updates finished a trigger.
    finished: Vec<usize>,
}

impl Committed {
    /// The keys of the triggers that it finished.
    pub fn finished(&self) -> impl Iterator<Item = &Key> {
        self.finished.iter().map(|&at| &self.changes.update[at].record.id.key)
    }

    pub fn record(&self, id: &RecordId) -> Option<&Record> {
        let Changes { insert, update, .. } = &self.changes;
        let updated = update.binary_search_by(|update| update.record.id.cmp(id));
        let inserted = || insert.binary_search_by(|record| record.id.cmp(id)).ok();
        updated.ok().map(|at| &update[at].record).or_else(|| inserted().map(|at| &insert[at]))
    }
}

impl<'a> Txn<'a> {
    pub(super) fn new(repository: Arc<Shared>, tx: Box<dyn Transaction + 'a>) -> Self {
        let records =
            WorkingSet::new(repository.clock.now(), repository.cluster(), repository.rng());
        Self {
            records,
            repository,
            tx,
            checks_cluster: true,
            enlisted: false,
            unlocked: None,
            rechecks: Vec::new(),
            remove_from_inbox: Vec::new(),
            remove_pages: Vec::new(),
            add_pages: Vec::new(),
        }
    }

    pub fn is_optimistic(&self) -> bool {
        self.unlocked.is_some()
    }

    fn observe<T>(&mut self, sent: Instant, found: StoreResult<Found<T>>) -> Result<Vec<T>> {
        let Found { now, items } = found?;
        self.records.now = now.into();
        self.repository.clock.observe(self.records.now, sent);
        Ok(items)
    }

    /// Reads records past the working set. `ids` must be sorted and free of repeats.
    pub async fn get(&mut self, ids: &[RecordId], lock: Lock) -> Result<Vec<Record>> {
        let (sent, found) = (Instant::now(), self.tx.get(ids, lock).await);
        self.observe(sent, found)
    }

    pub async fn scan(&mut self, scan: &Scan, limit: usize) -> Result<Vec<Record>> {
        let (sent, found) = (Instant::now(), self.tx.scan(scan, limit).await);
        self.observe(sent, found)
    }

    pub async fn scan_all(&mut self, mut scan: Scan) -> Result<Vec<Record>> {
        let mut all = Vec::new();
        loop {
            let batch = self.scan(&scan, SCAN_BATCH).await?;
            let last = batch.len() < SCAN_BATCH;
            scan.after = batch.last().map(|record| record.id.key.clone());
            all.extend(batch);
            if last {
                return Ok(all);
            }
        }
    }

    pub async fn heads(&mut self) -> Result<Vec<Place>> {
        let (sent, found) = (Instant::now(), self.tx.heads().await);
        self.observe(sent, found)
    }

    /// Locks a stretch of a queue into the working set, past what others hold.
    pub async fn take(&mut self, range: &QueueRange) -> Result<Vec<(RecordId, Moment)>> {
        let lock = if self.is_optimistic() { Lock::None } else { Lock::Skip };
        let (sent, found) = (Instant::now(), self.tx.queue(range, lock).await);
        let records = self.observe(sent, found)?;
        if let Some(unlocked) = &mut self.unlocked {
            unlocked.ids.extend(records.iter().map(|record| record.id.clone()));
        }
        self.records.reserve(records.len() + 1);
        let take = |record: Record| {
            let taken = (record.id.clone(), record.place.as_ref()?.at.into());
            self.records.learn(record);
            Some(taken)
        };
        Ok(records.into_iter().filter_map(take).collect())
    }

    /// Locks the first of a wait queue into the working set, and says whether more may stand in it.
    pub async fn take_waiting(
        &mut self,
        queue: Queue,
        limit: usize,
    ) -> Result<(Vec<RecordId>, bool)> {
        let mut range = QueueRange::front(queue, limit);
        let taken = self.take(&range).await?;
        range.limit += 1;
        let more = self.enlisted || self.tx.queue_len(&range).await? > taken.len() as u64;
        // Some may have been moved by this very transaction.
        let waits =
            |id: &RecordId| self.records.place_of(id).is_some_and(|p| p.queue == range.queue);
        Ok((taken.into_iter().map(|(id, _)| id).filter(waits).collect(), more))
    }

    /// Reads into the working set those of `ids` that it lacks, and says whether there were any.
    pub async fn load(&mut self, mut ids: Vec<RecordId>, mut lock: Lock) -> Result<bool> {
        if let Some(unlocked) = self.unlocked.as_mut().filter(|_| lock != Lock::None) {
            unlocked.ids.extend_from_slice(&ids);
            lock = Lock::None;
        }
        ids.retain(|id| self.records.row(id).is_none());
        if ids.is_empty() {
            return Ok(false);
        }
        ids.sort_unstable();
        ids.dedup();
        self.records.reserve(ids.len());
        for record in self.get(&ids, lock).await? {
            self.records.learn(record);
        }
        ids.retain(|id| self.records.row(id).is_none());
        ids.iter().for_each(|id| self.records.learn_missing(id, false));
        if lock == Lock::Skip && !ids.is_empty() {
            for record in self.get(&ids, Lock::None).await? {
                self.records.learn_missing(&record.id, true);
            }
        }
        Ok(true)
    }

    /// Reads what a rule needs, until what has been read names nothing more.
    pub async fn gather(
        &mut self,
        lock: Lock,
        needs: impl Fn(&WorkingSet, &mut Vec<RecordId>),
    ) -> Result<()> {
        loop {
            let needed = self.records.needed_by(&needs);
            if !self.load(needed, lock).await? {
                return Ok(());
            }
        }
    }

    /// Passes the changes so far on to whatever waits for them. A commit does this by itself.
    pub async fn wake_waiters(&mut self) -> Result<()> {
        if !self.records.notices.is_empty() {
            self.deliver_notices().await?;
        }
        self.wake_released().await?;
        if !(self.records.stirred.is_empty() && self.rechecks.is_empty()) {
            Box::pin(self.serve_lines()).await?;
        }
        Ok(())
    }

    /// Has the commit rewrite what an optimistic transaction would have locked, which checks it and
    /// locks it at once.
    fn lock_at_commit(&mut self) {
        if let Some(unlocked) = &mut self.unlocked
            && self.records.changed().next().is_some()
        {
            unlocked.ids.drain(..).for_each(|id| self.records.touch(&id));
        }
    }

    /// Writes the working set's changes, and wakes the nodes for them.
    pub async fn commit(self) -> Result<Committed> {
        self.commit_waking(|_| true).await
    }

    /// Writes the working set's changes, and wakes the nodes only for the queues that `wakes` picks.
    pub async fn commit_waking(mut self, wakes: impl Fn(&Queue) -> bool) -> Result<Committed> {
        self.wake_waiters().await?;
        self.lock_at_commit();
        let (settings, version) = (RecordId::settings(), self.records.cluster.version());
        let news = self.records.row(&settings).is_some_and(|row| row.changed);
        if self.records.locks_cluster && !news {
            let locked = self.get(std::slice::from_ref(&settings), Lock::Wait).await?;
            if locked.first().map(|record| record.version) != version {
                return Err(StoreError::Conflict.into());
            }
        }

        let unloaded = self.records.take_unloaded();
        let (mut changes, places, finished) = diff(&mut self.records);
        changes.expect.extend(unloaded.into_iter().map(|id| (id, None)));
        let history = std::mem::take(&mut self.records.history);
        changes.remove_from_inbox = self.remove_from_inbox;
        changes.remove_pages = self.remove_pages;
        changes.add_pages = self.add_pages;
        changes.add_pages.extend(pages::pack(&history, self.records.now, &mut self.records.rng));
        let writes = changes.insert.len() + changes.update.len() + changes.delete.len();
        let removals = changes.remove_pages.len() + changes.remove_from_inbox.len();
        if writes + changes.add_pages.len() + removals > 0 {
            let soon = Timestamp::from(self.records.now + WAKE_HORIZON);
            let wake = places.iter().filter(|place| place.at < soon && wakes(&place.queue));
            changes.wake =
                wake.cloned().chain(news.then(|| Queue::news().at(self.records.now))).collect();
            changes.expect.extend((self.checks_cluster && !news).then_some((settings, version)));
            changes.impatient = self.unlocked.is_some();
            let written =
                match self.unlocked.is_some_and(|it| it.began.elapsed() > LONGEST_UNLOCKED) {
                    true => Err(StoreError::Conflict),
                    false => self.tx.commit(&changes).await,
                };
            if changes.impatient && matches!(written, Err(StoreError::Conflict)) {
                self.repository.optimism.lock().note_conflict(Instant::now());
            }
            written?;
        }
        Ok(Committed { changes, history, places, finished })
    }
}

/// The working set's changes, the earliest new place in each ready queue, and the triggers it finished.
fn diff(records: &mut WorkingSet) -> (Changes, Vec<Place>, Vec<usize>) {
    let mut finished = Vec::new();
    let (mut changes, mut places) = (Changes::default(), Vec::<Place>::new());
    let mut rows = records.take_rows();
    let mut changed: Vec<_> = rows.iter_mut().filter(|row| row.changed).collect();
    // They come in a few sorted stretches, which this sort makes use of.
    changed.sort_by(|a, b| a.id.cmp(&b.id));
    changes.update.reserve(changed.iter().filter(|row| row.before.is_some()).count());
    for row in changed {
        let old = row.before.as_ref().and_then(|record| record.place.as_ref());
        if let Some(place) =
            row.place.as_ref().filter(|&new| new.queue.is_ready() && old != Some(new))
        {
            match places.iter_mut().rfind(|known| known.queue == place.queue) {
                Some(known) => known.at = known.at.min(place.at),
                None => places.push(place.clone()),
            }
        }
        let (flags, version, place) = (row.flags(), records.stamp, row.place.take());
        let after =
            row.body.take().map(|body| Record { id: row.id.clone(), version, place, flags, body });
        match (&row.before, after) {
            (None, None) => {}
            (None, Some(record)) => changes.insert.push(record),
            (Some(before), None) => changes.delete.push((row.id.clone(), before.version)),
            (Some(before), Some(record)) => {
                let respecified = !record.body.has_spec(&before.spec);
                let over = Flags::TRIGGER | Flags::FINISHED;
                if record.flags.contains(over) && !before.flags.contains(over) {
                    finished.push(changes.update.len());
                }
                changes.update.push(Update { from: before.version, record, respecified });
            }
        }
    }
    (changes, places, finished)
}
