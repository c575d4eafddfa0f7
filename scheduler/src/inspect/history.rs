//! Reading history, a batch of pages at a time.

use std::time::Duration;

use crate::error::Result;
use crate::model::{HistoryRecord, Moment};
use crate::repository::{Txn, pages};
use crate::store::{Page, PageId, PageQuery};

/// About the most records that one call reads. A page counts as several more than it holds.
const BUDGET: usize = 60_000;
const PAGE_COST: usize = 15;
/// About the most records that one query reads.
const BATCH: usize = 16_000;
/// A page's instant can be an estimate, a little before the store's clock.
pub(super) const SLACK: Duration = Duration::from_secs(1);

pub(super) struct Reader {
    /// What is still to be read.
    pub query: PageQuery,
    /// The position of the newest record that is still to be read, where that is known.
    pub next_position: Option<u64>,
    job: Option<String>,
    spent: usize,
    done: bool,
}

impl Reader {
    /// The pages that may hold records of a job, or all pages, newest first.
    pub fn newest(job: Option<&str>, wanted: usize) -> Self {
        let query = PageQuery::newest(wanted.clamp(1, 8));
        Self { query, next_position: None, job: job.map(String::from), spent: 0, done: false }
    }

    /// The pages that may hold records of a job, from an instant on.
    pub fn since(job: &str, from: Moment) -> Self {
        let mut reader = Self::newest(Some(job), 4);
        reader.query.newest_first = false;
        reader.query.from = first_at(from - SLACK);
        reader
    }

    /// Leaves out the pages from before an instant.
    pub fn after(mut self, from: Moment) -> Self {
        self.query.from = first_at(from);
        self
    }

    pub fn is_done(&self) -> bool {
        self.done
    }

    /// Whether there is more, and one call may still read it.
    pub fn may_go_on(&self) -> bool {
        !self.done && self.spent < BUDGET
    }

    pub async fn next(&mut self, txn: &mut Txn<'_>) -> Result<Vec<Page>> {
        let PageQuery { limit, newest_first, .. } = self.query;
        let job_hash = self.job.as_deref().map(pages::job_hash);
        let mut found = txn.tx.pages(&PageQuery { job_hash, ..self.query.clone() }).await?;
        if let Some(job) = &self.job {
            let mut mixed = self.query.clone();
            mixed.fingerprints.push(pages::Name::Job(job).fingerprint());
            // Fingerprints have no index, so look no further than the job's own pages reach.
            bound(&mut mixed, &found);
            // Nor need it look among own pages that leave no record out.
            let (unbroken, next_position) = unbroken(&found, self.next_position.take());
            if let Some(last) = found[..unbroken].last() {
                mixed.until = mixed.until.min(last_at(Moment::from(last.id.at) + SLACK));
            }
            for job_hash in [pages::bucket_hash(job), Page::SEVERAL_JOBS].map(Some) {
                let shared = txn.tx.pages(&PageQuery { job_hash, ..mixed.clone() }).await?;
                bound(&mut mixed, &shared);
                found.extend(shared);
            }
            self.next_position = next_position.filter(|_| unbroken == found.len());
            found.sort_by(|a, b| if newest_first { b.id.cmp(&a.id) } else { a.id.cmp(&b.id) });
            found.truncate(limit);
        }
        self.done = found.len() < limit;
        if let Some(&Page { id, .. }) = found.last() {
            self.query.go_past(id);
            // Bytes count too: a page of one record may hold a run's output.
            let cost = |page: &Page| PAGE_COST + (page.runs as usize).max(page.details.len() / 256);
            let cost: usize = found.iter().map(cost).sum();
            self.spent += cost;
            self.query.limit = (found.len() * BATCH / cost).clamp(1, (4 * limit).min(256));
        }
        Ok(found)
    }

    /// The job's records in the next batch, in the reader's order. Unreadable pages hold none.
    pub async fn records(&mut self, txn: &mut Txn<'_>) -> Result<Vec<HistoryRecord>> {
        let mut records = Vec::new();
        for page in self.next(txn).await? {
            let mut own = pages::unpack(&page).unwrap_or_default();
            own.retain(|record| self.job.as_deref().is_none_or(|job| *record.job.key == *job));
            if self.query.newest_first {
                own.reverse();
            }
            records.append(&mut own);
        }
        Ok(records)
    }

    pub async fn find(
        &mut self,
        txn: &mut Txn<'_>,
        is_it: impl Fn(&HistoryRecord) -> bool,
    ) -> Result<Option<HistoryRecord>> {
        while !self.done {
            if let Some(record) = self.records(txn).await?.into_iter().find(&is_it) {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}

/// Ends a query where another has already found as many pages as are wanted.
fn bound(query: &mut PageQuery, found: &[Page]) {
    if let Some(last) = found.get(query.limit - 1) {
        *(if query.newest_first { &mut query.from } else { &mut query.until }) = last.id;
    }
}

/// How many of a job's own pages, newest first, hold every record from a position down, and the
/// position that comes next.
fn unbroken(own: &[Page], mut next: Option<u64>) -> (usize, Option<u64>) {
    let follows = |page: &&Page| {
        let Some(records) = next.and_then(|_| pages::unpack(page).ok()) else { return false };
        records.iter().rev().all(|record| {
            // A number that lies ahead shows a clock that was set back, and pages out of order.
            let is_in_order = record.number <= (Moment::from(page.id.at) + SLACK).micros();
            next = next.filter(|&next| is_in_order && next == record.position);
            next = next.and_then(|position| position.checked_sub(1));
            next.is_some()
        })
    };
    (own.iter().take_while(follows).count(), next)
}

/// The least id that a page of this instant can have.
pub(super) fn first_at(at: Moment) -> PageId {
    PageId { at: at.max(Moment::default()).into(), serial: i64::MIN }
}

/// The greatest.
pub(super) fn last_at(at: Moment) -> PageId {
    PageId { serial: i64::MAX, ..first_at(at) }
}

/// The records of one fire, as far as one call finds them, earliest first.
pub(super) async fn of_fire(
    txn: &mut Txn<'_>,
    job: &str,
    scheduled: Moment,
    belongs: impl Fn(&HistoryRecord) -> bool,
) -> Result<Vec<HistoryRecord>> {
    let (mut reader, mut found) = (Reader::since(job, scheduled), Vec::new());
    let goes_on = |record: &HistoryRecord| {
        record.started.is_none()
            || record.detail.as_ref().is_some_and(|d| d.again.is_some() || d.dead)
    };
    while reader.may_go_on() && found.last().is_none_or(goes_on) {
        found.extend(reader.records(txn).await?.into_iter().filter(&belongs));
        // Nothing of this fire is written before its next attempt is due.
        if let Some(again) = found.last().and_then(|record| record.detail.as_ref()?.again) {
            reader.query.from = reader.query.from.max(first_at(again - SLACK));
        }
    }
    found.sort_by_key(|record| record.number);
    Ok(found)
}
