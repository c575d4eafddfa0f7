//! Scenarios at their full length, and with their bounds on time, on tokio's paused clock.

mod callers;
mod deaths;
mod failovers;
mod handover;
mod limits;
mod load;
mod local;
mod long_work;
mod outages;
mod reloads;
mod retirement;
mod verdict;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use campanile::conformance::behaviour::{Rig, hour};
use campanile::schedule::{Schedule, Timing};
use campanile::{Builder, Context, Ending, Job, JobDef, Scheduler, Timestamp, Trigger};
use campanile_store_ram::RamStore;
use tokio::time::{Instant, sleep};

use crate::meddler::Meddler;
use crate::{SECOND, millis};

/// The defaults.
const CHECK_IN: Duration = Duration::from_millis(7500);
const LEASE: Duration = Duration::from_secs(15);

/// A rig on a store that follows tokio's clock. Its nodes are seeded, so every play is the same.
struct Stage {
    rig: Rig,
    seeds: AtomicU64,
}

impl std::ops::Deref for Stage {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Stage {
    async fn new() -> Self {
        let began = Instant::now();
        let store = Arc::new(RamStore::new().with_clock(move || hour(0) + began.elapsed()));
        let rig = Rig::new([store.clone(), store]);
        rig.now().await;
        Self { rig, seeds: AtomicU64::new(0) }
    }

    /// Starts a node whose writes take up to `latency`. It also runs [`napping`] jobs.
    async fn host(
        &self,
        latency: Duration,
        set_up: impl FnOnce(Builder<()>) -> Builder<()>,
    ) -> Host {
        let seed = self.seeds.fetch_add(1, Relaxed);
        let line = Meddler::remote(self.store(), seed).delaying(Duration::ZERO, latency);
        let nap = |length: u64, _: Context| async move {
            sleep(millis(length)).await;
            Ok(())
        };
        let node = self.node_on(line.clone()).seeded(seed).name(&format!("node-{seed}"));
        let node = node.check_in_interval(CHECK_IN).handle_kind("nap", Ending::Dropped, nap);
        Host { node: set_up(node).start().await.unwrap(), line }
    }

    async fn plain_host(&self) -> Host {
        self.host(Duration::ZERO, |node| node).await
    }

    async fn sleep_until(&self, instant: Timestamp) {
        sleep(instant.duration_since(self.now().await).try_into().unwrap()).await;
    }

    async fn checked_in(&self, host: &Host) -> Timestamp {
        self.client().node(host.node.name()).await.unwrap().checked_in_at.unwrap()
    }

    /// Asserts that history has a run or a dropped stretch for each of these instants.
    async fn assert_recorded(&self, job: &str, instants: impl IntoIterator<Item = Timestamp>) {
        let history = self.history(job).await;
        for at in instants {
            let recorded = history.iter().any(|run| {
                run.stretch.map_or(run.scheduled_at == at, |all| all.first <= at && at <= all.last)
            });
            assert!(recorded, "{job} has no record of {at}");
        }
    }

    /// Asserts that a per-second job has run for so many seconds, each time promptly.
    fn assert_on_time(&self, job: &str, from: Timestamp, count: u32) {
        assert_eq!(self.ran(job), Vec::from_iter(seconds(from, count)));
        for run in self.seen().iter().filter(|run| run.job == job) {
            assert!(run.started < run.at + millis(100), "{run:?}");
        }
    }
}

struct Host {
    node: Scheduler,
    line: Meddler,
}

impl Host {
    /// As kill -9: its runs end, and the store hears nothing more from it.
    fn kill(&self) {
        self.line.cut(true);
        self.node.abort();
    }
}

/// The instant at which the scenarios' schedules start.
fn start() -> Timestamp {
    hour(0) + 10 * SECOND
}

fn seconds(from: Timestamp, count: u32) -> impl Iterator<Item = Timestamp> {
    (0..count).map(move |n| from + n * SECOND)
}

fn secondly(key: impl ToString, job: impl Job) -> Trigger {
    Trigger::cron(key.to_string(), "* * * * * ?", job).start(start())
}

/// A trigger whose runs take so many milliseconds.
fn napping(key: impl ToString, schedule: Schedule, length: u64) -> Trigger {
    let job = JobDef::of_kind(key.to_string(), "nap", length);
    Trigger::with_job(job, Timing::new(schedule)).start(start())
}
