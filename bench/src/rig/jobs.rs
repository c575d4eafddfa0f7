//! The jobs that workloads run, and what their handlers note.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use campanile::store::JobStore;
use campanile::{
    Builder, Client, Context, Enqueue, Job, JobError, JobResult, Scheduler, Timestamp, Trigger,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Outcome;

/// How many jobs or triggers one call stores.
pub const CHUNK: usize = 1000;

/// Counted, at no cost in memory.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub padding: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sleep_ms: Option<u64>,
    /// How many of its attempts fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failures: Option<u32>,
}

impl Job for Work {
    const KIND: &str = "work";
}

/// Each start is noted.
#[derive(Serialize, Deserialize)]
pub struct Tick;

impl Job for Tick {
    const KIND: &str = "tick";
}

/// Runs until it is cancelled.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hang;

impl Job for Hang {
    const KIND: &str = "hang";
}

#[derive(Clone, Copy)]
pub struct Fire {
    pub due: Timestamp,
    pub started: Timestamp,
}

impl Fire {
    pub fn lateness_ms(&self) -> f64 {
        self.started.duration_since(self.due).as_secs_f64() * 1000.0
    }
}

/// What the handlers of one node have seen.
#[derive(Default)]
pub struct Seen {
    /// Attempts at [`Work`] that have ended, whether or not they failed.
    pub worked: AtomicUsize,
    pub first_work: Mutex<Option<Timestamp>>,
    pub ticks: Mutex<Vec<Fire>>,
    pub first_hang: OnceLock<Timestamp>,
}

impl Seen {
    /// The lateness of the ticks since the last call.
    pub fn take_lateness_ms(&self) -> Vec<f64> {
        std::mem::take(&mut *self.ticks.lock()).iter().map(Fire::lateness_ms).collect()
    }

    pub fn first_tick_after(&self, instant: Timestamp) -> Option<Timestamp> {
        self.ticks.lock().iter().map(|fire| fire.started).find(|&started| started > instant)
    }
}

pub type State = Arc<Seen>;

/// A node that handles all three kinds.
pub fn builder(store: Arc<dyn JobStore>, seen: State) -> Builder<State> {
    Scheduler::builder(store, seen).handle(work).handle(tick).handle(hang)
}

async fn work(job: Work, cx: Context<State>) -> JobResult {
    cx.state().first_work.lock().get_or_insert_with(Timestamp::now);
    if let Some(ms) = job.sleep_ms {
        tokio::time::sleep(Duration::from_millis(ms)).await;
    }
    cx.state().worked.fetch_add(1, Relaxed);
    if cx.attempt() <= job.failures.unwrap_or(0) {
        return Err(JobError::msg("this attempt was meant to fail"));
    }
    Ok(())
}

async fn tick(_: Tick, cx: Context<State>) -> JobResult {
    cx.state().ticks.lock().push(Fire { due: cx.scheduled_at(), started: Timestamp::now() });
    Ok(())
}

async fn hang(_: Hang, cx: Context<State>) -> JobResult {
    cx.state().first_hang.get_or_init(Timestamp::now);
    cx.cancelled().await;
    Err(JobError::msg("cancelled"))
}

pub async fn add(client: &Client, count: usize, make: impl Fn(usize) -> Trigger) -> Outcome {
    for from in (0..count).step_by(CHUNK) {
        client.add_all((from..count.min(from + CHUNK)).map(&make)).await?;
    }
    Ok(())
}

pub async fn enqueue(client: &Client, count: usize, make: impl Fn(usize) -> Enqueue) -> Outcome {
    for from in (0..count).step_by(CHUNK) {
        client.enqueue_all((from..count.min(from + CHUNK)).map(&make)).await?;
    }
    Ok(())
}

/// A trigger that does not fire while anything is measured.
pub fn dormant(key: String) -> Trigger {
    Trigger::cron(key, "0 0 3 1 1 ? 2099", Work::default())
}

pub fn every_second(key: String) -> Trigger {
    Trigger::cron(key, "* * * * * ?", Tick)
}
