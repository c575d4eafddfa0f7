//! Running a trigger's past occurrences.

use jiff::Timestamp;
use serde::Serialize;

use super::handle::Client;
use super::keys::lookup;
use super::operation::Operation;
use crate::error::{Error, Noun, Result};
use crate::model::{Cause, Firing, Moment, Occurrences, RecordId, Request};
use crate::rules::{WorkingSet, edit, request};
use crate::schedule::{IntoInstant, Schedule};
use crate::store::Lock;

const PREVIEWED: usize = 100;
const COUNTED: usize = 1_000_000;

/// The occurrences of a trigger in a range of the past.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Backfill {
    /// How many there are, or `None` if more than a million.
    pub count: Option<u64>,
    /// The first hundred.
    pub first: Vec<Timestamp>,
}

impl Client {
    /// What [`backfill`](Self::backfill) would run.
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
        Ok(occurrences(&txn.records, &id, from, until)?.0)
    }

    /// Runs a trigger's occurrences from `from` to `until`, both included, in order and behind
    /// scheduled fires, whether or not they ran before. Each carries its own instant, and the
    /// idempotency key that it had or would have had.
    pub async fn backfill(
        &self,
        trigger: &str,
        from: impl IntoInstant,
        until: impl IntoInstant,
    ) -> Result<Backfill> {
        let (from, until) = (bound(trigger, from)?, bound(trigger, until)?);
        let id = &RecordId::job(lookup(Noun::Trigger, trigger)?);
        let operation = Operation::new("backfill", Noun::Trigger, trigger)
            .note(Some(format!("{from} to {until}")));
        self.apply(operation, |mut txn, _| async move {
            txn.gather(Lock::Wait, |records, needed| edit::needs(records, id, needed)).await?;
            let records = &mut txn.records;
            let (backfill, series) = occurrences(records, id, from, until)?;
            let subject =
                records.subject(id).ok_or_else(|| Error::not_found(Noun::Job, trigger))?;
            if let Some((&first, (_, stored))) = backfill.first.first().zip(subject.trigger) {
                let (job, options) = (subject.job_id.clone(), &stored.spec.options);
                let fire = Firing {
                    trigger: (job != *id).then(|| id.key.clone()),
                    priority: options.priority,
                    args: options.args.clone(),
                    ..Firing::new(Cause::Backfill, first.into())
                };
                let request = Request::new(fire, first.into(), records.now);
                request::add(records, &job, Request { series: Some(Box::new(series)), ..request });
            }
            Ok((txn, backfill))
        })
        .await
    }
}

fn bound(trigger: &str, instant: impl IntoInstant) -> Result<Timestamp> {
    instant.into_instant().map_err(|why| Error::invalid(Noun::Trigger, trigger, why.to_string()))
}

fn occurrences(
    records: &WorkingSet,
    id: &RecordId,
    from: Timestamp,
    until: Timestamp,
) -> Result<(Backfill, Occurrences)> {
    let trigger = records.trigger(id).ok_or_else(|| records.missing(Noun::Trigger, &id.key, id))?;
    let (timing, cursor) = (&trigger.spec.timing, trigger.state.cursor);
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
    // What is still to come is the trigger's own to fire.
    let until = records.now.min(until.into());
    let first = table.next_after(cursor, (Moment::from(from) - Moment::TICK).into());
    let all = std::iter::successors(first, |&last| table.next_after(cursor, last));
    let mut all = all.take_while(|&at| Moment::from(at) <= until);
    let first: Vec<_> = all.by_ref().take(PREVIEWED).collect();
    let count = first.len() + if first.len() < PREVIEWED { 0 } else { all.take(COUNTED).count() };
    let backfill = Backfill { count: (count <= COUNTED).then_some(count as u64), first };
    Ok((backfill, Occurrences { timing: timing.clone(), cursor, until }))
}
