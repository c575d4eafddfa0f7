//! Starting, cancelling and retrying runs by hand.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use super::{Client, Deed, lookup};
use crate::error::{Error, Noun, Result};
use crate::model::{
    Cause, Dead, Firing, Json, Moment, Occurrences, RecordId, Request, RunId, Space, Stop,
};
use crate::repository::Txn;
use crate::rules::history::Why;
use crate::rules::{WorkingSet, edit, request, runs};
use crate::schedule::{IntoInstant, Schedule};
use crate::store::Lock;

const PREVIEWED: usize = 100;
const COUNTED: usize = 1_000_000;

/// A start that has been asked for, and waits its turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Requested {
    /// The job's key.
    pub job: Arc<str>,
    /// The instant that its run will carry.
    pub scheduled_at: Timestamp,
    /// The key that its handler will see.
    pub idempotency_key: Uuid,
}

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
    /// Starts a job as soon as its overlap rule allows, also if it is paused. Given a trigger's
    /// key, it starts that trigger's job with the trigger's arguments.
    pub async fn run_now(&self, key: &str) -> Result<Requested> {
        self.request(key, None, None).await
    }

    /// Like [`run_now`](Self::run_now), with these arguments laid over the stored ones.
    pub async fn run_now_with(&self, key: &str, args: impl Serialize) -> Result<Requested> {
        let invalid = |fault| Error::invalid(Noun::Job, key, format!("the arguments {fault}"));
        self.request(key, Json::encode(&args).map_err(invalid)?, None).await
    }

    pub(crate) async fn request(
        &self,
        key: &str,
        args: Option<Json>,
        node: Option<Uuid>,
    ) -> Result<Requested> {
        let (id, args) = (&RecordId::job(lookup(Noun::Job, key)?), args.as_ref());
        self.act(Deed::new("run", Noun::Job, key), |mut txn, _| async move {
            txn.gather(Lock::Wait, |records, needed| edit::needs(records, id, needed)).await?;
            let records = &mut txn.records;
            let (job, stored) = match records.subject(id).filter(|_| records.live_job(id).is_none())
            {
                Some(subject) => (
                    subject.job_id.clone(),
                    subject.trigger.and_then(|(_, t)| t.spec.options.args.clone()),
                ),
                None => (id.clone(), None),
            };
            let spec =
                &records.live_job(&job).ok_or_else(|| records.missing(Noun::Job, key, id))?.spec;
            if spec.options.local && args.is_some() {
                let why = "it is defined on its nodes, and arguments cannot change it";
                return Err(Error::invalid(Noun::Job, key, why));
            }
            let (now, args) = (records.now, Json::overlay(stored.as_ref(), args));
            let fire = Firing {
                nonce: records.rng.i64(1..),
                args,
                node,
                ..Firing::new(Cause::Manual, now)
            };
            let idempotency_key = fire.idempotency_key(self.namespace(), &job.key);
            request::add(records, &job, Request::new(fire, now, now));
            Ok((txn, Requested { job: job.key, scheduled_at: now.into(), idempotency_key }))
        })
        .await
    }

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
        let deed =
            Deed::new("backfill", Noun::Trigger, trigger).note(Some(format!("{from} to {until}")));
        self.act(deed, |mut txn, _| async move {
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

    /// Tells a run to end, on whichever node has it. It holds its job until it really has, and is
    /// not retried.
    pub async fn cancel_run(&self, run: &RunId) -> Result<()> {
        let key = &lookup(Noun::Run, &run.job)?;
        self.act(Deed::new("cancel", Noun::Run, run), |mut txn, _| async move {
            let job = load_job(&mut txn, key).await?;
            match runs::stop(&mut txn.records, &job, run.number, Stop::Cancelled) {
                true => Ok((txn, ())),
                false => Err(Error::Refused(format!("run {run} is not running"))),
            }
        })
        .await
    }

    /// Cancels an enqueued job, or a stored job's runs and waiting starts (retries, backfills and
    /// manual starts; its triggers go on). Returns how many there were.
    pub async fn cancel(&self, job: impl AsRef<str>) -> Result<u64> {
        let key = &lookup(Noun::Job, job.as_ref())?;
        self.act(Deed::new("cancel", Noun::Job, key), |mut txn, _| async move {
            let id = load_job(&mut txn, key).await?;
            let job =
                txn.records.job(&id).ok_or_else(|| txn.records.missing(Noun::Job, key, &id))?;
            let runs: Vec<_> = job.state.running.iter().map(|run| run.number).collect();
            txn.load(request::unique_id(&job.spec).into_iter().collect(), Lock::Wait).await?;
            let mut sources = txn.load_sources(&id).await?;
            sources.push(id.clone());
            sources.retain(|source| source.space != Space::JOB);
            let records = &mut txn.records;
            let waiting =
                sources.iter().filter(|id| request::withdraw(records, id, Why::Cancelled)).count();
            let running =
                runs.iter().filter(|&&run| runs::stop(records, &id, run, Stop::Cancelled)).count();
            Ok((txn, (waiting + running) as u64))
        })
        .await
    }

    /// Gives dead letters a fresh set of attempts, under the same idempotency keys. Each is named
    /// by the id of its last run.
    pub async fn retry_dead(&self, letters: &[RunId]) -> Result<()> {
        self.settle_dead("retry", letters, request::revive).await
    }

    /// Deletes dead letters.
    pub async fn discard_dead(&self, letters: &[RunId]) -> Result<()> {
        self.settle_dead("discard", letters, request::discard).await
    }

    async fn settle_dead(
        &self,
        verb: &'static str,
        letters: &[RunId],
        settle: fn(&mut WorkingSet, &RecordId) -> Result<()>,
    ) -> Result<()> {
        let id = |run: &RunId| {
            Ok(RecordId::new(Space::DEAD, lookup(Noun::DeadLetter, &run.to_string())?))
        };
        let ids = &letters.iter().map(id).collect::<Result<std::collections::BTreeSet<_>>>()?;
        let deed = match letters {
            [] => return Ok(()),
            [one] => Deed::new(verb, Noun::DeadLetter, one),
            _ => Deed::of(verb, format_args!("{} dead letters", ids.len())),
        };
        self.act(deed, |mut txn, _| async move {
            txn.gather(Lock::Wait, |records, needed| {
                needed.extend(ids.iter().cloned());
                for dead in ids.iter().filter_map(|id| records.get::<Dead>(id)) {
                    needed.push(dead.job.clone());
                    needed.extend(request::unique_id(&dead.spec));
                }
            })
            .await?;
            ids.iter().try_for_each(|id| settle(&mut txn.records, id))?;
            Ok((txn, ()))
        })
        .await
    }
}

/// Locks the enqueued or stored job with this key.
async fn load_job(txn: &mut Txn<'_>, key: &Arc<str>) -> Result<RecordId> {
    let (enqueued, stored) = (RecordId::enqueued(key.clone()), RecordId::job(key.clone()));
    txn.load(vec![enqueued.clone(), stored.clone()], Lock::Wait).await?;
    Ok(if txn.records.exists(&enqueued) { enqueued } else { stored })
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
