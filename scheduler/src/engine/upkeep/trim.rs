//! Keeping history within the namespace's retention.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep, timeout};

use super::output;
use super::stand_in::Suspects;
use super::tidy::tidy;
use crate::engine::node::host::Host;
use crate::engine::node::trouble::Trouble;
use crate::error::{Error, Result};
use crate::model::{HistoryRecord, Moment, OutputSize, Retention, Space};
use crate::repository::pages;
use crate::rules::trim;
use crate::store::{Lock, Page, PageId, PageQuery, Scan, StoreError};

const EVERY: Duration = Duration::from_secs(300);
/// About how many history records one transaction judges.
const BATCH: u64 = 2000;
/// The most sources that one query of pages may name.
const MOST_SOURCES: usize = 500;

/// Counts the history that this node writes, so that a flood of it is trimmed early.
#[derive(Default)]
pub(crate) struct Growth {
    since_trim: AtomicU64,
    /// Wakes the loop once `since_trim` passes this.
    threshold: AtomicU64,
    trim_soon: Notify,
}

impl Growth {
    pub fn add(&self, written: u64) {
        if self.since_trim.fetch_add(written, Relaxed) + written > self.threshold.load(Relaxed) {
            self.trim_soon.notify_one();
        }
    }

    /// Waits for a twentieth of the most records to be written, or for `longest`.
    async fn rest(&self, retention: Retention, longest: Duration) {
        let threshold = retention.records / 20;
        self.threshold.store(threshold, Relaxed);
        let grown = async {
            while self.since_trim.load(Relaxed) <= threshold {
                self.trim_soon.notified().await;
            }
        };
        let _ = timeout(longest, grown).await;
    }
}

/// `is_new` says that this node is the namespace's first, which finds nothing old in it.
pub(crate) async fn trim(host: Arc<Host>, growth: Arc<Growth>, is_new: bool) {
    let (lease, mut trouble) = (&host.lease, Trouble::default());
    let (suspects, mut last_excess) = (Suspects::default(), u64::MAX);
    let retention = || host.repository.cluster().settings.retention();
    let usual_rest = || EVERY.min(retention().age / 4);
    if is_new {
        growth.rest(retention(), usual_rest()).await;
    }
    loop {
        // A store clock that is wrongly ahead would make everything look old.
        let wait = lease.until_trusted(lease.length).unwrap_or(host.lease.interval());
        if !wait.is_zero() {
            sleep(wait).await;
            continue;
        }
        growth.since_trim.store(0, Relaxed);
        let done = round(&host, &suspects, &mut last_excess).await;
        let done = trouble.note("trimming history", done) == Some(true);
        sleep(host.lease.interval().min(Duration::from_secs(1))).await;
        growth.rest(retention(), if done { usual_rest() } else { lease.length }).await;
    }
}

/// Trims what is too old, and then what is too much. Says whether it got to the end.
async fn round(host: &Host, suspects: &Suspects, last_excess: &mut u64) -> Result<bool> {
    let Some(Begun { now, retention, sizes, has_output }) =
        host.repository.retry(|_| begin(host, suspects)).await?
    else {
        return Ok(false);
    };
    if has_output {
        output::trim(host, now - retention.age).await?;
    }
    if sizes.is_empty() {
        return Ok(true);
    }
    let excess = sizes.iter().map(|(_, size)| size).sum::<u64>().saturating_sub(retention.records);
    let is_falling_behind = excess > std::mem::replace(last_excess, excess);
    let sweep = Sweep { host, retention, is_falling_behind };
    let released = PageQuery { released_by: Some(now.into()), ..PageQuery::oldest(4) };

    let mut sizes = BTreeMap::from_iter(sizes);
    let until =
        PageId { at: (now - retention.age).max(Moment::default()).into(), serial: i64::MIN };
    let old = sweep.over(PageQuery { until, ..released.clone() }, |_, page| {
        sizes.entry(page.source).and_modify(|size| *size = size.saturating_sub(page.runs.into()));
        Fate::Goes
    });
    if !old.await? {
        return Ok(false);
    }

    let mut excesses = trim::excesses(sizes.into_iter().collect(), retention.records);
    if excesses.is_empty() {
        return Ok(true);
    }
    let narrow = |query: &mut PageQuery, excesses: &BTreeMap<i64, u64>| {
        if excesses.len() <= MOST_SOURCES {
            query.sources = excesses.keys().copied().collect();
        }
    };
    let mut newer = PageQuery { from: until, ..released };
    narrow(&mut newer, &excesses);
    let too_many = sweep.over(newer, |query, page| {
        let Some(excess) = excesses.get_mut(&page.source) else { return Fate::Stays };
        *excess = excess.saturating_sub(page.runs.into());
        if *excess == 0 {
            excesses.remove(&page.source);
            narrow(query, &excesses);
        }
        if excesses.is_empty() { Fate::GoesLast } else { Fate::Goes }
    });
    too_many.await
}

struct Begun {
    now: Moment,
    retention: Retention,
    /// How many records each source of history has.
    sizes: Vec<(i64, u64)>,
    has_output: bool,
}

/// Reads the clock and tidies, in the one transaction that a round costs an idle namespace. It
/// locks nothing while it reads. `None` if the clock cannot be trusted.
async fn begin(host: &Host, suspects: &Suspects) -> Result<Option<Begun>> {
    let (lease, mut txn) = (&host.lease, host.repository.write().await?);
    let sent = lease.uptime();
    let has_output = !txn.get(&[OutputSize::id()], Lock::None).await?.is_empty();
    let now = txn.records.now;
    if !lease.trusts(now, sent, lease.length) {
        return Ok(None);
    }
    let sizes = txn.tx.history_sizes(now.into()).await?;
    let retention = txn.refresh_cluster().await?.settings.retention();
    let nodes = txn.scan_all(Scan::of(Space::NODE)).await?;
    suspects.replace_the_silent(host, &mut txn.records, &nodes);
    tidy(&host.repository, txn, nodes, now, retention.age).await?;
    Ok(Some(Begun { now, retention, sizes, has_output }))
}

#[derive(PartialEq)]
enum Fate {
    Stays,
    Goes,
    /// It goes, and the sweep is over.
    GoesLast,
}

/// A walk over pages, oldest first, that trims them a batch at a time.
struct Sweep<'a> {
    host: &'a Host,
    retention: Retention,
    is_falling_behind: bool,
}

impl Sweep<'_> {
    /// `judge` may narrow the query as it goes. Says whether it got to the end.
    async fn over(
        &self,
        mut query: PageQuery,
        mut judge: impl FnMut(&mut PageQuery, &Page) -> Fate,
    ) -> Result<bool> {
        let mut is_over = false;
        while !is_over {
            let began = Instant::now();
            let pages = self.host.repository.read().await?.tx.pages(&query).await?;
            let (mut doomed, mut seen, mut records) = (Vec::new(), 0, 0);
            is_over = pages.is_empty();
            for page in pages {
                if is_over || records >= BATCH {
                    break;
                }
                let fate = judge(&mut query, &page);
                query.go_past(page.id);
                (seen, records) = (seen + 1, records + u64::from(page.runs));
                is_over = fate == Fate::GoesLast;
                // What cannot be read may be a later release's, or hold a job's last runs.
                if fate != Fate::Stays
                    && let Ok(contents) = pages::unpack(&page)
                {
                    doomed.push((page, contents));
                }
            }
            query.limit = (seen * BATCH / records.max(1)).clamp(2, 500) as usize;
            if !doomed.is_empty() && !self.trim(&doomed).await? {
                return Ok(false);
            }
            // Fires go first. And a store in memory never makes this wait, so it would keep its thread.
            match self.is_falling_behind || is_over {
                true => yield_now().await,
                false => sleep(began.elapsed()).await,
            }
        }
        Ok(true)
    }

    /// Says whether it did. If not, another node is trimming the same pages, or the retention has changed.
    async fn trim(&self, doomed: &[(Page, Vec<HistoryRecord>)]) -> Result<bool> {
        for lock in [Lock::None, Lock::Wait] {
            match trim_pages(self.host, self.retention, doomed, lock).await {
                Err(Error::Store(StoreError::Conflict)) => {}
                done => return done.map(|()| true),
            }
        }
        Ok(false)
    }
}

async fn trim_pages(
    host: &Host,
    retention: Retention,
    doomed: &[(Page, Vec<HistoryRecord>)],
    lock: Lock,
) -> Result<()> {
    let mut txn = host.repository.write().await?;
    if txn.refresh_cluster().await?.settings.retention() != retention {
        return Err(StoreError::Conflict.into());
    }
    let contents = || doomed.iter().flat_map(|(_, records)| records);
    txn.gather(lock, |records, needed| {
        contents().for_each(|recorded| trim::needs(records, recorded, needed))
    })
    .await?;
    contents().for_each(|recorded| trim::remove_with(&mut txn.records, recorded));
    for (page, records) in doomed {
        let kept: Vec<_> = records
            .iter()
            .filter(|recorded| trim::keeps(&txn.records, recorded, retention))
            .collect();
        txn.remove_pages.push(page.id);
        if !kept.is_empty() {
            let held_until = trim::held_until(page.id.at.into(), txn.records.now);
            txn.add_pages.push(pages::page(page.id, page.source, &kept, held_until.into()));
        }
    }
    txn.commit().await.map(drop)
}
