//! Testing jobs and schedules on the real engine, with a clock that the test moves.
//!
//! `campanile_store_ram::RamStore::test_kit` makes a [`TestKit`] in one call, and shows it in use.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;

use super::builder::Builder;
use super::scheduler::Scheduler;
use crate::client::Client;
use crate::define::{Job, JobDef};
use crate::engine::node::host::Host;
use crate::engine::observing::events::{EndedRun, Event};
use crate::engine::running::call;
use crate::engine::running::result::{JobError, JobResult};
use crate::engine::running::run::Active;
use crate::engine::upkeep::survey;
use crate::error::{Error, Result};
use crate::model::{Entry, Json, Moment, Node, RecordId, Route, Space};
use crate::rules::route;
use crate::schedule::IntoInstant;
use crate::store::{Lock, Scan};

/// A clock that stands still until a [`TestKit`] moves it. Clones share it.
#[derive(Clone, Debug)]
pub struct Clock(Arc<Mutex<Moment>>);

impl Clock {
    /// A clock that shows this instant.
    pub fn at(instant: impl IntoInstant) -> Result<Self> {
        let instant = instant.into_instant().map_err(|error| Error::Refused(error.to_string()))?;
        Ok(Self(Arc::new(Mutex::new(instant.into()))))
    }

    /// What it shows.
    pub fn now(&self) -> Timestamp {
        (*self.0.lock()).into()
    }
}

/// A node that runs jobs only when the test says so, and on which they take no time.
///
/// Its clock is the store's: it decides what is due, and what a [`Context`](crate::Context) says.
/// A handler's own sleeps and its timeout are tokio's. Its methods panic if the store fails or the
/// node has stopped.
pub struct TestKit {
    scheduler: Scheduler,
    clock: Clock,
    events: Mutex<(mpsc::Receiver<Event>, Vec<Event>)>,
}

impl std::fmt::Debug for TestKit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TestKit").field("now", &self.now()).finish_non_exhaustive()
    }
}

const STOPPED: &str = "the test's node has stopped";
const STORE_WORKS: &str = "a test's store works";

impl TestKit {
    /// Starts a node on a store that reads `clock`, and waits for its start-up work.
    pub async fn start<S: Send + Sync + 'static>(
        mut builder: Builder<S>,
        clock: Clock,
    ) -> Result<Self> {
        let (events, _) = builder.listeners.open(tokio::sync::Semaphore::MAX_PERMITS);
        builder.config.stepped = true;
        let scheduler = builder.start().await?;
        let mut patience = Patience::default();
        while !scheduler.health().ready {
            if scheduler.0.host.stopping.is_cancelled() {
                scheduler.stopped().await?;
                break;
            }
            patience.wait().await;
        }
        Ok(Self { scheduler, clock, events: Mutex::new((events, Vec::new())) })
    }

    /// The node, for its health or to stop it.
    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    /// A client, to enqueue jobs or add triggers as the program would.
    pub fn client(&self) -> &Client {
        self.scheduler.client()
    }

    /// What the clock shows.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Runs all that is due, and all that this makes due, without moving the clock.
    pub async fn run_until_idle(&self) {
        self.advance(Duration::ZERO).await;
    }

    /// Moves the clock on, stopping at each instant at which something is due to run it. That
    /// includes what is due at the end.
    pub async fn advance(&self, by: Duration) {
        let (host, until) = (self.host(), Moment::from(self.now()) + by);
        host.held.store(false, Relaxed);
        while let Some(next) = self.settle().await.filter(|&next| next <= until) {
            self.set(next).await;
        }
        host.held.store(true, Relaxed);
        self.stop_at(until).await;
    }

    /// Moves the clock on and runs nothing, as if the program had been down.
    pub async fn skip(&self, by: Duration) {
        self.stop_at(Moment::from(self.now()) + by).await;
    }

    /// Calls the handler of this job and its middleware, once, and returns what that returned.
    /// Nothing else runs, and the run is not recorded; what the handler enqueues is stored.
    pub async fn call<T: DeserializeOwned>(&self, job: impl Job) -> JobResult<T> {
        fn define<J: Job>(job: J) -> JobDef {
            JobDef::new(J::KIND, job)
        }
        let (handlers, spec) =
            (self.scheduler.0.handlers.upgrade().expect(STOPPED), define(job).spec);
        let handler = handlers.get(&spec.kind);
        let handler = handler.unwrap_or_else(|| panic!("the kind {:?} has no handler", spec.kind));
        let active = Arc::new(Active::unstored(self.scheduler.0.host.clone(), spec));
        let result = call::call(&active, handler).await;
        let result =
            result.unwrap_or_else(|| Err(JobError::msg("it was cut off by its timeout")))?;
        Json::decode(result.as_ref()).map_err(JobError::msg)
    }

    /// The arguments of every job of this kind that has been enqueued, whether or not it has run
    /// since, in the order of enqueueing.
    pub async fn enqueued<J: Job>(&self) -> Vec<J> {
        let mut txn = self.client().repository.read().await.expect(STORE_WORKS);
        let mut records = txn.scan_all(Scan::of(Space::ENQUEUED)).await.expect(STORE_WORKS);
        records.sort_by_cached_key(|it| it.id.key.rsplit('/').next().map(str::to_owned));
        let jobs = records.iter().filter_map(|it| it.body.get::<Entry>()?.job.as_ref());
        let args = jobs.filter(|job| *job.spec.kind == *J::KIND).map(|job| job.spec.args.as_ref());
        args.map(|args| Json::decode(args).expect("an enqueued job's arguments decode")).collect()
    }

    /// All that a listener would have been told so far.
    pub fn events(&self) -> Vec<Event> {
        let (queue, seen) = &mut *self.events.lock();
        seen.extend(std::iter::from_fn(|| queue.try_recv().ok()));
        seen.clone()
    }

    /// Every run that has ended so far, in that order.
    pub fn runs(&self) -> Vec<EndedRun> {
        let ended = |event| if let Event::RunEnded(run) = event { Some(run) } else { None };
        self.events().into_iter().filter_map(ended).collect()
    }

    fn host(&self) -> &Host {
        assert!(self.scheduler.health().live, "{STOPPED}");
        &self.scheduler.0.host
    }

    /// Sets the clock, and brings what the node knows of it up to date.
    async fn set(&self, now: Moment) {
        *self.clock.0.lock() = now;
        self.host().repository.refresh().await.expect(STORE_WORKS);
    }

    /// The same, for an instant at which the test goes on and may look at the node's health.
    async fn stop_at(&self, now: Moment) {
        self.set(now).await;
        // Its check-ins follow real time, so by the clock it would seem to have fallen silent.
        let (host, id) = (self.host(), RecordId::node(self.scheduler.id()));
        let check_in = |_| async {
            let mut txn = host.repository.write().await?;
            txn.load(vec![id.clone()], Lock::Wait).await?;
            txn.records.edit::<Node>(&id).into_iter().for_each(|node| node.checked_in = now);
            txn.commit().await
        };
        host.repository.retry(check_in).await.expect(STORE_WORKS);
        survey::round(host).await.expect(STORE_WORKS);
    }

    /// Waits until nothing runs and nothing that this node can run is due. Returns when something
    /// next will be.
    async fn settle(&self) -> Option<Moment> {
        let (now, mut patience) = (Moment::from(self.now()), Patience::default());
        let (host, runs) = (self.host(), self.scheduler.0.runs.upgrade().expect(STOPPED));
        self.scheduler.0.wakeups.look();
        loop {
            assert!(!host.stopping.is_cancelled(), "{STOPPED}");
            if let Some(before) = runs.idle_after() {
                let mut txn = host.repository.read().await.expect(STORE_WORKS);
                let heads = txn.heads().await.expect(STORE_WORKS);
                let cluster = txn.refresh_cluster().await.expect(STORE_WORKS);
                let mut next = None::<Moment>;
                for place in &heads {
                    let Some((route, me)) = Route::of(&place.queue).zip(cluster.node(host.id))
                    else {
                        continue;
                    };
                    if route::serves(me, &route, &cluster) {
                        let closed = txn.closed_to(&route, place).await.expect(STORE_WORKS);
                        let opens = closed.and_then(|closed| closed.why.until());
                        let at = opens.unwrap_or(Moment::MIN).max(place.at.into());
                        next = Some(next.map_or(at, |next| next.min(at)));
                    }
                }
                if next.is_none_or(|next| now < next) && runs.idle_after() == Some(before) {
                    return next;
                }
            }
            patience.wait().await;
        }
    }
}

impl Drop for TestKit {
    fn drop(&mut self) {
        self.scheduler.abort();
    }
}

/// Lets other tasks go first. Most steps need far less than the shortest sleep, but only a sleep
/// lets tokio's paused time pass.
#[derive(Default)]
struct Patience(u32);

impl Patience {
    async fn wait(&mut self) {
        self.0 += 1;
        match self.0 < 100 {
            true => tokio::task::yield_now().await,
            false => tokio::time::sleep(Duration::from_millis(1)).await,
        }
    }
}
