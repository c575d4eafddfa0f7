//! Coming back after the store's clock was far ahead.

use super::handle::Client;
use super::operation::Operation;
use crate::error::Result;
use crate::model::{Entry, Flags, RecordId, Scope, Space};
use crate::rules::reanchor;
use crate::store::{Lock, Scan};

/// What [`Client::reanchor`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Reanchored {
    /// How many triggers and waiting starts it brought back.
    pub moved: u64,
}

impl Client {
    /// Brings triggers back after the store's clock was far ahead and has been set right.
    ///
    /// The last unbroken series of instants that a trigger ran while it was ahead is left out when
    /// its time really comes, unless `repeat`. That matters for `fire-all`, which ran every one of
    /// them: without `repeat` such a trigger stays where it is. Delays and pauses that began while
    /// it was ahead count afresh. This works a batch at a time, and may be called again.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// // No clock has been ahead here, so there is nothing to bring back.
    /// assert_eq!(client.reanchor(false).await?.moved, 0);
    /// # Ok(()) });
    /// ```
    pub async fn reanchor(&self, repeat: bool) -> Result<Reanchored> {
        self.apply(Operation::of("reanchor", Scope::All), |mut txn, _| async move {
            let nodes = txn.nodes().await?;
            txn.load(nodes.iter().map(|node| RecordId::node(node.id)).collect(), Lock::Wait)
                .await?;

            reanchor::settings(&mut txn.records);
            nodes
                .iter()
                .for_each(|node| reanchor::node(&mut txn.records, &RecordId::node(node.id)));
            Ok((txn, ()))
        })
        .await?;
        let mut total = Reanchored::default();
        for (space, with) in [
            (Space::JOB, Flags::empty()),
            (Space::REQUEST, Flags::empty()),
            (Space::ENQUEUED, Flags::PENDING),
            (Space::CHORE, Flags::empty()),
            (Space::GATE, Flags::PARKED),
        ] {
            let mut scan = Scan { with, ..Scan::of(space) };
            loop {
                let records = self.repository.read().await?.scan(&scan, 500).await?;
                let Some(last) = records.last() else { break };
                scan.after = Some(last.id.key.clone());
                let ids = &records.iter().map(|record| record.id.clone()).collect::<Vec<_>>();
                total.moved += self.repository.retry(|_| self.reanchor_batch(ids, repeat)).await?;
            }
        }
        Ok(total)
    }

    async fn reanchor_batch(&self, ids: &[RecordId], repeat: bool) -> Result<u64> {
        let mut txn = self.repository.write().await?;
        txn.gather(Lock::Wait, |records, needed| {
            needed.extend_from_slice(ids);
            needed.extend(ids.iter().filter_map(|id| Some(records.get::<Entry>(id)?.job_id(id))));
        })
        .await?;
        let moved =
            ids.iter().filter(|id| reanchor::reanchor(&mut txn.records, id, repeat)).count();
        txn.commit().await.map(|_| moved as u64)
    }
}
