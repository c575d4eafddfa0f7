//! Deleting declared triggers and jobs that no live node declares.

use super::handle::Client;
use super::keys::lookup;
use super::operation::Operation;
use super::schedules::delete_job;
use crate::error::{Noun, Result};
use crate::model::{Declared, Flags, Record, RecordId, Space};
use crate::repository::Txn;
use crate::rules::edit;
use crate::rules::retirement::{self, Undeclared};
use crate::store::{Lock, Scan};

impl Client {
    /// The keys of the retired triggers and jobs, which is what [`prune`](Self::prune) would
    /// delete. One is retired when a reload drops it, or a node starts without it in the place of
    /// the last one that declared it.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// assert_eq!(client.orphans().await?, ["reports/legacy"]);
    /// # Ok(()) });
    /// ```
    pub async fn orphans(&self) -> Result<Vec<String>> {
        let mut txn = self.repository.read().await?;
        let cluster = txn.refresh_cluster().await?;
        let declared = txn.scan_all(Scan { with: Flags::DECLARED, ..Scan::of(Space::JOB) }).await?;
        let is_orphan = |Record { id, body, .. }: &&Record| {
            body.get().is_some_and(|entry| retirement::is_orphan(&cluster, &id.key, entry))
        };
        Ok(declared.iter().filter(is_orphan).map(|record| record.id.key.to_string()).collect())
    }

    /// Deletes the [orphans](Self::orphans), a batch at a time, and returns their keys. It leaves
    /// what is only unattended, since its node may be about to come back.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// assert_eq!(client.prune().await?, ["reports/legacy"]);
    /// # Ok(()) });
    /// ```
    pub async fn prune(&self) -> Result<Vec<String>> {
        self.prune_among(&self.orphans().await?, &[Undeclared::Retired]).await
    }

    /// Deletes the declared triggers and jobs of these keys that no live node declares, whether
    /// they are retired or unattended, and returns their keys.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let named = ["reports/legacy".to_owned()];
    /// assert_eq!(client.prune_keys(&named).await?, named);
    /// # Ok(()) });
    /// ```
    pub async fn prune_keys(&self, keys: &[String]) -> Result<Vec<String>> {
        keys.iter().try_for_each(|key| lookup(Noun::Trigger, key).map(drop))?;
        self.prune_among(keys, &[Undeclared::Retired, Undeclared::Unattended]).await
    }

    async fn prune_among(&self, keys: &[String], sorts: &[Undeclared]) -> Result<Vec<String>> {
        let mut pruned = Vec::new();
        for keys in keys.chunks(500) {
            let ids = &keys.iter().map(|key| RecordId::job(&**key)).collect::<Vec<_>>();
            let operation = Operation::of("prune", format_args!("{} orphans", ids.len()));
            pruned.extend(self.apply(operation, |txn, _| prune(txn, ids, sorts)).await?);
        }
        Ok(pruned)
    }
}

async fn prune(
    mut txn: Txn<'static>,
    ids: &[RecordId],
    sorts: &[Undeclared],
) -> Result<(Txn<'static>, Vec<String>)> {
    txn.gather(Lock::Wait, |records, needed| {
        ids.iter().for_each(|id| edit::needs(records, id, needed))
    })
    .await?;
    txn.records.locks_cluster = true;
    let goes = |what, id: &RecordId| {
        let standing = |entry| retirement::undeclared(&txn.records.cluster, what, &id.key, entry);
        txn.records.get(id).and_then(standing).is_some_and(|it| sorts.contains(&it))
    };
    let doomed = ids.iter().map(|id| (id, goes(Declared::Trigger, id), goes(Declared::Job, id)));
    let doomed: Vec<_> = doomed.collect();
    for (id, ..) in doomed.iter().filter(|(_, trigger, _)| *trigger) {
        edit::delete_trigger(&mut txn.records, id);
    }
    let mut pruned = Vec::new();
    for (id, trigger, job) in doomed {
        // A job stays for as long as any trigger is left that starts it.
        let own = txn.records.trigger(id).is_some_and(|own| own.spec.job.is_none());
        let job = job && !own && txn.records.job(id).is_some_and(|job| job.state.rare().links == 0);
        if job {
            delete_job(&mut txn, id).await?;
        }
        pruned.extend((trigger || job).then(|| id.key.to_string()));
    }
    Ok((txn, pruned))
}
