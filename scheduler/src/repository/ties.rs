//! Reading along the ties between jobs and batches.

use std::collections::BTreeSet;

use super::Txn;
use crate::error::{Error, Result};
use crate::model::{List, Party, RecordId, Tie, TiePage, TieTerms, Ties};
use crate::rules::{WorkingSet, batch, follow, ties};
use crate::store::Lock;

/// How many jobs and batches are read in search of a circle.
const MOST_SEARCHED: usize = 1000;

impl Txn<'_> {
    /// The start of one of a party's lists, or all of it if it has fewer than `limit` entries.
    pub async fn tied(
        &mut self,
        (owner, ties): (&Party, &Ties),
        list: List,
        limit: usize,
    ) -> Result<Vec<Tie>> {
        let pages = ties.list(list).pages.clone().take(limit.div_ceil(TiePage::SIZE));
        let ids: Vec<_> = pages.map(|page| owner.page(list, page)).collect();
        self.load(ids.clone(), Lock::None).await?;
        let mut all = Vec::new();
        for id in &ids {
            if let Some(why) = self.records.fault(id) {
                return Err(Error::Unreadable { key: owner.id().key.to_string(), why: why.into() });
            }
            all.extend(self.records.get::<TiePage>(id).into_iter().flat_map(|it| it.0.clone()));
        }
        all.extend_from_slice(&ties.list(list).last);
        all.truncate(limit);
        Ok(all)
    }

    /// Refuses new members of a batch that would wait for something which waits for that batch.
    /// The batch must be in the working set.
    pub async fn check_no_circle(&mut self, batch: &RecordId, new: &[&TieTerms]) -> Result<()> {
        let own = [vec![batch.clone()], batch::around(&self.records, batch)].concat();
        // What is read without a lock must stay out of the working set, which will be written.
        let (now, cluster) = (self.records.now, self.records.cluster.clone());
        let scratch = WorkingSet::new(now, cluster, self.repository.rng());
        let records = std::mem::replace(&mut self.records, scratch);
        let first = new.iter().flat_map(|terms| &terms.predecessors).map(|it| it.id.clone());
        let searched = self.search_upstream(&own, first.collect()).await;
        self.records = records;
        searched
    }

    async fn search_upstream(&mut self, own: &[RecordId], first: BTreeSet<RecordId>) -> Result<()> {
        self.load(own.to_vec(), Lock::None).await?;
        let is_followed =
            |id| ties::of(&self.records, id).is_some_and(|it| !it.followers.is_empty());
        if !own.iter().any(is_followed) {
            return Ok(());
        }
        // Each with whether its end is waited for, or only its start.
        let mut next: Vec<_> = first.into_iter().map(|id| (id, true)).collect();
        let mut seen = BTreeSet::new();
        while !next.is_empty() {
            next.retain(|step| seen.len() < MOST_SEARCHED && seen.insert(step.clone()));
            self.load(next.iter().map(|(id, _)| id.clone()).collect(), Lock::None).await?;
            for (id, to_its_end) in std::mem::take(&mut next) {
                if to_its_end && own.contains(&id) {
                    return Err(follow::circle(&id));
                }
                let found =
                    ties::party(&self.records, &id).zip(ties::of(&self.records, &id).cloned());
                let Some((party, ties)) = found else { continue };
                // The batch waits for its members already, and they were checked in their time.
                let is_fellow = ties.batches.first() == Some(&own[0].key);
                if is_fellow || ties::is_over(&self.records, &party) {
                    continue;
                }
                let lists = [(List::Predecessors, ties.unmet > 0), (List::Members, to_its_end)];
                for (list, _) in lists.into_iter().filter(|&(_, is_awaited)| is_awaited) {
                    let tied = self.tied((&party, &ties), list, MOST_SEARCHED).await?;
                    next.extend(tied.iter().map(|Tie(other, _)| (other.id(), true)));
                }
                let batch = ties.batches.first().filter(|_| ties.unmet > 0);
                next.extend(batch.map(|name| (RecordId::batch(name.clone()), false)));
            }
        }
        Ok(())
    }
}
