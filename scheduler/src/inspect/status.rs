//! A namespace at a glance.
//!
//! One count of the jobs by their flags says which of the slower searches can find anything.

use super::concerns::{Census, SHOWN};
use super::nodes::Roster;
use super::queues::{self, Head};
use super::standing::LEAST_OVERDUE;
use super::{Count, JobInfo, Lane, PauseInfo, Sample, Seconds, Status, TriggerInfo, TriggerState};
use super::{concerns, jobs, runs, settings, triggers, walk};
use crate::client::Client;
use crate::error::Result;
use crate::model::{Chore, Flags, Moment, Queue, Record, RecordId, Route, Space, Wait};
use crate::repository::Txn;
use crate::rules::WorkingSet;
use crate::store::{Lock, QueueRange, Scan};

/// The most records of one sort that are read in order to count them.
const MOST_JUDGED: usize = 1000;

impl Client {
    /// The namespace at a glance, and whether all is well.
    ///
    /// It is not if it is [empty](Self::is_empty), there is work and no node for it, a node is
    /// silent, a trigger or a success is overdue, a stored job's last run failed, there are dead
    /// letters, or a record has been found that cannot be read. [`findings`](Self::findings) looks
    /// deeper into the set-up.
    pub async fn status(&self) -> Result<Status> {
        // Each part has a transaction of its own, and none waits for another while it holds one.
        let (stored, cluster) = futures_util::try_join!(self.stored(), self.cluster())?;
        let (census, failing, overdue_jobs, pauses) = stored;
        let (status, roster, heads) = cluster;
        let mut status = Status {
            triggers: census.with(Flags::TRIGGER),
            jobs: census.with(Flags::JOB),
            orphans: census.with(Flags::ORPHANED),
            failing,
            overdue_jobs,
            pauses,
            ..status
        };
        let is_empty = status.nodes.is_empty() && self.is_empty().await?;
        status.concerns = concerns::of(&status, &census, &roster, &heads, is_empty);
        status.ok = status.concerns.is_empty();
        Ok(status)
    }

    /// Whether the namespace has no node, job, trigger or dead letter on record. Any name is a
    /// namespace, so this is all that gives a mistyped one away.
    pub async fn is_empty(&self) -> Result<bool> {
        let mut txn = self.repository.read().await?;
        for space in [Space::NODE, Space::JOB, Space::ENQUEUED, Space::DEAD] {
            if !txn.scan(&Scan::of(space), 1).await?.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// All that the queues, the claims and the nodes tell.
    async fn cluster(&self) -> Result<(Status, Roster, Vec<Head>)> {
        let mut txn = self.look().await?;
        let (roster, heads) = (Roster::read(&mut txn).await?, queues::heads(&mut txn).await?);
        let now = txn.records.now;
        let due = |head: &&Head| head.lane() == Lane::Backlog && head.at() <= now;
        let (due, mut backlog) = (heads.iter().filter(due).collect::<Vec<_>>(), Count::default());
        for head in &due {
            head.count(&mut txn, head.at(), now, due.len(), &mut backlog).await?;
        }
        let claimed = runs::claimed(&mut txn).await?;
        let running = runs::in_progress(&mut txn, &claimed).await?;
        let mut running = sample(running.into_iter().rev(), false);
        runs::add_progress(&mut txn, &mut running.first).await?;
        let dead = txn.tx.count(&Scan::of(Space::DEAD)).await?;
        let status = Status {
            namespace: self.namespace().into(),
            at: now.into(),
            ok: true,
            concerns: Vec::new(),
            nodes: roster.infos(now),
            triggers: 0,
            jobs: 0,
            running,
            overdue_triggers: overdue_triggers(&mut txn, &heads).await?,
            overdue_jobs: sample([], false),
            failing: sample([], false),
            pauses: sample([], false),
            orphans: 0,
            dead_letters: dead.iter().map(|(_, count)| count).sum(),
            backlog,
            backlog_age: due.first().map(|head| Seconds(now.since(head.at()))),
        };
        Ok((status, roster, heads))
    }

    /// The census, and then the failing jobs, the overdue ones and the pauses.
    async fn stored(
        &self,
    ) -> Result<(Census, Sample<JobInfo>, Sample<JobInfo>, Sample<PauseInfo>)> {
        let census = Census(self.repository.read().await?.tx.count(&Scan::of(Space::JOB)).await?);
        let (failing, overdue, pauses) = futures_util::try_join!(
            self.failing(&census),
            self.overdue_jobs(&census),
            self.all_pauses(&census)
        )?;
        Ok((census, failing, overdue, pauses))
    }

    async fn failing(&self, census: &Census) -> Result<Sample<JobInfo>> {
        let (with, without) = (Flags::JOB | Flags::FAILING, Flags::ORPHANED);
        let count = census.count(with, without);
        let mut txn = self.look().await?;
        let ids = flagged(&mut txn, with, without, count.min(SHOWN as u64)).await?;
        let first = ids.iter().filter_map(|id| jobs::info(&txn.records, id)).collect();
        Ok(Sample { total: Count { count, capped: false }, first })
    }

    async fn overdue_jobs(&self, census: &Census) -> Result<Sample<JobInfo>> {
        let (with, without) = (Flags::JOB | Flags::WATCHED, Flags::ORPHANED);
        let count = census.count(with, without);
        let mut txn = self.look().await?;
        let mut ids = flagged(&mut txn, with, without, count).await?;
        let capped = count > MOST_JUDGED as u64;
        if capped {
            // Beyond those that were read, go by what nodes have found overdue.
            let watched = |record: &Record| match record.body.get::<Chore>()? {
                Chore::Watch { job, .. } => Some(RecordId::job(job.clone())),
                _ => None,
            };
            ids.extend(front(&mut txn, Route::overdue().queue()).await?.iter().filter_map(watched));
            ids.sort_unstable();
            ids.dedup();
            txn.load(ids.clone(), Lock::None).await?;
        }
        let now = txn.records.now;
        let mut jobs: Vec<_> = ids.iter().filter_map(|id| jobs::info(&txn.records, id)).collect();
        jobs.retain(|job| job.success_due_at.is_some_and(|due| due <= now.into()));
        jobs.sort_by_key(|job| job.success_due_at);
        Ok(sample(jobs, capped))
    }

    async fn all_pauses(&self, census: &Census) -> Result<Sample<PauseInfo>> {
        let count = census.with(Flags::PAUSED);
        let mut txn = self.look().await?;
        let ids = flagged(&mut txn, Flags::PAUSED, Flags::empty(), count).await?;
        let own = ids.iter().flat_map(|id| settings::own_pauses(&txn.records, id));
        let all = settings::wide_pauses(&txn.records).into_iter().chain(own);
        Ok(sample(all, count > MOST_JUDGED as u64))
    }
}

/// Reads the first records with some flags. Knowing their number ends the scan at the last one.
async fn flagged(
    txn: &mut Txn<'_>,
    with: Flags,
    without: Flags,
    count: u64,
) -> Result<Vec<RecordId>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let scan = Scan { with, without, ..Scan::of(Space::JOB) };
    let records = txn.scan(&scan, count.min(MOST_JUDGED as u64) as usize).await?;
    walk::learn(txn, records).await
}

async fn front(txn: &mut Txn<'_>, queue: Queue) -> Result<Vec<Record>> {
    let (from, until) = (Moment::MIN.into(), Moment::MAX.into());
    let range = QueueRange { queue, from, until, limit: MOST_JUDGED };
    Ok(txn.tx.queue(&range, Lock::None).await?.items)
}

async fn overdue_triggers(txn: &mut Txn<'_>, heads: &[Head]) -> Result<Sample<TriggerInfo>> {
    let until = txn.records.now - LEAST_OVERDUE;
    let mut records = front(txn, Wait::Declarer.queue()).await?;
    for head in heads.iter().filter(|head| head.lane() == Lane::Scheduled && head.at() <= until) {
        let room = MOST_JUDGED.saturating_sub(records.len());
        if room > 0 {
            records.extend(head.read(txn, until, room).await?);
        }
    }
    let capped = records.len() >= MOST_JUDGED;
    records.retain(|record| record.id.space == Space::JOB);
    let ids = walk::learn(txn, records).await?;
    let overdue = |records: &WorkingSet, id| {
        triggers::info(records, id).filter(|it| it.state == TriggerState::Overdue)
    };
    let mut found: Vec<_> = ids.iter().filter_map(|id| overdue(&txn.records, id)).collect();
    found.sort_by_key(|trigger| trigger.next_fire_at);
    Ok(sample(found, capped))
}

fn sample<T>(all: impl IntoIterator<Item = T>, capped: bool) -> Sample<T> {
    let mut first: Vec<_> = all.into_iter().collect();
    let total = Count { count: first.len() as u64, capped: capped && !first.is_empty() };
    first.truncate(SHOWN);
    Sample { total, first }
}
