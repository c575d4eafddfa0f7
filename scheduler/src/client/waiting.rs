//! Cancelling or re-prioritising all waiting jobs that match a filter.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::handle::Client;
use super::keys::could_be_key;
use super::operation::Operation;
use crate::error::{Error, Noun, Result};
use crate::model::key::group_of;
use crate::model::{Entry, Flags, RecordId, Space};
use crate::rules::history::Why;
use crate::rules::{request, unique};
use crate::setters::setters;
use crate::store::{Lock, Scan};

/// How many jobs are read, and at most changed, in one transaction.
const BATCH: usize = 500;
const MOST_LISTED: usize = 100;

/// Selects enqueued jobs that wait for their first or next attempt. Every field that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams))]
#[cfg_attr(feature = "openapi", into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct WaitingFilter {
    /// Its kind.
    pub kind: Option<String>,
    /// Its group.
    pub group: Option<String>,
    /// Its value for a key, such as `tenant=acme`.
    pub with_key: Option<String>,
    /// What its arguments contain, as JSON. Case counts.
    pub search: Option<String>,
    /// Only those that began to wait at or after this instant.
    pub since: Option<Timestamp>,
    /// Only those that began to wait at or before this instant. By default that is when the call begins.
    pub until: Option<Timestamp>,
}

setters!(WaitingFilter {
    kind: text,
    group: text,
    with_key: text,
    search: text,
    since: option<Timestamp>,
    until: option<Timestamp>,
});

impl WaitingFilter {
    fn admits(&self, id: &RecordId, entry: Option<&Entry>) -> bool {
        let Some(Entry { job: Some(job), request: Some(request), .. }) = entry else {
            return false;
        };
        let (spec, since) = (&job.spec, request.made.timestamp());
        let has = |(name, value): (&str, &str)| {
            spec.options.keys.get(name).is_some_and(|it| **it == *value)
        };
        let args = spec.args.as_ref().map_or("", |args| args.text());
        self.kind.as_ref().is_none_or(|kind| *spec.kind == **kind)
            && self.group.as_ref().is_none_or(|group| group == group_of(&id.key))
            && self.with_key.as_ref().is_none_or(|key| key.split_once('=').is_some_and(has))
            && self.search.as_ref().is_none_or(|text| args.contains(text))
            && self.since.is_none_or(|earliest| earliest <= since)
            && self.until.is_none_or(|latest| since <= latest)
    }
}

/// The jobs that a [`WaitingFilter`] matches.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct WaitingJobs {
    /// How many they are.
    pub count: u64,
    /// The keys of the first 100.
    pub first: Vec<Arc<str>>,
    /// The same filter, but matching none that come after this preview.
    pub filter: WaitingFilter,
}

#[derive(Clone, Copy)]
enum Amend {
    Cancel,
    Prioritize(i16),
}

/// A walk over the jobs that match, a batch at a time.
struct Matches {
    filter: WaitingFilter,
    scan: Scan,
}

impl Matches {
    async fn of(client: &Client, filter: &WaitingFilter) -> Result<Self> {
        if let Some(key) = filter.with_key.as_ref().filter(|key| !key.contains('=')) {
            return Err(Error::invalid(Noun::Key, key, "give its value too, as in tenant=acme"));
        }
        let now = client.now().await?;
        let filter = filter.clone().until(filter.until.unwrap_or(now));
        let group = filter.group.as_deref().filter(|group| could_be_key(group));
        let prefix = group.map(|group| format!("{group}/")).unwrap_or_default();
        let (with, without) = (Flags::PENDING, Flags::RUNNING);
        Ok(Self { filter, scan: Scan { prefix, with, without, ..Scan::of(Space::ENQUEUED) } })
    }

    async fn next(&mut self, client: &Client) -> Result<Option<Vec<RecordId>>> {
        loop {
            let jobs = client.repository.read().await?.scan(&self.scan, BATCH).await?;
            let Some(last) = jobs.last() else { return Ok(None) };
            self.scan.after = Some(last.id.key.clone());
            let chosen = jobs.into_iter().filter(|job| self.filter.admits(&job.id, job.body.get()));
            let ids = Vec::from_iter(chosen.map(|job| job.id));
            if !ids.is_empty() {
                return Ok(Some(ids));
            }
        }
    }
}

impl Client {
    /// Counts the waiting jobs that match, and changes nothing.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # use campanile::WaitingFilter;
    /// # run(async |client, _| {
    /// let later = |order| Enqueue::new(Receipt { order }).delay(Duration::from_hours(1));
    /// client.enqueue_all((1..=3).map(|order| later(order).with_key("tenant", "acme"))).await?;
    /// let preview = client.preview_waiting(&WaitingFilter::default().with_key("tenant=acme")).await?;
    /// assert_eq!(preview.count, 3);
    /// assert_eq!(client.cancel_waiting(&preview.filter, |done| println!("{done} of 3")).await?, 3);
    /// # Ok(()) });
    /// ```
    pub async fn preview_waiting(&self, filter: &WaitingFilter) -> Result<WaitingJobs> {
        let (mut matches, mut count, mut first) = (Matches::of(self, filter).await?, 0, Vec::new());
        while let Some(ids) = matches.next(self).await? {
            count += ids.len() as u64;
            first.extend(ids.into_iter().take(MOST_LISTED - first.len()).map(|id| id.key));
        }
        Ok(WaitingJobs { count, first, filter: matches.filter })
    }

    /// [Cancels](Self::cancel) the waiting jobs that match, a batch at a time, and returns how many.
    /// `progress` is told the number so far. Runs in progress go on. If it fails, call it again.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # use campanile::WaitingFilter;
    /// # run(async |client, _| {
    /// # let later = |order| Enqueue::new(Receipt { order }).delay(Duration::from_hours(1));
    /// # client.enqueue_all((1..=3).map(|order| later(order).with_key("tenant", "acme"))).await?;
    /// let acme = WaitingFilter::default().with_key("tenant=acme");
    /// assert_eq!(client.cancel_waiting(&acme, |done| println!("{done} so far")).await?, 3);
    /// # Ok(()) });
    /// ```
    pub async fn cancel_waiting(
        &self,
        filter: &WaitingFilter,
        progress: impl FnMut(u64),
    ) -> Result<u64> {
        self.amend_waiting(filter, Amend::Cancel, progress).await
    }

    /// Like [`cancel_waiting`](Self::cancel_waiting), but gives them this priority.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # use campanile::WaitingFilter;
    /// # run(async |client, _| {
    /// # let later = |order| Enqueue::new(Receipt { order }).delay(Duration::from_hours(1));
    /// # client.enqueue_all((1..=3).map(|order| later(order).with_key("tenant", "acme"))).await?;
    /// let acme = WaitingFilter::default().with_key("tenant=acme");
    /// assert_eq!(client.prioritize_waiting(&acme, -1, |_| {}).await?, 3);
    /// # Ok(()) });
    /// ```
    pub async fn prioritize_waiting(
        &self,
        filter: &WaitingFilter,
        priority: i16,
        progress: impl FnMut(u64),
    ) -> Result<u64> {
        self.amend_waiting(filter, Amend::Prioritize(priority), progress).await
    }

    async fn amend_waiting(
        &self,
        filter: &WaitingFilter,
        how: Amend,
        mut progress: impl FnMut(u64),
    ) -> Result<u64> {
        let (mut matches, mut total) = (Matches::of(self, filter).await?, 0);
        while let Some(ids) = matches.next(self).await? {
            total += self.amend(&ids, &matches.filter, how).await?;
            progress(total);
        }
        Ok(total)
    }

    async fn amend(&self, ids: &[RecordId], filter: &WaitingFilter, how: Amend) -> Result<u64> {
        let subject = format!("{} waiting jobs", ids.len());
        let operation = match how {
            Amend::Cancel => Operation::of("cancel", subject),
            Amend::Prioritize(to) => {
                Operation::of("prioritize", subject).note(Some(format!("to {to}")))
            }
        };
        self.apply(operation, |mut txn, _| async move {
            txn.gather(Lock::Wait, |records, needed| {
                needed.extend(ids.iter().cloned());
                needed.extend(ids.iter().filter_map(|id| unique::id(&records.job(id)?.spec)));
            })
            .await?;
            let records = &mut txn.records;
            // Some may have started since they were read.
            let still = Vec::from_iter(ids.iter().filter(|id| filter.admits(id, records.get(id))));
            for id in &still {
                match how {
                    Amend::Cancel => _ = request::withdraw(records, id, Why::Cancelled),
                    Amend::Prioritize(priority) => request::prioritize(records, id, priority),
                }
            }
            Ok((txn, still.len() as u64))
        })
        .await
    }
}
