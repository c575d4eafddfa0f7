//! Keeping history, and the other records of the past, within their bounds.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep, timeout};

use super::stand_in::Suspects;
use crate::engine::node::host::Host;
use crate::engine::node::trouble::Trouble;
use crate::error::{Error, Result};
use crate::model::Retention;
use crate::model::{Action, Moment, Node, Record, RecordId, Space, Tally};
use crate::repository::{Txn, pages};
use crate::rules::membership::NODES_KEPT_FOR;
use crate::rules::trim;
use crate::store::{Lock, Page, PageId, PageQuery, Scan, StoreError};

const EVERY: Duration = Duration::from_secs(300);
/// About how many history records one transaction judges.
const BATCH: u64 = 2000;
const ACTIONS_KEPT_FOR: Duration = Duration::from_secs(90 * 86_400);
const TALLIES_AT_ONCE: usize = 24;
const ACTIONS_KEPT: usize = 10_000;

/// Counts the history that this node writes, so that a flood of it is trimmed early.
pub(crate) struct Growth {
    retention: Retention,
    since_trim: AtomicU64,
    trim_soon: Notify,
}

impl Growth {
    pub fn new(retention: Retention) -> Self {
        Self { retention, since_trim: AtomicU64::new(0), trim_soon: Notify::new() }
    }

    pub fn add(&self, written: u64) {
        if self.since_trim.fetch_add(written, Relaxed) + written > self.retention.records / 20 {
            self.trim_soon.notify_one();
        }
    }
}

/// `is_new` says that this node is the namespace's first, which finds nothing old in it.
pub(crate) async fn trim(host: Arc<Host>, growth: Arc<Growth>, is_new: bool) {
    let retention = growth.retention;
    let (lease, mut trouble) = (&host.lease, Trouble::default());
    let (suspects, mut last_excess) = (Suspects::default(), u64::MAX);
    let usual_rest = EVERY.min(retention.age / 4);
    if is_new {
        let _ = timeout(usual_rest, growth.trim_soon.notified()).await;
    }
    loop {
        // A store clock that is wrongly ahead would make everything look old.
        let wait = lease.until_trusted(lease.length).unwrap_or(host.lease.interval());
        if !wait.is_zero() {
            sleep(wait).await;
            continue;
        }
        growth.since_trim.store(0, Relaxed);
        let done = round(&host, retention, &suspects, &mut last_excess).await;
        let done = trouble.note("trimming history", done) == Some(true);
        sleep(host.lease.interval().min(Duration::from_secs(1))).await;
        let rest = if done { usual_rest } else { lease.length };
        let _ = timeout(rest, growth.trim_soon.notified()).await;
    }
}

/// Says whether it got to the end.
async fn round(
    host: &Host,
    retention: Retention,
    suspects: &Suspects,
    last_excess: &mut u64,
) -> Result<bool> {
    let now = match host.repository.retry(|_| begin(host, retention, suspects)).await? {
        Begun::Untrusted => return Ok(false),
        Begun::NoHistory => return Ok(true),
        Begun::At(now) => now,
    };
    let stored = host.repository.read().await?.tx.history_len(now.into()).await?;
    let mut excess = stored.saturating_sub(retention.records);
    let is_falling_behind = excess > std::mem::replace(last_excess, excess);
    let mut query =
        PageQuery { newest_first: false, released_by: Some(now.into()), ..PageQuery::newest(4) };
    loop {
        let began = Instant::now();
        let mut pages = host.repository.read().await?.tx.pages(&query).await?;
        let mut records = 0;
        let doomed = pages.iter().take_while(|page| {
            let goes = records < BATCH
                && (records < excess || Moment::from(page.id.at) < now - retention.age);
            records += if goes { u64::from(page.runs) } else { 0 };
            goes
        });
        pages.truncate(doomed.count());
        let Some(last) = pages.last() else { break };
        query.from = PageId { serial: last.id.serial.saturating_add(1), ..last.id };
        query.limit = (pages.len() as u64 * BATCH / records.max(1)).clamp(2, 500) as usize;
        excess = excess.saturating_sub(records);
        let unlocked = trim_pages(host, retention, &pages, Lock::None).await;
        let conflict =
            |result: &Result<()>| matches!(result, Err(Error::Store(StoreError::Conflict)));
        let result = if conflict(&unlocked) {
            trim_pages(host, retention, &pages, Lock::Wait).await
        } else {
            unlocked
        };
        if conflict(&result) {
            // Another node is trimming the same pages.
            return Ok(false);
        }
        result?;
        // Fires go first. And a store in memory never makes this wait, so it would keep its thread.
        match is_falling_behind {
            true => yield_now().await,
            false => sleep(began.elapsed()).await,
        }
    }
    Ok(true)
}

enum Begun {
    Untrusted,
    NoHistory,
    At(Moment),
}

/// Reads the clock and tidies, in the one transaction that a round costs an idle namespace.
async fn begin(host: &Host, retention: Retention, suspects: &Suspects) -> Result<Begun> {
    let (lease, mut txn) = (&host.lease, host.repository.write().await?);
    let sent = lease.uptime();
    txn.get(&[], Lock::Wait).await?;
    let now = txn.records.now;
    if !lease.trusts(now, sent, lease.length) {
        return Ok(Begun::Untrusted);
    }
    let has_history = !txn.tx.pages(&PageQuery::newest(1)).await?.is_empty();
    let nodes = txn.scan_all(Scan::of(Space::NODE)).await?;
    suspects.replace_the_silent(host, &mut txn.records, &nodes);
    tidy(txn, nodes, now, retention.age).await?;
    Ok(if has_history { Begun::At(now) } else { Begun::NoHistory })
}

async fn trim_pages(host: &Host, retention: Retention, doomed: &[Page], lock: Lock) -> Result<()> {
    let mut txn = host.repository.write().await?;
    txn.refresh_cluster().await?;
    let contents: Vec<_> =
        doomed.iter().map(|page| pages::unpack(page).unwrap_or_default()).collect();
    txn.gather(lock, |records, needed| {
        contents.iter().flatten().for_each(|recorded| trim::needs(records, recorded, needed))
    })
    .await?;
    contents.iter().flatten().for_each(|recorded| trim::remove_with(&mut txn.records, recorded));
    for (page, records) in doomed.iter().zip(&contents) {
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

/// Forgets nodes that are long gone, what only they declared, and old actions and tallies.
async fn tidy(mut txn: Txn<'_>, nodes: Vec<Record>, now: Moment, age: Duration) -> Result<()> {
    let is_old =
        |node: &Node| node.gone.is_some_and(|gone| gone.settled && gone.at + NODES_KEPT_FOR < now);
    let mut doomed: Vec<_> =
        nodes.into_iter().filter(|record| record.body.get().is_some_and(is_old)).collect();

    let manifests = Scan::of(Space::MANIFEST);
    let stored: u64 = txn.tx.count(&manifests).await?.iter().map(|(_, count)| count).sum();
    let cluster = txn.refresh_cluster().await?;
    if stored > cluster.manifests.len() as u64 {
        let used = |id: &RecordId| {
            cluster.nodes.iter().any(|node| RecordId::manifest(node.manifest) == *id)
        };
        doomed
            .extend(txn.scan_all(manifests).await?.into_iter().filter(|record| !used(&record.id)));
        txn.records.locks_cluster = true;
    }

    let actions = txn.scan_all(Scan::of(Space::ACTION)).await?.into_iter().enumerate();
    doomed.extend(actions.filter_map(|(nth, record)| {
        let age = now.since(record.body.get::<Action>()?.at);
        // A recent one may still be needed as the proof of a commit.
        (age > ACTIONS_KEPT_FOR || nth >= ACTIONS_KEPT && age > EVERY).then_some(record)
    }));
    let oldest_kept = Tally::id(Tally::minute_of(now - age));
    let tallies = txn.scan(&Scan::of(Space::TALLY), TALLIES_AT_ONCE).await?;
    doomed.extend(tallies.into_iter().filter(|record| record.id < oldest_kept));
    for record in doomed.into_iter().take(5 * BATCH as usize) {
        let id = record.id.clone();
        txn.records.learn(record);
        txn.records.remove(&id);
    }
    txn.commit().await.map(drop)
}
