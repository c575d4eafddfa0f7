//! Dead letters.

use super::walk::{self, Keys};
use super::{DeadFilter, DeadLetter, Listing, Paging};
use crate::client::{Client, could_be_key, lookup};
use crate::error::{Error, Noun, Result};
use crate::model::{Dead, Json, Moment, RecordId, RunId, Space};
use crate::rules::WorkingSet;
use crate::store::{Lock, Scan};

impl Client {
    /// A page of dead letters, by job and then oldest first.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let charges = DeadFilter::default().kind("charge");
    /// let letters = client.dead_letters(&charges, &Paging::first(20)).await?.items;
    /// assert_eq!(letters[0].errors, ["the card has expired"]);
    /// # Ok(()) });
    /// ```
    pub async fn dead_letters(
        &self,
        filter: &DeadFilter,
        paging: &Paging,
    ) -> Result<Listing<DeadLetter>> {
        let prefix = filter.job.as_deref().filter(|job| could_be_key(job));
        let prefix = prefix.map(|job| format!("{job}@"));
        let pass = Keys::new(&filter.group, &prefix).pass(Space::DEAD);
        walk::walk(&mut self.look().await?, pass.as_slice(), paging, |records, id| {
            info(records, id).filter(|letter| filter.admits(&letter.id, records.get(id)))
        })
        .await
    }

    /// One dead letter, by the id of its last run.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let failed = client.runs(&RunFilter::default().failed(true), &Paging::first(1)).await?.items;
    /// assert_eq!(client.dead_letter(&failed[0].id).await?.attempts, 1);
    /// # Ok(()) });
    /// ```
    pub async fn dead_letter(&self, id: &RunId) -> Result<DeadLetter> {
        let record = RecordId::new(Space::DEAD, lookup(Noun::DeadLetter, &id.to_string())?);
        let mut txn = self.repository.read().await?;
        txn.load(vec![record.clone()], Lock::None).await?;
        info(&txn.records, &record).ok_or_else(|| Error::not_found(Noun::DeadLetter, id))
    }

    /// How many dead letters match. With a filter, it takes as long as listing them all.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// assert_eq!(client.count_dead(&DeadFilter::default().kind("charge")).await?, 1);
    /// # Ok(()) });
    /// ```
    pub async fn count_dead(&self, filter: &DeadFilter) -> Result<u64> {
        if *filter == DeadFilter::default() {
            let counts = self.repository.read().await?.tx.count(&Scan::of(Space::DEAD)).await?;
            return Ok(counts.iter().map(|(_, count)| count).sum());
        }
        let (mut paging, mut total) = (Paging::first(Paging::MOST), 0);
        loop {
            let Listing { items, next, .. } = self.dead_letters(filter, &paging).await?;
            (total, paging.cursor) = (total + items.len() as u64, next);
            if paging.cursor.is_none() {
                return Ok(total);
            }
        }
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
        output: dead.map(|dead| dead.output.clone()).unwrap_or_default(),
        problem: records.fault(record).map(String::from),
        id,
    })
}
