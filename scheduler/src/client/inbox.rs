//! Making jobs of the rows that other programs put into the store's inbox.
//!
//! One commit deletes the rows and stores their jobs, so each row becomes exactly one.

use std::sync::Arc;

use uuid::Uuid;

use super::enqueue::{enqueued_id, write};
use super::handle::Client;
use crate::define::{Enqueue, inbox};
use crate::error::{Error, Result};
use crate::model::{Moment, Space};
use crate::repository::{Committed, Txn};
use crate::rules::{self, alerts, finish, kinds};
use crate::store::{InboxRow, Lock};

const MOST_ROWS: usize = 1000;
/// About how much one commit takes at most.
const MOST_BYTES: usize = 4 << 20;

/// One node's way through the inbox, a batch at a time.
pub(crate) struct Intake {
    client: Client,
    node: (Uuid, Arc<str>),
    /// How many rows the next batch has. It doubles while all goes well.
    limit: usize,
    /// A row whose job the stored records turned away, and why.
    refused: Option<(i64, String)>,
}

impl Intake {
    pub fn new(client: Client, node: Uuid, node_name: Arc<str>) -> Self {
        Self { client, node: (node, node_name), limit: 64, refused: None }
    }

    /// Takes the first rows that no peer is taking. Returns the commit, if there were any, and
    /// whether more are likely to wait.
    pub async fn take(&mut self) -> Result<Option<(Committed, bool)>> {
        loop {
            let mut txn = self.client.repository.write().await?;
            // If this try fails, it may have been for its size.
            let limit = self.limit;
            self.limit = limit.div_ceil(2);
            let mut rows = txn.tx.inbox(limit, Lock::Skip).await?;
            let (found, mut bytes) = (rows.len(), 0);
            rows.retain(|row| {
                bytes += row.size();
                bytes <= MOST_BYTES
            });
            match (self.store(&mut txn, &rows).await, &rows[..]) {
                (Ok(_), []) => {
                    self.limit = limit;
                    return Ok(None);
                }
                (Ok(rejected), _) => {
                    txn.remove_from_inbox = rows.iter().map(|row| row.id).collect();
                    let committed = txn.commit().await?;
                    for (row, why) in rejected {
                        tracing::warn!(row, why, "a row of the inbox became a dead letter");
                    }
                    self.limit = (2 * rows.len()).max(if rows.len() < found { 1 } else { limit });
                    self.limit = self.limit.min(MOST_ROWS);
                    return Ok(Some((committed, found == limit || rows.len() < found)));
                }
                (Err(error @ Error::Store(_)), _) => return Err(error),
                // It may have changed records before it was refused, so the transaction starts again.
                (Err(error), [row]) if self.refused.as_ref().is_none_or(|it| it.0 != row.id) => {
                    self.refused = Some((row.id, error.to_string()));
                }
                (Err(error), [_]) => return Err(error),
                // Smaller and smaller batches find the row at fault.
                (Err(_), _) => self.limit = rows.len() / 2,
            }
        }
    }

    /// Returns the rows that became dead letters, each with the reason.
    async fn store(&self, txn: &mut Txn<'_>, rows: &[InboxRow]) -> Result<Vec<(i64, String)>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let cluster = txn.refresh_cluster().await?;
        let (mut jobs, mut rejected) = (Vec::new(), Vec::new());
        for row in rows {
            // A store that forgets this commit then gives the job the same idempotency key again.
            let at = inbox::created_at(row).map_or(txn.records.now, Moment::from);
            let serial = row.id as u64 & ((1 << 60) - 1);
            let job = match &self.refused {
                Some((id, why)) if *id == row.id => Err(why.clone()),
                _ => inbox::job(row),
            };
            let prepare = |job| self.client.prepare_at(vec![job], &cluster, at, serial);
            match job.and_then(|job| prepare(job).map_err(|error| error.to_string())) {
                Ok(prepared) => jobs.extend(prepared),
                Err(why) => {
                    self.reject(txn, row, (at, serial), &why).await?;
                    rejected.push((row.id, why));
                }
            }
        }
        write(txn, None, &jobs, false).await?;
        Ok(rejected)
    }

    async fn reject(
        &self,
        txn: &mut Txn<'_>,
        row: &InboxRow,
        (at, serial): (Moment, u64),
        why: &str,
    ) -> Result<()> {
        // Whoever is told of the failures of the kind that it names is told of this one.
        let kind = String::from_utf8_lossy(row.column("kind").unwrap_or_default());
        let mut named = Enqueue::of_kind(&kind, ()).job.spec;
        kinds::inherit_from_cluster(&mut named, Space::ENQUEUED, &txn.records.cluster);
        let hook = alerts::hook(&named);
        let job = hook.iter().fold(inbox::stand_in(row), |job, hook| job.on_failure(&hook.key)).job;

        let id = enqueued_id(&job.key, at, serial);
        txn.records.learn_missing(&id, false);
        let report = rules::inbox::reject(&mut txn.records, &id, job.spec, self.node.clone(), why);
        txn.gather(Lock::Wait, |records, needed| finish::needs(records, &report, needed)).await?;
        finish::apply(&mut txn.records, &report);
        Ok(())
    }
}
