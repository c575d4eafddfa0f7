//! Retrying and discarding dead letters.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::handle::Client;
use super::keys::{could_be_key, lookup};
use super::operation::Operation;
use crate::error::{Error, Noun, Result};
use crate::model::key::group_of;
use crate::model::{Dead, Moment, RecordId, RunId, Search, Space};
use crate::rules::{WorkingSet, batch, pipeline, request, unique};
use crate::setters::setters;
use crate::store::{Lock, Scan};

/// How many dead letters are settled in one transaction.
const BATCH: usize = 500;

/// Selects dead letters. Every field that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[serde(default)]
#[non_exhaustive]
pub struct DeadFilter {
    /// The key of its job.
    pub job: Option<String>,
    /// The group of its job.
    pub group: Option<String>,
    /// The kind of its job.
    pub kind: Option<String>,
    /// The batch that its job is in, itself or within another.
    pub batch: Option<String>,
    /// What its id, kind, arguments, errors or last output contain, without regard to case or
    /// stray spaces.
    pub search: Option<String>,
    /// Only those that died at or after this instant.
    pub since: Option<Timestamp>,
    /// Only those that died at or before this instant.
    pub until: Option<Timestamp>,
}

setters!(DeadFilter {
    job: text,
    group: text,
    kind: text,
    batch: text,
    search: text,
    since: option<Timestamp>,
    until: option<Timestamp>,
});

impl DeadFilter {
    /// `dead` is `None` for a letter that cannot be read.
    pub(crate) fn admits(&self, id: &RunId, dead: Option<&Dead>) -> bool {
        let mentions = |text: &String| {
            let texts = dead.iter().flat_map(|Dead { spec, fire, output, .. }| {
                let args = spec.args.iter().chain(&fire.args).map(|args| args.text());
                fire.errors.iter().map(String::as_str).chain([&*spec.kind, output]).chain(args)
            });
            Search::new(text).finds(texts.chain([&*id.to_string()]))
        };
        let is_in = |batch: &str| dead.iter().flat_map(|it| &it.batches).any(|it| **it == *batch);
        let died = dead.map(|dead| dead.at.timestamp());
        self.job.as_ref().is_none_or(|job| job == id.job())
            && self.group.as_ref().is_none_or(|group| group == group_of(id.job()))
            && self.kind.as_ref().is_none_or(|kind| dead.is_some_and(|it| *it.spec.kind == **kind))
            && self.batch.as_deref().is_none_or(is_in)
            && self.search.as_ref().is_none_or(mentions)
            && self.since.is_none_or(|since| died.is_some_and(|died| since <= died))
            && self.until.is_none_or(|until| died.is_some_and(|died| died <= until))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Settle {
    Retry,
    Discard,
}

impl Client {
    /// Gives dead letters a fresh set of attempts, under the same idempotency keys. Each is named
    /// by the id of its last run.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let letters = client.dead_letters(&DeadFilter::default(), &Paging::default()).await?.items;
    /// client.retry_dead(&[letters[0].id.clone()]).await?;
    /// assert_eq!(client.job(&letters[0].job).await?.job.attempt, Some(2));
    /// # Ok(()) });
    /// ```
    pub async fn retry_dead(&self, letters: &[RunId]) -> Result<()> {
        self.settle_dead(letters, Settle::Retry).await
    }

    /// Deletes dead letters.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let letters = client.dead_letters(&DeadFilter::default(), &Paging::default()).await?.items;
    /// client.discard_dead(&[letters[0].id.clone()]).await?;
    /// assert_eq!(client.count_dead(&DeadFilter::default()).await?, 0);
    /// # Ok(()) });
    /// ```
    pub async fn discard_dead(&self, letters: &[RunId]) -> Result<()> {
        self.settle_dead(letters, Settle::Discard).await
    }

    /// [Retries](Self::retry_dead) the readable dead letters that match, a batch at a time, and
    /// returns how many. Those that die after the call began are left.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let expired = DeadFilter::default().kind("charge").search("expired");
    /// assert_eq!(client.retry_dead_matching(&expired).await?, 1);
    /// # Ok(()) });
    /// ```
    pub async fn retry_dead_matching(&self, filter: &DeadFilter) -> Result<u64> {
        self.settle_matching(filter, Settle::Retry).await
    }

    /// [Discards](Self::discard_dead) the dead letters that match, a batch at a time, and returns
    /// how many. Those that die after the call began are left.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let yesterday = client.now().await? - Duration::from_hours(24);
    /// assert_eq!(client.discard_dead_matching(&DeadFilter::default().until(yesterday)).await?, 1);
    /// # Ok(()) });
    /// ```
    pub async fn discard_dead_matching(&self, filter: &DeadFilter) -> Result<u64> {
        self.settle_matching(filter, Settle::Discard).await
    }

    async fn settle_matching(&self, filter: &DeadFilter, how: Settle) -> Result<u64> {
        let (began, mut total) = (Moment::from(self.now().await?), 0);
        let job = filter.job.as_deref().filter(|job| could_be_key(job));
        let prefix = job.map(|job| format!("{job}@")).unwrap_or_default();
        let mut scan = Scan { prefix, ..Scan::of(Space::DEAD) };
        loop {
            let letters = self.repository.read().await?.scan(&scan, BATCH).await?;
            let Some(last) = letters.last() else { return Ok(total) };
            scan.after = Some(last.id.key.clone());
            let chosen = letters.iter().filter_map(|letter| {
                let (id, dead) = (letter.id.key.parse().ok()?, letter.body.get::<Dead>());
                // One that is retried may die again, under a key that is still to come.
                let is_old = dead.map_or(how == Settle::Discard, |dead| dead.at <= began);
                let fits = how == Settle::Discard || dead.is_some_and(Dead::can_be_retried);
                (is_old && fits && filter.admits(&id, dead)).then_some(id)
            });
            let mut ids: Vec<RunId> = chosen.collect();
            // Someone else may have got to some of them first.
            while let Err(error) = self.settle_dead(&ids, how).await {
                let Error::NotFound { key, .. } = &error else { return Err(error) };
                let gone = ids.iter().position(|id| id.to_string() == *key);
                ids.swap_remove(gone.ok_or(error)?);
            }
            total += ids.len() as u64;
        }
    }

    async fn settle_dead(&self, letters: &[RunId], how: Settle) -> Result<()> {
        let (verb, settle): (_, fn(&mut WorkingSet, &RecordId) -> Result<()>) = match how {
            Settle::Retry => ("retry", request::revive),
            Settle::Discard => ("discard", request::discard),
        };
        let id = |run: &RunId| {
            Ok(RecordId::new(Space::DEAD, lookup(Noun::DeadLetter, &run.to_string())?))
        };
        let ids = &letters.iter().map(id).collect::<Result<std::collections::BTreeSet<_>>>()?;
        let operation = match letters {
            [] => return Ok(()),
            [one] => Operation::new(verb, Noun::DeadLetter, one),
            _ => Operation::of(verb, format_args!("{} dead letters", ids.len())),
        };
        self.apply(operation, |mut txn, _| async move {
            txn.gather(Lock::Wait, |records, needed| {
                needed.extend(ids.iter().cloned());
                for dead in ids.iter().filter_map(|id| records.get::<Dead>(id)) {
                    needed.push(dead.job.clone());
                    needed.extend(unique::id(&dead.spec));
                    needed.extend(batch::around(records, &dead.job));
                    needed.extend(pipeline::around(dead));
                }
            })
            .await?;
            ids.iter().try_for_each(|id| settle(&mut txn.records, id))?;
            Ok((txn, ()))
        })
        .await
    }
}
