//! What fires in a coming window.

use std::collections::BinaryHeap;
use std::time::Duration;

use foldhash::HashSet;
use jiff::Timestamp;

use super::walk::{self, Keys};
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
        let now = txn.records.now;
        let end = filter.until.map_or(now + Duration::from_secs(86_400), Moment::from);
        let mut fires = Earliest {
            keys: Keys::new(&filter.group, &None),
            limit: filter.limit.unwrap_or(200).clamp(1, 5000),
            per_trigger: filter.per_trigger.unwrap_or(usize::MAX),
            until: end,
            truncated: false,
            seen: HashSet::default(),
            heap: BinaryHeap::new(),
        };
        if let Some(all) = fires.keys.pass(Space::JOB) {
            let all = all.with(Flags::TRIGGER).without(Flags::FINISHED | Flags::ORPHANED);
            let records = txn.scan(&all.scan, FEW + 1).await?;
            if records.len() <= FEW {
                fires.add(&mut txn, records).await?;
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
        Ok(Agenda { from: now.into(), until, truncated, fires: listed.map(entry).collect() })
    }
}

/// When it is due, its trigger, its instant, its job and a note.
type Coming = (Timestamp, Key, Timestamp, Key, Option<String>);

/// The earliest fires met so far.
struct Earliest<'a> {
    keys: Keys<'a>,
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

    async fn add(&mut self, txn: &mut Txn<'_>, mut records: Vec<Record>) -> Result<()> {
        records.retain(|Record { id, .. }| {
            id.space == Space::JOB && self.keys.admit(&id.key) && self.seen.insert(id.key.clone())
        });
        txn.records.take_rows();
        for id in walk::learn(txn, records).await? {
            let Some(job) = txn.records.subject(&id).map(|subject| &subject.job_id.key) else {
                continue;
            };
            triggers::fires(&txn.records, &id, |fires| {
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
