//! Reading the results of the jobs that one follows.

use serde::de::DeserializeOwned;

use super::handle::Client;
use crate::error::{Error, Noun, Result};
use crate::model::{Json, List, Party, Tie, Ties};
use crate::rules::chores::BATCH;
use crate::store::Lock;

impl Client {
    /// The key and the result of each job that this one follows, in the order in which they were named.
    pub(crate) async fn results_before<T: DeserializeOwned>(
        &self,
        follower: &Party,
        ties: &Ties,
    ) -> Result<Vec<(String, T)>> {
        let mut txn = self.repository.read().await?;
        let mut jobs = txn.tied((follower, ties), List::Predecessors, usize::MAX).await?;
        jobs.retain(|Tie(party, _)| matches!(party, Party::Job(_)));
        let mut results = Vec::with_capacity(jobs.len());
        for jobs in jobs.chunks(BATCH) {
            let ids: Vec<_> = jobs.iter().map(|Tie(job, _)| job.id()).collect();
            txn.records.take_rows();
            txn.load(ids.clone(), Lock::None).await?;
            for id in &ids {
                let job = txn.records.job(id);
                let job = job.ok_or_else(|| txn.records.missing(Noun::Job, &id.key, id))?;
                let unreadable = |why| Error::Unreadable { key: id.key.to_string(), why };
                let result = Json::decode(job.state.rare().result.as_ref()).map_err(unreadable)?;
                results.push((id.key.to_string(), result));
            }
        }
        Ok(results)
    }
}
