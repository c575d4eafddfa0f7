//! Keeping the records of the past, other than history, within their bounds.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::error::Result;
use crate::model::{Action, Moment, Node, Record, RecordId, Space, Tally};
use crate::repository::{Repository, Txn};
use crate::rules::{membership, trim};
use crate::store::Scan;

const ACTIONS_AT_ONCE: usize = 1000;
const TALLIES_AT_ONCE: usize = 24;
const MOST_AT_ONCE: usize = 10_000;

/// Forgets nodes that are long gone, what only they declared, and old actions and tallies.
pub(super) async fn tidy(
    repository: &Repository,
    mut txn: Txn<'_>,
    nodes: Vec<Record>,
    now: Moment,
    age: Duration,
) -> Result<()> {
    let cluster = txn.refresh_cluster().await?;
    let readable = || nodes.iter().filter_map(|record| record.body.get::<Node>());
    let old = membership::forgettable(readable(), &cluster, now);
    let kept = readable().filter(|node| !old.contains(&node.id)).chain(&cluster.nodes);
    let used: BTreeSet<_> = kept.map(|node| RecordId::manifest(node.manifest)).collect();
    let is_old = |node: &Node| old.contains(&node.id);
    let mut doomed: Vec<_> =
        nodes.into_iter().filter(|record| record.body.get().is_some_and(is_old)).collect();

    let manifests = Scan::of(Space::MANIFEST);
    let stored: u64 = txn.tx.count(&manifests).await?.iter().map(|(_, count)| count).sum();
    if stored > used.len() as u64 {
        let stored = txn.scan_all(manifests).await?;
        doomed.extend(stored.into_iter().filter(|record| !used.contains(&record.id)));
        txn.records.locks_cluster = true;
    }

    let oldest_kept = Tally::id(Tally::minute_of(now - age));
    let tallies = txn.scan(&Scan::of(Space::TALLY), TALLIES_AT_ONCE).await?;
    doomed.extend(tallies.into_iter().filter(|record| record.id < oldest_kept));
    doomed.truncate(MOST_AT_ONCE);

    // The API adds an action with each job, so there can be millions. The latest come first.
    let (mut scan, mut places) = (Scan::of(Space::ACTION), 0..);
    loop {
        let actions = txn.scan(&scan, ACTIONS_AT_ONCE).await?;
        let is_last = actions.len() < ACTIONS_AT_ONCE;
        scan.after = actions.last().map(|record| record.id.key.clone());
        doomed.extend(actions.into_iter().zip(&mut places).filter_map(|(record, nth)| {
            trim::forgets_action(now.since(record.body.get::<Action>()?.at), nth).then_some(record)
        }));
        if is_last {
            return remove(txn, doomed).await;
        } else if !doomed.is_empty() {
            remove(txn, std::mem::take(&mut doomed)).await?;
            txn = repository.write().await?;
        }
    }
}

async fn remove(mut txn: Txn<'_>, records: Vec<Record>) -> Result<()> {
    for record in records {
        let id = record.id.clone();
        txn.records.learn(record);
        txn.records.remove(&id);
    }
    txn.commit().await.map(drop)
}
