//! Running a trigger's past occurrences.

use jiff::Timestamp;
use serde::Serialize;
use xxhash_rust::xxh3::Xxh3;

use super::handle::Client;
use super::keys::lookup;
use super::operation::Operation;
use crate::error::{Error, Noun, Result};
use crate::model::{Cause, Entry, Firing, Key, Moment, Occurrences, RecordId, Request, Stop};
use crate::rules::history::Why;
use crate::rules::occurrences::{self, MOST_COUNTED};
use crate::rules::{WorkingSet, edit, request, runs};
use crate::schedule::{Calendar, IntoInstant, Schedule, Timing};
use crate::store::Lock;

const PREVIEWED: usize = 100;
/// Half of what the state of a record may take.
const LARGEST_CALENDARS: usize = 4 << 20;

/// The occurrences of a trigger in a range of the past.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Backfill {
    /// How many there are, or `None` if more than a million.
    pub count: Option<u64>,
    /// The first hundred.
    pub first: Vec<Timestamp>,
    /// Names exactly these occurrences, for [`Client::backfill_previewed`].
    pub token: String,
}

impl Client {
    /// What [`backfill`](Self::backfill) would run.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let (from, until) = ("2027-02-01T00:00:00Z", "2027-02-28T23:59:59Z");
    /// let preview = client.preview_backfill("reports/nightly", from, until).await?;
    /// assert_eq!(preview.count, Some(28));
    /// assert_eq!(preview.first[0].to_string(), "2027-02-01T02:00:00Z");
    /// # Ok(()) });
    /// ```
    pub async fn preview_backfill(
        &self,
        trigger: &str,
        from: impl IntoInstant,
        until: impl IntoInstant,
    ) -> Result<Backfill> {
        let (from, until) = (bound(trigger, from)?, bound(trigger, until)?);
        let id = RecordId::job(lookup(Noun::Trigger, trigger)?);
        let mut txn = self.repository.read().await?;
        txn.refresh_cluster().await?;
        txn.load(vec![id.clone()], Lock::None).await?;
        Ok(find(&txn.records, &id, from, until, None)?.0)
    }

    /// Runs a trigger's occurrences from `from` to `until`, both included, in order and behind
    /// scheduled fires, whether or not they ran before. Each carries its own instant, and the
    /// idempotency key that it had or would have had. Whatever the job's overlap rule, its runs
    /// are not replaced, and cause no scheduled fire to be dropped.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let (from, until) = ("2027-02-01T00:00:00Z", "2027-02-28T23:59:59Z");
    /// assert_eq!(client.backfill("reports/nightly", from, until).await?.count, Some(28));
    /// # Ok(()) });
    /// ```
    pub async fn backfill(
        &self,
        trigger: &str,
        from: impl IntoInstant,
        until: impl IntoInstant,
    ) -> Result<Backfill> {
        self.start_backfill(trigger, bound(trigger, from)?, bound(trigger, until)?, None).await
    }

    /// Like [`backfill`](Self::backfill), but runs exactly what the preview with this
    /// [`token`](Backfill::token) found, and nothing that has fallen due since. It is refused if
    /// the range is another, or the schedule or a calendar has changed the occurrences.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let (from, until) = ("2027-02-01T00:00:00Z", "2027-02-28T23:59:59Z");
    /// let preview = client.preview_backfill("reports/nightly", from, until).await?;
    /// // Show it to whoever decides, and then:
    /// let started = client.backfill_previewed("reports/nightly", from, until, &preview.token).await?;
    /// assert_eq!(started, preview);
    /// # Ok(()) });
    /// ```
    pub async fn backfill_previewed(
        &self,
        trigger: &str,
        from: impl IntoInstant,
        until: impl IntoInstant,
        token: &str,
    ) -> Result<Backfill> {
        self.start_backfill(trigger, bound(trigger, from)?, bound(trigger, until)?, Some(token))
            .await
    }

    /// Drops what a trigger's backfills have yet to run, and tells their runs to end. Its job's
    /// other work goes on. Returns how many occurrences that were, up to a million for each.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.backfill("reports/nightly", "2027-02-01T00:00:00Z", "2027-02-28T23:59:59Z").await?;
    /// assert_eq!(client.cancel_backfill("reports/nightly").await?, 28);
    /// # Ok(()) });
    /// ```
    pub async fn cancel_backfill(&self, trigger: &str) -> Result<u64> {
        let id = &RecordId::job(lookup(Noun::Trigger, trigger)?);
        let operation = Operation::new("cancel backfill", Noun::Trigger, trigger);
        self.apply(operation, |mut txn, _| async move {
            txn.gather(Lock::Wait, |records, needed| edit::needs(records, id, needed)).await?;
            let subject = txn.records.subject(id).filter(|subject| subject.trigger.is_some());
            let subject = subject.ok_or_else(|| txn.records.missing(Noun::Trigger, trigger, id))?;
            let job = subject.job_id.clone();
            let is_its = |fire: &Firing| {
                fire.cause == Cause::Backfill && fire.trigger_id(&job).as_ref() == Some(id)
            };
            let running = subject.job.state.running.iter().filter(|run| is_its(&run.fire));
            let running: Vec<_> = running.map(|run| run.number).collect();
            let mut waiting = txn.load_sources(&job).await?;
            let records = &mut txn.records;
            waiting.retain(|source| {
                let request = records.get::<Entry>(source).and_then(|it| it.request.as_ref());
                request.is_some_and(|request| is_its(&request.fire))
            });
            let dropped: u64 =
                waiting.iter().map(|id| request::withdraw(records, id, Why::Cancelled)).sum();
            let told = running
                .iter()
                .filter(|&&run| runs::stop(records, &job, run, Stop::Cancelled))
                .count();
            Ok((txn, dropped + told as u64))
        })
        .await
    }

    async fn start_backfill(
        &self,
        trigger: &str,
        from: Timestamp,
        until: Timestamp,
        token: Option<&str>,
    ) -> Result<Backfill> {
        let id = &RecordId::job(lookup(Noun::Trigger, trigger)?);
        let operation = Operation::new("backfill", Noun::Trigger, trigger)
            .note(Some(format!("{from} to {until}")));
        self.apply(operation, |mut txn, _| async move {
            txn.gather(Lock::Wait, |records, needed| edit::needs(records, id, needed)).await?;
            let records = &mut txn.records;
            let (backfill, series) = find(records, id, from, until, token)?;
            let subject =
                records.subject(id).ok_or_else(|| Error::not_found(Noun::Job, trigger))?;
            if let Some((&first, (_, stored))) = backfill.first.first().zip(subject.trigger) {
                let (job, options) = (subject.job_id.clone(), &stored.spec.options);
                let table = series.timing.table(&id.key, &records.cluster.calendars).ok();
                let nominal = table.and_then(|table| table.nominal(series.cursor, first));
                let fire = Firing {
                    nominal: nominal.map(Moment::from),
                    trigger: (job != *id).then(|| id.key.clone()),
                    priority: options.priority,
                    args: options.args.clone(),
                    ..Firing::new(Cause::Backfill, first.into())
                };
                let request = Request::new(fire, first.into(), records.now);
                let calendars = calendars_of(records, trigger, &series.timing)?;
                request::add(
                    records,
                    &job,
                    Request { series: Some(Box::new(series)), calendars, ..request },
                );
            }
            Ok((txn, backfill))
        })
        .await
    }
}

/// A timing's calendar and its bases. A backfill keeps them, so that no later edit changes what it runs.
fn calendars_of(
    records: &WorkingSet,
    trigger: &str,
    timing: &Timing,
) -> Result<Vec<(Key, Calendar)>> {
    let named = |name: &str| Some((Key::from(name), records.cluster.calendars.get(name)?.clone()));
    let first = timing.calendar.as_deref().and_then(named);
    let chain: Vec<_> = std::iter::successors(first, |(_, it)| named(it.base()?)).collect();
    let size = serde_json::to_vec(&chain).map_or(0, |json| json.len());
    if size > LARGEST_CALENDARS {
        let why = format!(
            "its calendars take {size} bytes, and a backfill's limit is {LARGEST_CALENDARS}"
        );
        return Err(Error::invalid(Noun::Trigger, trigger, why));
    }
    Ok(chain)
}

fn bound(trigger: &str, instant: impl IntoInstant) -> Result<Timestamp> {
    instant.into_instant().map_err(|why| Error::invalid(Noun::Trigger, trigger, why.to_string()))
}

/// A token is the end of the stretch that was looked at, a colon, and a digest of what was found.
fn find(
    records: &WorkingSet,
    id: &RecordId,
    from: Timestamp,
    until: Timestamp,
    token: Option<&str>,
) -> Result<(Backfill, Occurrences)> {
    let trigger = records.trigger(id).ok_or_else(|| records.missing(Noun::Trigger, &id.key, id))?;
    let (timing, cursor) = (&trigger.spec.timing, trigger.state.cursor());
    let invalid = |why: &str| Error::invalid(Noun::Trigger, &id.key, why);
    if until < from {
        return Err(invalid("the backfill ends before it starts"));
    } else if records.now < from.into() {
        return Err(invalid("the backfill starts in the future"));
    } else if matches!(timing.schedule, Schedule::AfterRun(_)) {
        return Err(invalid("a fixed delay has no past occurrences to backfill"));
    } else if trigger.spec.options.every_node {
        return Err(invalid("an every-node trigger is never made up"));
    }
    let table =
        timing.table(&id.key, &records.cluster.calendars).map_err(|e| invalid(&e.to_string()))?;
    let changed = || {
        let why = "these are not the occurrences that were previewed: preview them again";
        Error::Refused(format!("trigger {:?}: {why}", id.key))
    };
    let previewed_through =
        |token: &str| token.split_once(':')?.0.parse().ok().map(Moment::from_micros);
    let previewed = token.map(|token| previewed_through(token).ok_or_else(changed)).transpose()?;
    // What is still to come is the trigger's own to fire.
    let end = records.now.min(until.into()).min(previewed.unwrap_or(Moment::MAX));
    let mut series = Occurrences { timing: timing.clone(), cursor, until: end };

    let before = Moment::from(from) - Moment::TICK;
    let (mut first, mut last, mut count, mut digest) = (Vec::new(), before, 0, Xxh3::new());
    digest.update(format!("{} {from} {until}", id.key).as_bytes());
    for at in occurrences::after(&table, &series, before).take(MOST_COUNTED + 1) {
        first.extend((count < PREVIEWED).then_some(at));
        (last, count) = (at.into(), count + 1);
        digest.update(&last.micros().to_le_bytes());
    }
    let count = (count <= MOST_COUNTED).then_some(count as u64);
    series.until = count.map_or(end, |_| last);
    let found = format!("{}:{:016x}", series.until.micros(), digest.digest());
    match token.is_none_or(|token| token == found) {
        true => Ok((Backfill { count, first, token: found }, series)),
        false => Err(changed()),
    }
}
