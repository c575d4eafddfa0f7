use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::clock::{SharedClock, Shifted};
use super::probe::{Call, Probe, Seen};
use crate::inspect::{Paging, RunFilter, RunInfo, TriggerInfo};
use crate::schedule::{Schedule, Timing};
use crate::store::{
    Access, Body, Changes, Flags, JobStore, Lock, Record, RecordId, Scan, Space, Transaction,
    Update, Version,
};
use crate::{Builder, Client, Job, Outcome, Scheduler, Trigger};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(50);
/// The engine puts contended work off for up to a second, and that still counts as due.
const SHORTLY: Duration = Duration::from_millis(1100);

/// So many hours after midnight on Monday 7 January 2030, which is when every case begins.
pub fn hour(hours: i64) -> Timestamp {
    Timestamp::constant(1_893_974_400, 0) + SignedDuration::from_hours(hours)
}

pub fn hours(all: impl IntoIterator<Item = i64>) -> Vec<Timestamp> {
    all.into_iter().map(hour).collect()
}

pub fn on_the_hour() -> Timing {
    Timing::new(Schedule::cron("0 * * * *").expect("a valid expression"))
}

pub fn hourly(key: &str, job: impl Job) -> Trigger {
    Trigger::new(key, on_the_hour().schedule, job)
}

/// Waits until `probe` gives something.
pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let asking = async {
        let mut pause = Duration::from_millis(1);
        loop {
            match probe().await {
                Some(found) => return found,
                None => sleep(pause).await,
            }
            pause = (pause * 3 / 2).min(Duration::from_millis(50));
        }
    };
    timeout(PATIENCE, asking).await.unwrap_or_else(|_| panic!("waited in vain for {what}"))
}

/// Gives a node the chance to do what it must not. No case fails because it took longer.
pub async fn linger() {
    sleep(Duration::from_millis(100)).await;
}

/// A namespace of its own on a store whose clock it sets, and the handlers of its nodes.
pub struct Rig {
    stores: [Arc<dyn JobStore>; 2],
    namespace: String,
    clock: Arc<SharedClock>,
    probe: Arc<Probe>,
    /// Those of the nodes, each of which keeps an estimate of the clock.
    clients: Mutex<Vec<Client>>,
}

/// Nodes and clients.
impl Rig {
    /// Takes two handles on the same storage.
    pub fn new(stores: [Arc<dyn JobStore>; 2]) -> Self {
        let clock = SharedClock::new(hour(0) + Duration::from_secs(1));
        Self {
            stores: stores.map(|store| Arc::new(Shifted(store, clock.clone())) as _),
            namespace: Uuid::new_v4().simple().to_string(),
            clock,
            probe: Arc::default(),
            clients: Mutex::default(),
        }
    }

    /// The handle that the next node gets. They take turns.
    pub fn store(&self) -> Arc<dyn JobStore> {
        self.stores[self.clients.lock().len() % 2].clone()
    }

    pub fn client(&self) -> Client {
        Client::in_namespace(self.stores[0].clone(), &self.namespace).expect("a valid namespace")
    }

    /// A node with no handlers, whose lease outlasts any stall of the machine.
    pub fn bare_node(&self, store: impl JobStore) -> Builder<()> {
        let node = Scheduler::builder(store, ()).namespace(&self.namespace);
        node.check_in_interval(Duration::from_secs(30))
    }

    /// A node that runs [`Quick`](super::Quick) and [`Held`](super::Held) jobs.
    pub fn node_on(&self, store: impl JobStore) -> Builder<()> {
        self.probe.attach(self.bare_node(store))
    }

    pub fn node(&self) -> Builder<()> {
        self.node_on(self.store())
    }

    pub async fn start(&self, node: Builder<()>) -> Scheduler {
        let node = node.start().await.expect("start a node");
        self.clients.lock().push(node.client().clone());
        node
    }

    /// Starts a node that declares these.
    pub async fn declare(&self, triggers: impl IntoIterator<Item = Trigger>) -> Scheduler {
        self.start(self.node().declare_all(triggers.into_iter().collect())).await
    }

    /// Starts a node that declares nothing.
    pub async fn worker(&self) -> Scheduler {
        self.declare([]).await
    }

    pub async fn add(&self, triggers: impl IntoIterator<Item = Trigger>) {
        self.client().add_all(triggers).await.expect("add triggers");
    }
}

/// Time.
impl Rig {
    pub async fn now(&self) -> Timestamp {
        self.client().now().await.expect("read the clock")
    }

    /// Sets the clock and tells nobody.
    pub async fn step_to(&self, instant: Timestamp) {
        self.clock.step(instant.duration_since(self.now().await));
    }

    /// Sets the clock, as if the nodes had slept until then.
    pub async fn go_to(&self, instant: Timestamp) {
        self.step_to(instant).await;
        let clients = self.clients.lock().clone();
        for client in clients {
            client.now().await.expect("read the clock");
        }
        self.clock.alarm.send_replace(());
    }

    /// Sets the clock, and waits until the nodes have acted on it.
    pub async fn reach(&self, instant: Timestamp) {
        self.go_to(instant).await;
        self.settle().await;
    }

    /// Waits until nothing is due, and every run that is not held has been recorded. What waits
    /// for a slot, a limit or a node that can run it stays due.
    pub async fn settle(&self) {
        // A node that polls would learn only at its check-in that a peer's queues are now its own.
        let clients = self.clients.lock().clone();
        for client in clients {
            let _ = client.repository.refresh().await;
        }
        self.clock.alarm.send_replace(());
        until("the nodes to settle", async || {
            let commits = self.clock.commits()?;
            let held = self.probe.held.lock().iter().cloned().collect::<BTreeSet<_>>();
            let mut running = BTreeSet::new();
            for space in [Space::JOB, Space::ENQUEUED] {
                running.extend(self.keys(space, Flags::RUNNING).await);
            }
            let heads = self.reader().await.heads().await.expect("read heads");
            let soonest = heads.items.iter().map(|head| head.at).min().unwrap_or(Timestamp::MAX);
            let idle = soonest > heads.now + SHORTLY;
            if !idle && soonest > heads.now + SHORTLY / 2 {
                self.clock.step(soonest.duration_since(heads.now));
                self.clock.alarm.send_replace(());
            }
            (idle && running == held && self.clock.commits() == Some(commits)).then_some(())
        })
        .await;
    }
}

/// What the handlers have seen.
impl Rig {
    pub fn seen(&self) -> Vec<Seen> {
        self.probe.seen.lock().clone()
    }

    pub async fn seen_at_least(&self, count: usize) -> Vec<Seen> {
        let enough = async || Some(self.seen()).filter(|seen| seen.len() >= count);
        until(&format!("{count} runs"), enough).await
    }

    /// The instants that a job's runs carried, in the order in which they started.
    pub fn ran(&self, job: &str) -> Vec<Timestamp> {
        self.probe.seen.lock().iter().filter(|seen| seen.job == job).map(|seen| seen.at).collect()
    }

    /// The next held run to start.
    pub async fn call(&self) -> Call {
        until("a held run to start", async || self.probe.calls.lock().pop_front()).await
    }

    pub async fn calls(&self, count: usize) -> Vec<Call> {
        let mut calls = Vec::new();
        while calls.len() < count {
            calls.push(self.call().await);
        }
        calls
    }

    #[track_caller]
    pub fn assert_no_call(&self) {
        let calls = self.probe.calls.lock();
        let started: Vec<_> = calls.iter().map(|c| (c.cx.job(), c.cx.scheduled_at())).collect();
        assert_eq!(started, [], "no further run should have started");
    }
}

/// What is stored.
impl Rig {
    async fn reader(&self) -> Box<dyn Transaction> {
        self.stores[0].begin(&self.namespace, Access::Read).await.expect("begin to read")
    }

    pub async fn keys(&self, space: Space, with: Flags) -> Vec<String> {
        let found = self.reader().await.scan(&Scan { with, ..Scan::of(space) }, 10_000).await;
        found.expect("scan").items.iter().map(|record| record.id.key.to_string()).collect()
    }

    /// Replaces text in a record's spec, behind the engine's back.
    pub async fn tamper(&self, space: Space, key: &str, old: &str, new: &str) {
        let mut txn = self.stores[0].begin(&self.namespace, Access::Write).await.expect("begin");
        let found = txn.get(&[RecordId::new(space, key)], Lock::Wait).await.expect("lock a record");
        let record = found.items.into_iter().next().expect("the record exists");
        let spec = String::from_utf8(record.body.spec()).expect("specs are text");
        assert!(spec.contains(old), "{spec} lacks {old}");
        let body = Body::decode(space, spec.replace(old, new).as_bytes(), &record.body.state());
        let from = record.version;
        let record = Record { body, version: Version(from.0.wrapping_add(1)), ..record };
        let update = vec![Update { from, record, respecified: true }];
        txn.commit(&Changes { update, ..Changes::default() }).await.expect("commit");
    }
}

/// What listings say.
impl Rig {
    /// A job's history, oldest first.
    pub async fn history(&self, job: &str) -> Vec<RunInfo> {
        let filter = RunFilter { job: Some(job.into()), ..RunFilter::default() };
        let (mut paging, mut runs) = (Paging::first(Paging::MOST), Vec::new());
        loop {
            let listing = self.client().runs(&filter, &paging).await.expect("list runs");
            runs.extend(listing.items.into_iter().filter(|run| run.outcome != Outcome::Running));
            paging.cursor = listing.next;
            if paging.cursor.is_none() {
                runs.sort_by_key(|run| run.id.number());
                return runs;
            }
        }
    }

    pub async fn outcomes(&self, job: &str) -> Vec<Outcome> {
        self.history(job).await.iter().map(|run| run.outcome).collect()
    }

    /// A job's outcomes, once there are so many.
    pub async fn recorded(&self, job: &str, count: usize) -> Vec<Outcome> {
        let enough = async || Some(self.outcomes(job).await).filter(|all| all.len() >= count);
        until(&format!("{count} records of {job}"), enough).await
    }

    pub async fn instants(&self, job: &str) -> Vec<Timestamp> {
        self.history(job).await.iter().map(|run| run.scheduled_at).collect()
    }

    pub async fn messages(&self, job: &str) -> Vec<String> {
        self.history(job).await.into_iter().filter_map(|run| run.error).collect()
    }

    /// The stretches that did not run, each with its first and last instant.
    pub async fn dropped(&self, job: &str) -> Vec<(Outcome, Timestamp, Timestamp)> {
        let stretch = |run: RunInfo| run.stretch.map(|all| (run.outcome, all.first, all.last));
        self.history(job).await.into_iter().filter_map(stretch).collect()
    }

    pub async fn trigger(&self, key: &str) -> TriggerInfo {
        self.client().trigger(key, 0).await.expect("look a trigger up").trigger
    }

    pub async fn next_fire(&self, trigger: &str) -> Option<Timestamp> {
        self.trigger(trigger).await.next_fire_at
    }
}
