//! Dead letters.

use super::walk::{self, Keys};
use super::{DeadFilter, DeadLetter, Listing, Paging, passes};
use crate::client::{Client, could_be_key, lookup};
use crate::error::{Error, Noun, Result};
use crate::model::key::group_of;
use crate::model::{Dead, Json, Moment, RecordId, RunId, Space};
use crate::rules::WorkingSet;
use crate::store::{Lock, Scan};

impl Client {
    /// A page of dead letters, by job and then oldest first.
    pub async fn dead_letters(
        &self,
        filter: &DeadFilter,
        paging: &Paging,
    ) -> Result<Listing<DeadLetter>> {
        let prefix = filter.job.as_deref().filter(|job| could_be_key(job));
        let prefix = prefix.map(|job| format!("{job}@"));
        let pass = Keys::new(&filter.group, &prefix, &None).pass(Space::DEAD);
        walk::walk(&mut self.look().await?, pass.as_slice(), paging, |records, id| {
            info(records, id).filter(|letter| filter.admits(letter))
        })
        .await
    }

    /// One dead letter, by the id of its last run.
    pub async fn dead_letter(&self, id: &RunId) -> Result<DeadLetter> {
        let record = RecordId::new(Space::DEAD, lookup(Noun::DeadLetter, &id.to_string())?);
        let mut txn = self.repository.read().await?;
        txn.load(vec![record.clone()], Lock::None).await?;
        info(&txn.records, &record).ok_or_else(|| Error::not_found(Noun::DeadLetter, id))
    }

    /// How many dead letters match. With a filter, it takes as long as listing them all.
    pub async fn count_dead(&self, filter: &DeadFilter) -> Result<u64> {
        if *filter == DeadFilter::default() {
            let counts = self.repository.read().await?.tx.count(&Scan::of(Space::DEAD)).await?;
            return Ok(counts.iter().map(|(_, count)| count).sum());
        }
        self.each_dead(filter, Bulk::Count).await
    }

    /// [Retries](Self::retry_dead) the readable dead letters that match, a batch at a time, and
    /// returns how many. Those that die after the call began are left.
    pub async fn retry_dead_matching(&self, filter: &DeadFilter) -> Result<u64> {
        self.each_dead(filter, Bulk::Retry).await
    }

    /// [Discards](Self::discard_dead) the dead letters that match, a batch at a time, and returns
    /// how many. Those that die after the call began are left.
    pub async fn discard_dead_matching(&self, filter: &DeadFilter) -> Result<u64> {
        self.each_dead(filter, Bulk::Discard).await
    }

    async fn each_dead(&self, filter: &DeadFilter, bulk: Bulk) -> Result<u64> {
        let began = self.now().await?;
        let (mut paging, mut total) = (Paging::first(500), 0);
        loop {
            let Listing { mut items, next, .. } = self.dead_letters(filter, &paging).await?;
            // One that is retried may die again, under a key that is still to come.
            items.retain(|letter| match (bulk, letter.died_at) {
                (Bulk::Count, _) | (Bulk::Discard, None) => true,
                (_, died) => died.is_some_and(|died| died <= began),
            });
            let mut ids: Vec<_> = items.into_iter().map(|letter| letter.id).collect();
            // Someone else may have got to some of them first.
            while let Err(error) = self.settle(&ids, bulk).await {
                let Error::NotFound { key, .. } = &error else { return Err(error) };
                let gone = ids.iter().position(|id| id.to_string() == *key);
                ids.swap_remove(gone.ok_or(error)?);
            }
            total += ids.len() as u64;
            paging.cursor = next;
            if paging.cursor.is_none() {
                return Ok(total);
            }
        }
    }

    async fn settle(&self, ids: &[RunId], bulk: Bulk) -> Result<()> {
        match bulk {
            Bulk::Count => Ok(()),
            Bulk::Retry => self.retry_dead(ids).await,
            Bulk::Discard => self.discard_dead(ids).await,
        }
    }
}

#[derive(Clone, Copy)]
enum Bulk {
    Count,
    Retry,
    Discard,
}

impl DeadFilter {
    fn admits(&self, letter: &DeadLetter) -> bool {
        let mentions = |text: &String| {
            letter.id.to_string().contains(text) || letter.errors.iter().any(|e| e.contains(text))
        };
        passes(&self.job, Some(&letter.job))
            && passes(&self.group, Some(group_of(&letter.job)))
            && passes(&self.kind, letter.kind.as_deref())
            && self.search.as_ref().is_none_or(mentions)
            && self.since.is_none_or(|since| letter.died_at.is_some_and(|died| since <= died))
            && self.until.is_none_or(|until| letter.died_at.is_some_and(|died| died <= until))
    }
}

fn info(records: &WorkingSet, record: &RecordId) -> Option<DeadLetter> {
    let id: RunId = record.key.parse().ok().filter(|_| records.exists(record))?;
    let dead = records.get::<Dead>(record);
    Some(DeadLetter {
        job: id.job().into(),
        kind: dead.map(|dead| dead.spec.kind.to_string()),
        trigger: dead.and_then(|dead| dead.fire.trigger_id(&dead.job)).map(|id| id.key.to_string()),
        args: dead.and_then(|dead| Json::overlay(dead.spec.args.as_ref(), dead.fire.args.as_ref())),
        scheduled_at: dead.map(|dead| dead.fire.scheduled).map(Moment::timestamp),
        died_at: dead.map(|dead| dead.at.into()),
        attempts: dead.map_or(0, |dead| dead.fire.attempt),
        errors: dead.map(|dead| dead.fire.errors.clone()).unwrap_or_default(),
        problem: records.fault(record).map(String::from),
        id,
    })
}
