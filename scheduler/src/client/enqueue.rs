//! Jobs that run once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::handle::{CLOCK_TRUST, Client, lease};
use super::operation::{Operation, is_recorded};
use super::poll::Poll;
use super::shared_commit::Change;
use crate::define::{Enqueue, shared};
use crate::error::{Error, Noun, Result};
use crate::model::{
    Action, Cause, Firing, JobSpec, Key, Moment, RecordId, Request, Space, StoredBatch, TieTerms,
    Unique,
};
use crate::repository::{Attempt, Txn};
use crate::rules::{ClusterState, alerts, batch, follow, kinds, request, unique};
use crate::store::{Enlist, Lock, StoreError, async_trait};

/// How often a change in a caller's transaction is made before a conflict is left to the caller.
pub(super) const ENLISTED_TRIES: usize = 4;

/// An enqueued job.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Enqueued {
    /// Its key: its group, a `/`, and a name that sorts by when it was enqueued.
    pub key: Arc<str>,
    /// Whether it is an earlier job of its kind with the same de-duplication key, so that no new
    /// one was stored. That job may have been given the [new arguments](Enqueue::if_waiting).
    pub duplicate: bool,
}

impl AsRef<str> for Enqueued {
    fn as_ref(&self) -> &str {
        &self.key
    }
}

#[derive(Clone)]
pub(super) struct Prepared {
    id: RecordId,
    spec: Arc<JobSpec>,
    former_kinds: &'static [&'static str],
    request: Request,
    ties: TieTerms,
    can_share_commit: bool,
}

/// One job that is stored in a commit with those of other calls.
struct SharedCall {
    job: Prepared,
    /// An operator's entry in the log of actions.
    action: Option<(RecordId, Action)>,
}

#[async_trait]
impl Change for SharedCall {
    async fn make(&self, txn: &mut Txn<'_>, attempt: Attempt) -> Result<()> {
        if let Some((id, action)) = &self.action {
            if attempt.in_doubt && is_recorded(txn, id).await? {
                return Ok(());
            }
            txn.records.put(id, action.clone());
        }
        write(txn, None, std::slice::from_ref(&self.job), attempt.first).await.map(drop)
    }
}

/// A batch that is stored together with jobs.
pub(super) struct NewBatch {
    pub id: RecordId,
    pub serial: i64,
    pub open: bool,
    pub ties: TieTerms,
    /// How many of the jobs are its members. The rest follow it.
    pub members: usize,
}

impl Client {
    /// Stores a job to run once. If the store has a capacity and is at it, this waits for room.
    ///
    /// Calls that arrive together, on one client and its clones, share a commit. Each keeps its own
    /// result, and none waits for others to come. A job has a commit to itself if it has a
    /// de-duplication key, a batch, a predecessor or over 16 KiB of arguments.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.enqueue(Receipt { order: 7 }).await?;
    ///
    /// let once = Enqueue::new(Receipt { order: 8 }).unique_key("order-8");
    /// assert!(!client.enqueue(once.clone()).await?.duplicate);
    /// assert!(client.enqueue(once).await?.duplicate);
    /// # Ok(()) });
    /// ```
    pub async fn enqueue(&self, job: impl Into<Enqueue>) -> Result<Enqueued> {
        Ok(self.enqueue_all([job.into()]).await?.remove(0))
    }

    /// Like [`enqueue`](Self::enqueue), but fails with [`StoreError::Full`] instead of waiting.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |_, _| {
    /// let client = Client::new(RamStore::new().with_capacity(1));
    /// client.try_enqueue(Receipt { order: 7 }).await?;
    /// assert!(client.try_enqueue(Receipt { order: 8 }).await.is_err());
    /// # Ok(()) });
    /// ```
    pub async fn try_enqueue(&self, job: impl Into<Enqueue>) -> Result<Enqueued> {
        let cluster = self.recent_cluster().await?;
        Ok(self.write_jobs(None, &self.prepare(vec![job.into()], &cluster)?).await?.remove(0))
    }

    /// Stores jobs in one step: all of them, or none.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let jobs = client.enqueue_all((1..=100).map(|order| Receipt { order })).await?;
    /// assert_eq!(jobs.len(), 100);
    /// # Ok(()) });
    /// ```
    pub async fn enqueue_all(
        &self,
        jobs: impl IntoIterator<Item = impl Into<Enqueue>>,
    ) -> Result<Vec<Enqueued>> {
        self.enqueue_with(None, jobs.into_iter().map(Into::into).collect()).await
    }

    pub(super) async fn enqueue_with(
        &self,
        batch: Option<&NewBatch>,
        jobs: Vec<Enqueue>,
    ) -> Result<Vec<Enqueued>> {
        let jobs = self.prepare(jobs, &*self.recent_cluster().await?)?;
        let mut poll = Poll::new();
        loop {
            match self.write_jobs(batch, &jobs).await {
                Err(Error::Store(StoreError::Full { capacity })) if jobs.len() <= capacity => {
                    poll.wait().await;
                }
                done => return done,
            }
        }
    }

    /// Stores jobs inside a transaction that the caller will commit or roll back. A store's own
    /// crate offers this in a handier form.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |_, _| {
    /// # let mut transaction = Database::default();
    /// # let client = Client::new(transaction.clone());
    /// let jobs = client.enqueue_within(&mut transaction, vec![Receipt { order: 7 }.into()]).await?;
    /// assert!(jobs[0].key.starts_with("receipt/"));
    /// # Ok(()) });
    /// ```
    pub async fn enqueue_within<C: Enlist + ?Sized>(
        &self,
        open: &mut C,
        jobs: Vec<Enqueue>,
    ) -> Result<Vec<Enqueued>> {
        self.enqueue_within_with(open, None, jobs).await
    }

    pub(super) async fn enqueue_within_with<C: Enlist + ?Sized>(
        &self,
        open: &mut C,
        batch: Option<&NewBatch>,
        jobs: Vec<Enqueue>,
    ) -> Result<Vec<Enqueued>> {
        // The caller may hold the pool's last connection, so nothing here asks for another.
        let mut txn = self.repository.enlist(open).await?;
        if self.repository.clock.age() >= CLOCK_TRUST {
            txn.refresh_cluster().await?;
        }
        let jobs = self.prepare(jobs, &txn.records.cluster)?;
        let mut tries = 0;
        loop {
            // The caller's snapshot may be older than the cluster state, and a claim mends a stale route.
            txn.checks_cluster = false;
            let enqueued = write(&mut txn, batch, &jobs, tries == 0).await?;
            match txn.commit().await {
                Err(Error::Store(StoreError::Conflict)) if tries + 1 < ENLISTED_TRIES => tries += 1,
                done => return done.map(|_| enqueued),
            }
            txn = self.repository.enlist(open).await?;
        }
    }

    fn prepare(&self, jobs: Vec<Enqueue>, cluster: &ClusterState) -> Result<Vec<Prepared>> {
        let (now, serial) = (self.repository.clock.now(), self.repository.serials(jobs.len()));
        self.prepare_at(jobs, cluster, now, serial)
    }

    /// Checks jobs that were asked for at `now`, and numbers them from `serial` on.
    pub(super) fn prepare_at(
        &self,
        mut jobs: Vec<Enqueue>,
        cluster: &ClusterState,
        now: Moment,
        serial: u64,
    ) -> Result<Vec<Prepared>> {
        let (mut problems, lease) = (Vec::new(), lease(cluster));
        for job in &mut jobs {
            kinds::inherit_from_cluster(&mut job.job.spec, Space::ENQUEUED, cluster);
            job.check(lease, &mut problems);
        }
        Error::unless(problems)?;
        #[cfg(feature = "opentelemetry")]
        let jobs = Enqueue::in_current_trace(jobs);
        let mut last = None;
        let prepare = |(job, serial): (Enqueue, u64)| {
            let due = job.at.map_or(now + job.delay, Moment::from);
            let JobSpec { options, inherits, .. } = &job.job.spec;
            // One that has yet to get its kind's options may get a key with them.
            let may_have_key = options.has_keys() || inherits.is_some();
            let sequence = if may_have_key { self.repository.sequence(now) } else { 0 };
            let fire =
                Firing { priority: job.priority, sequence, ..Firing::new(Cause::Enqueued, due) };
            Prepared {
                can_share_commit: job.can_share_commit(),
                id: enqueued_id(&job.job.key, now, serial),
                spec: shared(&mut last, job.job.spec),
                former_kinds: job.former_kinds,
                ties: job.ties,
                request: Request { dated: job.at.is_some(), ..Request::new(fire, due, now) },
            }
        };
        Ok(jobs.into_iter().zip(serial..).map(prepare).collect())
    }

    async fn write_jobs(
        &self,
        batch: Option<&NewBatch>,
        jobs: &[Prepared],
    ) -> Result<Vec<Enqueued>> {
        if let (None, [job @ Prepared { id, can_share_commit: true, .. }]) = (batch, jobs) {
            let action = |_| self.action(Operation::new("enqueue", Noun::Job, &id.key));
            let call = SharedCall { job: job.clone(), action: self.operator.as_ref().map(action) };
            self.commits.commit(&self.repository, Arc::new(call)).await?;
            return Ok(vec![Enqueued { key: id.key.clone(), duplicate: false }]);
        }
        if self.operator.is_some() {
            let operation = match (batch, jobs) {
                (Some(batch), _) => Operation::new("enqueue", Noun::Batch, &batch.id.key),
                // A duplicate stores nothing, so its own key would name no job.
                (None, [one]) => match unique::id(&one.spec) {
                    Some(id) => Operation::of("enqueue", format_args!("unique key {:?}", id.key)),
                    None => Operation::new("enqueue", Noun::Job, &one.id.key),
                },
                _ => Operation::of("enqueue", format_args!("{} jobs", jobs.len())),
            };
            let change = |mut txn, _| async move {
                let enqueued = write(&mut txn, batch, jobs, false).await?;
                Ok((txn, enqueued))
            };
            return self.apply(operation, change).await;
        }
        let attempt = |attempt: Attempt| async move {
            let mut txn = self.repository.write().await?;
            let enqueued = write(&mut txn, batch, jobs, attempt.first).await?;
            txn.commit().await.map(|_| enqueued)
        };
        self.repository.retry(attempt).await
    }
}

pub(super) fn enqueued_id(group: &str, at: Moment, serial: u64) -> RecordId {
    RecordId::enqueued(format!("{group}/{:013x}{serial:015x}", at.micros()))
}

/// With `guess`, keys are taken to be free, which the commit checks.
pub(super) async fn write(
    txn: &mut Txn<'_>,
    batch: Option<&NewBatch>,
    jobs: &[Prepared],
    guess: bool,
) -> Result<Vec<Enqueued>> {
    let terms = || jobs.iter().map(|job| &job.ties).chain(batch.map(|batch| &batch.ties));
    let mut needed: Vec<_> = terms().flat_map(TieTerms::ids).collect();
    needed.extend(batch.map(|batch| batch.id.clone()));
    let debounced = Vec::from_iter(jobs.iter().filter(|job| job.spec.options.debounces()));
    let guess = guess && debounced.is_empty();
    // The end of a run locks its job before its key, so the same order here avoids a deadlock.
    lock_holders(txn, &debounced).await?;
    if !guess {
        needed.extend(jobs.iter().filter_map(|job| unique::id(&job.spec)));
        // Only a lost reply can have stored these, so there is nothing to lock.
        txn.load(jobs.iter().map(|job| job.id.clone()).collect(), Lock::None).await?;
    }
    txn.load(needed, Lock::Wait).await?;
    if !guess {
        let keys = jobs.iter().filter_map(|job| unique::id(&job.spec));
        let holders =
            keys.flat_map(|key| unique::holders_of_unknown_kind(&txn.records, &key)).collect();
        txn.load(holders, Lock::None).await?;
        let holder = |it: &&Prepared| unique::holder(&txn.records, &it.spec, it.former_kinds);
        let holders = debounced.iter().filter_map(holder).map(RecordId::enqueued).collect();
        txn.load(holders, Lock::Wait).await?;
    }
    txn.check_alerted(jobs.iter().flat_map(|job| alerts::hooks(&job.spec)).collect()).await?;
    // After a lost reply, the batch may be there already.
    let stored = |id| txn.records.get::<StoredBatch>(id).map(|batch| batch.serial);
    let batch = batch.filter(|batch| stored(&batch.id) != Some(batch.serial));
    check_no_circles(txn, batch, jobs).await?;

    let records = &mut txn.records;
    if let Some(NewBatch { id, serial, ties, .. }) = batch {
        batch::create(records, id, *serial)?;
        follow::tie(records, id, ties)?;
    }
    records.reserve(jobs.len());
    jobs.iter().filter(|_| guess).for_each(|job| records.learn_missing(&job.id, false));
    let enqueue = |Prepared { id, spec, former_kinds, request, ties, .. }: &Prepared| {
        let needs_tying = !ties.is_empty() && !records.exists(id);
        let key: Key = request::enqueue(records, id, spec, former_kinds, request.clone())?;
        if needs_tying && key == id.key {
            follow::tie(records, id, ties)?;
        }
        Ok(Enqueued { duplicate: key != id.key, key })
    };
    let enqueued = jobs.iter().map(enqueue).collect::<Result<_>>()?;
    if let Some(batch) = batch.filter(|batch| !batch.open) {
        batch::close(records, &batch.id)?;
    }
    Ok(enqueued)
}

/// Only what joins a stored batch can close a circle, since nothing else that is new is waited for.
async fn check_no_circles(
    txn: &mut Txn<'_>,
    new: Option<&NewBatch>,
    jobs: &[Prepared],
) -> Result<()> {
    let mut joining = BTreeMap::<&Key, Vec<&TieTerms>>::new();
    let all = jobs.iter().map(|job| &job.ties).chain(new.map(|batch| &batch.ties));
    for terms in all.filter(|terms| !terms.predecessors.is_empty()) {
        let stored = match new.filter(|new| terms.batch.as_ref() == Some(&new.id.key)) {
            Some(new) => new.ties.batch.as_ref(),
            None => terms.batch.as_ref(),
        };
        stored.into_iter().for_each(|name| joining.entry(name).or_default().push(terms));
    }
    for (name, terms) in joining {
        txn.check_no_circle(&RecordId::batch(name.clone()), &terms).await?;
    }
    Ok(())
}

/// Locks the jobs that hold these jobs' keys, going by a read that locks no key.
async fn lock_holders(txn: &mut Txn<'_>, jobs: &[&Prepared]) -> Result<()> {
    let keys = BTreeSet::from_iter(jobs.iter().filter_map(|job| unique::id(&job.spec)));
    if keys.is_empty() {
        return Ok(());
    }
    let keys = txn.get(&Vec::from_iter(keys), Lock::None).await?;
    let holders = keys.iter().filter_map(|key| key.body.get::<Unique>()).flat_map(|key| &key.0);
    let holders = holders.map(|holder| RecordId::enqueued(holder.job.clone())).collect();
    txn.load(holders, Lock::Wait).await.map(drop)
}
