//! What fires in a coming window.

use std::collections::BinaryHeap;
use std::time::Duration;

use foldhash::HashSet;
use jiff::Timestamp;

use super::walk::{self, Keys, Pass};
use super::{Agenda, AgendaEntry, AgendaFilter, Lane, queues, triggers};
use crate::client::Client;
use crate::error::Result;
use crate::model::{Flags, Key, Moment, Record, Space};
use crate::repository::Txn;

/// Up to this many triggers are simply all read.
const FEW: usize = 1000;

impl Client {
    /// The fires of a coming window, earliest first. A trigger that is behind shows its oldest
    /// waiting fire and then those to come; a paused one shows those after the pause expires.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let agenda = client.agenda(&AgendaFilter::default().group("reports").limit(10)).await?;
    /// assert_eq!(agenda.fires[0].due_at.to_string(), "2027-03-04T02:00:00Z");
    /// # Ok(()) });
    /// ```
    pub async fn agenda(&self, filter: &AgendaFilter) -> Result<Agenda> {
        let mut txn = self.look().await?;
        let from = filter.from.map_or(Moment::MIN, Moment::from).max(txn.records.now);
        let end = filter.until.map_or(from + Duration::from_secs(86_400), Moment::from);
        let mut fires = Earliest {
            keys: Keys::new(&filter.group, &None),
            job: filter.job.as_deref(),
            from,
            limit: filter.limit.unwrap_or(200).clamp(1, 5000),
            per_trigger: filter.per_trigger.unwrap_or(usize::MAX),
            until: end,
            truncated: false,
            seen: HashSet::default(),
            heap: BinaryHeap::new(),
        };
        if let Some(job) = fires.job {
            for pass in triggers::passes_of_job(job) {
                fires.add_all(&mut txn, pass).await?;
            }
        } else if let Some(all) = fires.keys.pass(Space::JOB) {
            let all = all.with(Flags::TRIGGER).without(Flags::FINISHED | Flags::ORPHANED);
            let records = txn.scan(&all.scan, FEW + 1).await?;
            if records.len() <= FEW {
                fires.add(&mut txn, records).await?;
                // A trigger of another group can start a job of this one.
                let links = fires.keys.pass(Space::LINK).filter(|it| !it.scan.prefix.is_empty());
                if let Some(links) = links {
                    fires.add_all(&mut txn, links).await?;
                }
            } else {
                fires.add_queued(&mut txn).await?;
                let parked = txn.scan(&all.with(Flags::PARKED).scan, FEW).await?;
                fires.add(&mut txn, parked).await?;
            }
        }
        let (until, truncated) = (Timestamp::from(fires.until), fires.truncated);
        let listed = fires.heap.into_sorted_vec().into_iter().filter(|&(due, ..)| due <= until);
        let entry = |(due_at, trigger, scheduled_at, job, note): Coming| AgendaEntry {
            trigger: trigger.to_string(),
            job: job.to_string(),
            scheduled_at,
            due_at,
            note,
        };
        Ok(Agenda { from: from.into(), until, truncated, fires: listed.map(entry).collect() })
    }
}

/// When it is due, its trigger, its instant, its job and a note.
type Coming = (Timestamp, Key, Timestamp, Key, Option<String>);

/// The earliest fires met so far.
struct Earliest<'a> {
    keys: Keys<'a>,
    job: Option<&'a str>,
    from: Moment,
    limit: usize,
    per_trigger: usize,
    /// No fire before this has been left out.
    until: Moment,
    truncated: bool,
    seen: HashSet<Key>,
    heap: BinaryHeap<Coming>,
}

impl Earliest<'_> {
    /// A queue is in order of next fire, so its front holds the triggers that fire first.
    async fn add_queued(&mut self, txn: &mut Txn<'_>) -> Result<()> {
        let most = if self.keys.group.is_some() { FEW.max(self.limit) } else { self.limit };
        for head in queues::heads(txn).await? {
            if head.lane() == Lane::Scheduled && head.at() <= self.until {
                let records = head.read(txn, self.until, most + 1).await?;
                if let Some(last) = records.get(most).and_then(|record| record.place.as_ref()) {
                    (self.until, self.truncated) = (last.at.into(), true);
                }
                self.add(txn, records).await?;
            }
        }
        Ok(())
    }

    async fn add_all(&mut self, txn: &mut Txn<'_>, Pass { mut scan, single }: Pass) -> Result<()> {
        loop {
            let records = txn.scan(&scan, if single { 1 } else { FEW }).await?;
            scan.after = records.get(FEW - 1).map(|last| last.id.key.clone());
            self.add(txn, records).await?;
            if scan.after.is_none() {
                return Ok(());
            }
        }
    }

    async fn add(&mut self, txn: &mut Txn<'_>, mut records: Vec<Record>) -> Result<()> {
        records.retain(|record| matches!(record.id.space, Space::JOB | Space::LINK));
        txn.records.take_rows();
        for id in walk::learn(txn, records).await? {
            let Some(job) = txn.records.subject(&id).map(|subject| &subject.job_id.key) else {
                continue;
            };
            let is_wanted = (self.keys.admit(&id.key) || self.keys.admit(job))
                && self.job.is_none_or(|wanted| wanted == &**job);
            if !(is_wanted && self.seen.insert(id.key.clone())) {
                continue;
            }
            triggers::fires_from(&txn.records, &id, self.from, |fires| {
                for fire in fires.take(self.per_trigger) {
                    if self.until < fire.due.into() {
                        break;
                    }
                    let note = fire.remark();
                    self.heap.push((fire.due, id.key.clone(), fire.at, job.clone(), note));
                    if self.heap.len() > self.limit
                        && let Some((due, ..)) = self.heap.pop()
                    {
                        (self.until, self.truncated) = (self.until.min(due.into()), true);
                    }
                }
            });
        }
        Ok(())
    }
}
