use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::result::{JobError, JobResult};
use super::run::{Active, RunState};
use crate::client::Client;
use crate::error::{Error, Noun, Result};
use crate::model::key::clip;
use crate::model::{Cause, Exit, GateName, Json, LimitScope, Output, Party, Progress, RunId};
use crate::repository::Txn;
use crate::rules::finish::{self, Extras, WriteOutcome};
use crate::rules::retry::RunResult;
use crate::rules::{gates, runs, takeover};
use crate::store::{Enlist, Lock};

/// What a handler knows of its run, and the program's state. It is cheap to clone.
///
/// ```
/// # use campanile::{Context, Job, JobResult};
/// # #[derive(serde::Serialize, serde::Deserialize)]
/// # struct Import;
/// # impl Job for Import { const KIND: &str = "import"; }
/// /// Goes on from where the job's last run left off, even if its node was killed.
/// async fn import(_: Import, cx: Context) -> JobResult {
///     let from: u64 = cx.carried()?.unwrap_or(0);
///     for row in from..from + 100 {
///         if cx.is_cancelled() {
///             break;
///         }
///         cx.progress(row - from, 100, "importing");
///         cx.checkpoint(&(row + 1)).await?;
///     }
///     Ok(())
/// }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> campanile::Result<()> {
/// # let kit = campanile_store_ram::RamStore::test_kit("2027-01-01T00:00:00Z", (), |node| node.handle(import)).await?;
/// # kit.call::<()>(Import).await.unwrap();
/// # Ok(())
/// # }
/// ```
pub struct Context<S = ()> {
    pub(crate) active: Arc<Active>,
    state: Arc<S>,
}

impl<S> Clone for Context<S> {
    fn clone(&self) -> Self {
        Self::new(self.active.clone(), self.state.clone())
    }
}

impl<S> std::fmt::Debug for Context<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context").field("run", &self.run_id()).finish_non_exhaustive()
    }
}

impl<S> Context<S> {
    pub(crate) fn new(active: Arc<Active>, state: Arc<S>) -> Self {
        Self { active, state }
    }

    /// The state that the scheduler was built with.
    pub fn state(&self) -> &S {
        &self.state
    }

    /// A client of this namespace, to enqueue or schedule more work.
    pub fn client(&self) -> Client {
        self.active.host().client.clone()
    }

    /// The job's key.
    pub fn job(&self) -> &str {
        &self.active.record.id.key
    }

    /// The job's kind.
    pub fn kind(&self) -> &str {
        &self.active.job().spec.kind
    }

    /// The key of the trigger whose occurrence this is.
    pub fn trigger(&self) -> Option<&str> {
        let fire = &self.active.run().fire;
        fire.cause.trigger(&self.active.record.id.key, fire.trigger.as_ref()).map(|key| &**key)
    }

    /// What started the first attempt.
    pub fn cause(&self) -> Cause {
        self.active.run().fire.cause
    }

    /// The instant that the run is for. A late run, a retry and a rerun all carry the original one.
    pub fn scheduled_at(&self) -> Timestamp {
        self.active.run().fire.scheduled.into()
    }

    /// The instant that its trigger's calendar [moved](crate::schedule::IfExcluded) it from, or
    /// else [`scheduled_at`](Self::scheduled_at). Derive the period that a run works on from this.
    pub fn nominal_at(&self) -> Timestamp {
        let fire = &self.active.run().fire;
        fire.nominal.unwrap_or(fire.scheduled).into()
    }

    /// When it was claimed, by the store's clock.
    pub fn started_at(&self) -> Timestamp {
        self.active.run().started.into()
    }

    /// When the job last succeeded.
    pub fn last_success_at(&self) -> Option<Timestamp> {
        self.active.job().state.last_success.map(Into::into)
    }

    /// When the job's own trigger fires next.
    pub fn next_fire_at(&self) -> Option<Timestamp> {
        let trigger = self.active.record.body.get::<crate::model::Entry>()?.trigger.as_ref()?;
        trigger.state.next().filter(|_| trigger.spec.job.is_none()).map(Into::into)
    }

    /// Which attempt this is, from 1. Retries and reruns count.
    pub fn attempt(&self) -> u32 {
        self.active.run().fire.attempt
    }

    /// The run's id, as listings show it.
    pub fn run_id(&self) -> RunId {
        RunId { job: self.active.record.id.key.clone(), number: self.active.run().number }
    }

    /// The same for every attempt at one occurrence or enqueued job, and for nothing else. Hand
    /// it to whatever must not act twice.
    pub fn idempotency_key(&self) -> Uuid {
        self.active.run().fire.idempotency_key(&self.active.host().repository.namespace, self.job())
    }

    /// A number that grows with each run of this job, or of its exclusive key. A resource that
    /// refuses tokens lower than the highest it has seen is safe from a node that was frozen.
    pub fn fencing_token(&self) -> i64 {
        self.active.run().number
    }

    /// The W3C `traceparent` that the job was [enqueued with](crate::Enqueue::traceparent).
    pub fn traceparent(&self) -> Option<&str> {
        self.active.job().spec.options.traceparent.as_deref()
    }

    /// The name of this node.
    pub fn node_name(&self) -> &str {
        &self.active.host().name
    }

    /// The id of this node.
    pub fn node_id(&self) -> Uuid {
        self.active.host().id
    }

    /// Waits until the run is told to end: by a cancel, a timeout, a replacing fire, a shutdown's
    /// deadline or a lost lease. Once a handler has seen that, its run counts as cut off even if
    /// it returns `Ok`.
    pub async fn cancelled(&self) {
        self.active.until(|state| heed(state).then_some(())).await;
    }

    /// Whether [`cancelled`](Self::cancelled) would return, with the same consequence.
    pub fn is_cancelled(&self) -> bool {
        heed(&mut self.active.state.lock())
    }

    /// Waits until a cancelled run has had its time, for a handler that
    /// [ends itself](crate::Ending::Itself).
    pub async fn killed(&self) {
        self.active.until(|state| (state.killed && heed(state)).then_some(())).await;
    }

    /// Waits until the node begins to stop. The run may go on until the shutdown's deadline.
    pub async fn stopping(&self) {
        self.active.host().stopping.cancelled().await;
    }

    /// How long until this run must be over unless its node checks in again, for a watchdog that
    /// outlives a frozen node. `None` if it is never fenced.
    pub fn time_to_fence(&self) -> Option<Duration> {
        let lease = &self.active.host().lease;
        let left = lease.until_takeover(self.active.run()).filter(|_| self.active.is_fenced())?;
        Some(left.saturating_sub(takeover::kill_margin(lease.length)))
    }

    /// The name of the batch that the job is a member of, to [add](crate::Enqueue::in_batch) to it.
    pub fn batch(&self) -> Option<&str> {
        self.active.job().state.batches().first().map(|name| &**name)
    }

    /// The key and the result of each job that this one [follows](crate::Enqueue::after), in the
    /// order in which they were named. They are kept until this job has succeeded or been
    /// cancelled, whatever the limits on history. For results of several types, ask for
    /// `serde_json::Value`.
    pub async fn results<T: DeserializeOwned>(&self) -> Result<Vec<(String, T)>> {
        let Some(ties) = &self.active.job().state.rare().ties else { return Ok(Vec::new()) };
        self.client().results_before(&Party::Job(self.active.record.id.key.clone()), ties).await
    }

    /// What an earlier run of this job left with [`carry`](Self::carry) or [`checkpoint`](Self::checkpoint).
    pub fn carried<T: DeserializeOwned>(&self) -> JobResult<Option<T>> {
        let carried = Json::decode(self.active.job().state.rare().carried.as_ref());
        carried
            .map_err(|why| JobError::give_up(format!("the carried state does not decode: {why}")))
    }

    /// Leaves state for the job's next run. It is stored together with this run's result, whether
    /// that is a success or not, and so is lost if the node dies. A [checkpoint](Self::checkpoint) is not.
    pub fn carry(&self, state: &impl Serialize) -> JobResult {
        let state = Json::encode(state)
            .map_err(|fault| JobError::give_up(format!("the carried values {fault}")))?;
        self.note(|extras| extras.carry = Some(state));
        Ok(())
    }

    /// Stores state for the job's next attempt or run, in place of what was [carried](Self::carry).
    /// It is durable when this returns. It fails if the run has been taken over.
    pub async fn checkpoint(&self, state: &(impl Serialize + Sync)) -> Result<()> {
        let (state, repository) = (&self.begin_checkpoint(state)?, &self.active.host().repository);
        if !self.active.is_stored() {
            return Ok(());
        }
        let write =
            |_| async move { self.write_checkpoint(repository.write().await?, state).await };
        repository.retry(write).await
    }

    /// Writes a [checkpoint](Self::checkpoint) inside a transaction that the handler will commit, so
    /// that its writes and its position stand or fall together. If it fails, the handler must roll
    /// back. A store's own crate offers this in a handier form.
    pub async fn checkpoint_within<C: Enlist + ?Sized>(
        &self,
        open: &mut C,
        state: &(impl Serialize + Sync),
    ) -> Result<()> {
        let state = self.begin_checkpoint(state)?;
        self.write_checkpoint(self.active.host().repository.enlist(open).await?, &state).await
    }

    fn begin_checkpoint(&self, state: &impl Serialize) -> Result<Option<Json>> {
        let invalid = |fault| {
            Error::invalid(Noun::Job, self.job(), format!("the checkpoint's values {fault}"))
        };
        let state = Json::encode(state).map_err(invalid)?;
        self.heartbeat();
        self.active.state.lock().checkpointed = true;
        // What was carried before must not overwrite this at the run's end.
        self.note(|extras| extras.carry = None);
        Ok(state)
    }

    async fn write_checkpoint(&self, mut txn: Txn<'_>, state: &Option<Json>) -> Result<()> {
        let job = &self.active.record.id;
        txn.checks_cluster = false;
        txn.load(vec![job.clone()], Lock::Wait).await?;
        if !runs::checkpoint(&mut txn.records, job, self.active.run(), state.clone()) {
            return Err(self.taken_over());
        }
        txn.commit().await.map(drop)
    }

    fn taken_over(&self) -> Error {
        Error::Refused(format!("run {} no longer holds its job", self.run_id()))
    }

    /// Gives the sign of life that a [`heartbeat_timeout`](crate::JobOptions::heartbeat_timeout) asks
    /// for. It writes nothing. Progress, output and checkpoints count as signs of life too.
    pub fn heartbeat(&self) {
        self.active.beat();
    }

    /// This job's value for a [key](crate::JobOptions::with_key).
    pub fn key(&self, name: &str) -> Option<&str> {
        self.active.job().spec.options.keys.get(name).map(|value| &**value)
    }

    /// Lets nothing start for a while, on any node, under one of this job's limits: that of its
    /// group, of its kind, or of its own value of a key. It is for a service that says to slow down.
    /// A hold can last up to 24 hours, and does not bind while the limit is lifted.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use campanile::{Context, JobError, JobResult};
    /// async fn told_to_slow_down(cx: Context, retry_after: Duration) -> JobResult {
    ///     cx.hold_rate("payments", retry_after).await?;
    ///     Err(JobError::snooze(retry_after))
    /// }
    /// ```
    pub async fn hold_rate(&self, scope: impl Into<LimitScope>, lasting: Duration) -> Result<()> {
        let (scope, repository) = (&scope.into(), &self.active.host().repository);
        if lasting > gates::LONGEST_HOLD {
            let why = "a hold can last at most 24 hours";
            return Err(Error::invalid(scope.noun(), scope.name(), why));
        }
        let hold = |_| async move {
            let mut txn = repository.write().await?;
            let all = gates::of(&self.active.record.id, self.active.job(), &txn.records.cluster);
            let is_it =
                |gate: &_| GateName::of(gate).and_then(GateName::scope).as_ref() == Some(scope);
            let is_set = txn.records.cluster.limit(scope).is_some();
            let Some(gate) = all.into_iter().find(is_it).filter(|_| is_set) else {
                let why = format!("job {:?} is not under a limit of it", self.job());
                return Err(Error::invalid(scope.noun(), scope.name(), why));
            };
            txn.load(vec![gate.clone()], Lock::Wait).await?;
            if txn.records.fault(&gate).is_some() {
                return Err(txn.records.missing(scope.noun(), scope.name(), &gate));
            }
            gates::hold(&mut txn.records, &gate, lasting);
            txn.commit().await.map(drop)
        };
        repository.retry(hold).await
    }

    /// Makes this the last occurrence of its trigger, until that is given another schedule.
    pub fn end_trigger(&self) {
        self.note(|extras| extras.ends_trigger = true);
    }

    /// Says how a command or a request ended, for history.
    pub fn set_exit(&self, exit: Exit) {
        self.note(|extras| extras.exit = Some(exit));
    }

    /// Adds to the run's output. The store keeps it [up to a limit](crate::Retention), and history
    /// its first and last 4 KiB.
    pub fn write_output(&self, bytes: &[u8]) {
        let host = self.active.host();
        self.publish(|state| {
            let output = state.extras.get_or_insert_default().output.get_or_insert_default();
            let outgrows_history = output.total() + bytes.len() as u64 > 2 * Output::KEPT as u64;
            if outgrows_history && state.spool.is_none() && !state.over {
                let limit = host.repository.cluster().settings.retention().output_per_run;
                let spool = state.spool.insert(host.spools.open(self.run_id(), limit));
                spool.write(output.head());
                spool.write(output.tail().1);
            }
            state.spool.iter().for_each(|spool| spool.write(bytes));
            output.write(bytes);
        });
    }

    /// Waits while megabytes of the run's output have yet to be stored. A handler that may write
    /// faster than the store takes it calls this between writes, to keep its memory small.
    pub async fn pace_output(&self) {
        let spool = self.active.state.lock().spool.clone();
        if let Some(spool) = spool {
            spool.has_room().await;
        }
    }

    /// Says how far the run has come. Listings show it within about a second.
    pub fn progress(&self, done: u64, total: u64, message: &str) {
        let progress = Box::new(Progress { done, total, message: clip(message, 200) });
        self.publish(|state| state.progress = Some(progress));
    }

    /// Records this run's success inside a transaction that the handler will commit, so that its
    /// writes and its completion stand or fall together. It fails if the run has been taken over,
    /// and the handler must then roll back. A store's own crate offers this in a handier form.
    ///
    /// Once that commits, `result` is the run's result, whatever the handler returns.
    pub async fn finish_within<C: Enlist + ?Sized>(
        &self,
        open: &mut C,
        result: &(impl Serialize + Sync),
    ) -> Result<()> {
        let repository = &self.active.host().repository;
        let invalid = |fault| Error::invalid(Noun::Job, self.job(), format!("the results {fault}"));
        let mut extras = self.active.state.lock().extras.clone();
        extras.get_or_insert_default().result = Json::encode(result).map_err(invalid)?;
        let report = self.active.report(RunResult::Succeeded, extras);
        let mut txn = repository.enlist(open).await?;
        txn.checks_cluster = false;
        txn.gather(Lock::Wait, |records, needed| finish::needs(records, &report, needed)).await?;
        if finish::apply(&mut txn.records, &report) != WriteOutcome::Recorded {
            return Err(self.taken_over());
        }
        let success =
            txn.commit().await?.history.into_iter().find(|recorded| recorded.started.is_some());
        self.active.state.lock().enlisted = success.map(Box::new);
        Ok(())
    }

    fn note(&self, change: impl FnOnce(&mut Extras)) {
        change(self.active.state.lock().extras.get_or_insert_default());
    }

    fn publish(&self, change: impl FnOnce(&mut RunState)) {
        self.heartbeat();
        let mut state = self.active.state.lock();
        change(&mut state);
        if !std::mem::replace(&mut state.unsaved, true) {
            self.active.host().reported.notify_one();
        }
    }
}

fn heed(state: &mut RunState) -> bool {
    state.heeded |= state.stop.is_some();
    state.heeded
}
