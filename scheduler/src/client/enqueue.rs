//! Jobs that run once.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::handle::{CLOCK_TRUST, Client, lease};
use super::operation::Operation;
use crate::define::{Enqueue, shared};
use crate::error::{Error, Noun, Result};
use crate::model::{Cause, Firing, JobSpec, Key, Moment, RecordId, Request, Space};
use crate::repository::Txn;
use crate::rules::{ClusterState, alerts, kinds, request, unique};
use crate::store::{Enlist, Lock, StoreError};

/// The longest pause between looks, while waiting for room.
const POLL: Duration = Duration::from_millis(250);

/// An enqueued job.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Enqueued {
    /// Its key: its group, a `/`, and a name that sorts by when it was enqueued.
    pub key: Arc<str>,
    /// Whether it is an earlier job of its kind with the same de-duplication key, so that nothing
    /// was stored.
    pub duplicate: bool,
}

impl AsRef<str> for Enqueued {
    fn as_ref(&self) -> &str {
        &self.key
    }
}

struct Prepared {
    id: RecordId,
    spec: Arc<JobSpec>,
    former_kinds: &'static [&'static str],
    request: Request,
}

impl Client {
    /// Stores a job to run once. If the store has a capacity and is at it, this waits for room.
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
        Ok(self.write_jobs(&self.prepare(vec![job.into()], &cluster)?).await?.remove(0))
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
        let jobs = jobs.into_iter().map(Into::into).collect();
        let jobs = self.prepare(jobs, &*self.recent_cluster().await?)?;
        let mut pause = Duration::from_millis(1);
        loop {
            match self.write_jobs(&jobs).await {
                Err(Error::Store(StoreError::Full { capacity })) if jobs.len() <= capacity => {
                    sleep(pause).await;
                    pause = POLL.min(pause * 2);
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
            let enqueued = write(&mut txn, &jobs, tries == 0).await?;
            match txn.commit().await {
                Err(Error::Store(StoreError::Conflict)) if tries < 3 => tries += 1,
                done => return done.map(|_| enqueued),
            }
            txn = self.repository.enlist(open).await?;
        }
    }

    fn prepare(&self, mut jobs: Vec<Enqueue>, cluster: &ClusterState) -> Result<Vec<Prepared>> {
        let (mut problems, lease) = (Vec::new(), lease(cluster));
        for job in &mut jobs {
            kinds::inherit_from_cluster(&mut job.job.spec, Space::ENQUEUED, cluster);
            job.check(lease, &mut problems);
        }
        Error::unless(problems)?;
        let (now, serial) = (self.repository.clock.now(), self.repository.serials(jobs.len()));
        #[cfg(feature = "opentelemetry")]
        let jobs = Enqueue::in_current_trace(jobs);
        let mut last = None;
        let prepare = |(job, serial): (Enqueue, u64)| {
            let due = job.at.map_or(now + job.delay, Moment::from);
            let fire = Firing { priority: job.priority, ..Firing::new(Cause::Enqueued, due) };
            Prepared {
                id: RecordId::enqueued(format!(
                    "{}/{:013x}{serial:015x}",
                    job.job.key,
                    now.micros()
                )),
                spec: shared(&mut last, job.job.spec),
                former_kinds: job.former_kinds,
                request: Request {
                    after: job.after,
                    dated: job.at.is_some(),
                    ..Request::new(fire, due, now)
                },
            }
        };
        Ok(jobs.into_iter().zip(serial..).map(prepare).collect())
    }

    async fn write_jobs(&self, jobs: &[Prepared]) -> Result<Vec<Enqueued>> {
        if self.operator.is_some() {
            let operation = match jobs {
                // A duplicate stores nothing, so its own key would name no job.
                [one] => match unique::id(&one.spec) {
                    Some(id) => Operation::of("enqueue", format_args!("unique key {:?}", id.key)),
                    None => Operation::new("enqueue", Noun::Job, &one.id.key),
                },
                _ => Operation::of("enqueue", format_args!("{} jobs", jobs.len())),
            };
            let change = |mut txn, _| async move {
                let enqueued = write(&mut txn, jobs, false).await?;
                Ok((txn, enqueued))
            };
            return self.apply(operation, change).await;
        }
        let attempt = |attempt: crate::repository::Attempt| async move {
            let mut txn = self.repository.write().await?;
            let enqueued = write(&mut txn, jobs, attempt.first).await?;
            txn.commit().await.map(|_| enqueued)
        };
        self.repository.retry(attempt).await
    }
}

/// With `guess`, keys are taken to be free, which the commit checks.
async fn write(txn: &mut Txn<'_>, jobs: &[Prepared], guess: bool) -> Result<Vec<Enqueued>> {
    let parents = jobs.iter().filter_map(|job| job.request.after.clone().map(RecordId::enqueued));
    let mut needed: Vec<_> = parents.collect();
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
    }
    txn.check_alerted(jobs.iter().filter_map(|job| alerts::hook(&job.spec)).collect()).await?;
    txn.records.reserve(jobs.len());
    jobs.iter().filter(|_| guess).for_each(|job| txn.records.learn_missing(&job.id, false));
    let enqueue = |Prepared { id, spec, former_kinds, request }: &Prepared| {
        let key: Key = request::enqueue(&mut txn.records, id, spec, former_kinds, request.clone())?;
        Ok(Enqueued { duplicate: key != id.key, key })
    };
    jobs.iter().map(enqueue).collect()
}
