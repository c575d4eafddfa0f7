//! Storing the output of runs, one commit at a time, and dropping the oldest.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::yield_now;
use tokio::time::{Instant, sleep, timeout_at};

use crate::engine::node::host::Host;
use crate::engine::node::trouble::{RETRY, Trouble};
use crate::error::Result;
use crate::model::{Moment, OutputChunk, OutputSize, RecordId};
use crate::rules::output;
use crate::store::{Lock, QueueRange};

/// How often what a slow writer has written is stored.
const EVERY: Duration = Duration::from_millis(500);
/// How many chunks one transaction reads in order to drop them.
const TRIMMED_AT_ONCE: usize = 32;

pub(crate) async fn keep(host: Arc<Host>) {
    let (mut trouble, mut next_round) = (Trouble::default(), Instant::now());
    loop {
        let is_round = next_round <= Instant::now();
        if is_round {
            next_round = Instant::now() + EVERY;
        }
        let batch = host.spools.take(is_round);
        if batch.is_empty() {
            match host.spools.is_empty() {
                true => host.spools.changed.notified().await,
                false => drop(timeout_at(next_round, host.spools.changed.notified()).await),
            }
            continue;
        }
        let mut chunks = Vec::new();
        for taken in &batch {
            let id = OutputChunk::id(&taken.spool.run, taken.end());
            chunks.push((id, OutputChunk::new(taken.start, &taken.bytes)));
            // Compressing takes a few milliseconds, in which other work may have come due.
            yield_now().await;
        }
        let is_too_much = loop {
            let stored = host.repository.retry(|_| store(&host, &chunks)).await;
            match trouble.note("storing output", stored) {
                Some(is_too_much) => break is_too_much,
                None => sleep(RETRY).await,
            }
        };
        batch.iter().for_each(|taken| taken.note_stored());
        if is_too_much {
            trouble.note("trimming output", trim(&host, Moment::MIN).await);
        }
    }
}

/// Says whether there is now more than the namespace keeps.
async fn store(host: &Host, chunks: &[(RecordId, OutputChunk)]) -> Result<bool> {
    let mut txn = host.repository.write().await?;
    txn.checks_cluster = false;
    // Whoever adds or removes a chunk holds this lock.
    txn.load(vec![OutputSize::id()], Lock::Wait).await?;
    txn.load(chunks.iter().map(|(id, _)| id.clone()).collect(), Lock::None).await?;
    chunks.iter().for_each(|(id, chunk)| output::add(&mut txn.records, id, chunk));
    let is_too_much = output::is_too_much(&txn.records);
    txn.commit().await.map(|_| is_too_much)
}

/// Drops the oldest output while there is too much, and all from before `since`.
pub(super) async fn trim(host: &Host, since: Moment) -> Result<()> {
    let (from, until) = (Moment::MIN.into(), Moment::MAX.into());
    let oldest = QueueRange { queue: OutputChunk::queue(), from, until, limit: TRIMMED_AT_ONCE };
    let step = |_| async {
        let mut txn = host.repository.write().await?;
        txn.load(vec![OutputSize::id()], Lock::Wait).await?;
        let oldest = txn.take(&oldest).await?;
        let goes_on = output::trim(&mut txn.records, &oldest, since);
        txn.commit().await.map(|_| goes_on)
    };
    while host.repository.retry(step).await? {
        yield_now().await;
    }
    Ok(())
}
