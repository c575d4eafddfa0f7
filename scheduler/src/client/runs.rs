//! Starting and cancelling runs by hand.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use super::handle::Client;
use super::keys::lookup;
use super::operation::Operation;
use crate::define::parameters;
use crate::error::{Error, Noun, Result};
use crate::model::{Cause, Firing, Json, RecordId, Request, RunId, Space, Stop};
use crate::repository::Txn;
use crate::rules::history::Why;
use crate::rules::{edit, request, runs, unique};
use crate::store::Lock;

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

impl Client {
    /// Starts a job as soon as its overlap rule allows, also if it is paused. Given a trigger's
    /// key, it starts that trigger's job with the trigger's arguments.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let requested = client.run_now("reports/nightly").await?;
    /// println!("its handler will see the key {}", requested.idempotency_key);
    /// # Ok(()) });
    /// ```
    pub async fn run_now(&self, key: &str) -> Result<Requested> {
        self.request(key, None, None, Cause::Manual).await
    }

    /// Like [`run_now`](Self::run_now), with these arguments laid over the stored ones.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.run_now_with("reports/nightly", Report { team: "sales".into() }).await?;
    /// # Ok(()) });
    /// ```
    pub async fn run_now_with(&self, key: &str, args: impl Serialize) -> Result<Requested> {
        let invalid = |fault| Error::invalid(Noun::Job, key, format!("the arguments {fault}"));
        self.request(key, Json::encode(&args).map_err(invalid)?, None, Cause::Manual).await
    }

    pub(crate) async fn request(
        &self,
        key: &str,
        args: Option<Json>,
        node: Option<Uuid>,
        cause: Cause,
    ) -> Result<Requested> {
        let (id, args) = (&RecordId::job(lookup(Noun::Job, key)?), args.as_ref());
        self.apply(Operation::new("run", Noun::Job, key), |mut txn, _| async move {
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
            if let Some(why) = parameters::fault(spec, args) {
                return Err(Error::invalid(Noun::Job, key, why));
            }
            let (now, args) = (records.now, Json::overlay(stored.as_ref(), args));
            let fire =
                Firing { nonce: records.rng.i64(1..), args, node, ..Firing::new(cause, now) };
            let idempotency_key = fire.idempotency_key(self.namespace(), &job.key);
            request::add(records, &job, Request::new(fire, now, now));
            Ok((txn, Requested { job: job.key, scheduled_at: now.into(), idempotency_key }))
        })
        .await
    }

    /// Tells a run to end, on whichever node has it. It holds its job until it really has, and is
    /// not retried.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run_live(async |client| {
    /// # let run = start_reindex(client).await?;
    /// client.cancel_run(&run).await?;
    /// assert!(matches!(client.wait::<()>(run.job()).await?, JobEnd::Cancelled(_)));
    /// # Ok(()) });
    /// ```
    pub async fn cancel_run(&self, run: &RunId) -> Result<()> {
        let key = &lookup(Noun::Run, &run.job)?;
        self.apply(Operation::new("cancel", Noun::Run, run), |mut txn, _| async move {
            let job = load_job(&mut txn, key).await?;
            match runs::stop(&mut txn.records, &job, run.number, Stop::Cancelled) {
                true => Ok((txn, ())),
                false => Err(Error::Refused(format!("run {run} is not running"))),
            }
        })
        .await
    }

    /// Cancels an enqueued job, or a stored job's runs and waiting starts (retries, backfills and
    /// manual starts; its triggers go on). Returns how many there were. Each occurrence that a
    /// backfill had yet to run counts, up to a million. A step is also skipped, with what follows it, in
    /// each run of its pipeline in which it waits or has failed.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let tomorrow = Enqueue::new(Receipt { order: 7 }).delay(Duration::from_hours(24));
    /// let job = client.enqueue(tomorrow).await?;
    /// assert_eq!(client.cancel(&job).await?, 1);
    /// # Ok(()) });
    /// ```
    pub async fn cancel(&self, job: impl AsRef<str>) -> Result<u64> {
        let key = &lookup(Noun::Job, job.as_ref())?;
        self.apply(Operation::new("cancel", Noun::Job, key), |mut txn, _| async move {
            let id = load_job(&mut txn, key).await?;
            let job =
                txn.records.job(&id).ok_or_else(|| txn.records.missing(Noun::Job, key, &id))?;
            let runs: Vec<_> = job.state.running.iter().map(|run| run.number).collect();
            txn.load(unique::id(&job.spec).into_iter().collect(), Lock::Wait).await?;
            let mut sources = txn.load_sources(&id).await?;
            let given_up = txn.give_up_step(&id).await?;
            sources.push(id.clone());
            sources.retain(|source| source.space != Space::JOB);
            let records = &mut txn.records;
            let waiting: u64 =
                sources.iter().map(|id| request::withdraw(records, id, Why::Cancelled)).sum();
            let running =
                runs.iter().filter(|&&run| runs::stop(records, &id, run, Stop::Cancelled)).count();
            Ok((txn, waiting + given_up + running as u64))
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
