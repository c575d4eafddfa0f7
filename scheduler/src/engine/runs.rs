//! The runs that a node holds, and its slots.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use parking_lot::Mutex;
use slab::Slab;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::run::Active;
use crate::model::{QueueLane, RecordId, Stop};
use crate::rules::dispatch::Load;

const LULL: Duration = Duration::from_millis(1);

/// The runs that this node has claimed and not yet recorded, and the slots that they take.
#[derive(Default)]
pub(super) struct Runs {
    held: Mutex<Held>,
    /// Slots taken or set aside, in the scheduled lane and in the backlog.
    taken: [AtomicUsize; 2],
    /// Whether the dispatcher would claim more if a slot came free.
    pub slots_wanted: AtomicBool,
    /// Handlers that have not returned.
    pub executing: AtomicUsize,
    /// Notified when some have been recorded.
    pub recorded: Notify,
}

#[derive(Default)]
struct Held {
    runs: Slab<Arc<Active>>,
    /// How many there have been.
    count: u64,
    /// Stops that may have overtaken the claim of their run.
    early_stops: Vec<(RecordId, i64, Stop)>,
}

impl Runs {
    fn taken(&self, lane: QueueLane) -> &AtomicUsize {
        &self.taken[usize::from(lane == QueueLane::Backlog)]
    }

    pub fn load(&self, slots: usize) -> Load {
        let [scheduled, backlog] = [&self.taken[0], &self.taken[1]].map(|taken| taken.load(SeqCst));
        Load { slots, scheduled, backlog }
    }

    pub fn take_slots(&self, lane: QueueLane, count: usize) {
        self.taken(lane).fetch_add(count, Relaxed);
    }

    pub fn free_slots(&self, lane: QueueLane, count: usize) {
        self.taken(lane).fetch_sub(count, SeqCst);
    }

    /// Holds the runs that `make` builds, each given a seat of its own.
    pub fn hold<T>(&self, from: Vec<T>, make: impl Fn(T, usize) -> Active) -> Vec<Arc<Active>> {
        self.executing.fetch_add(from.len(), Relaxed);
        let held = &mut *self.held.lock();
        let hold = |item| {
            held.count += 1;
            let active = Arc::new(make(item, held.runs.vacant_key()));
            let early = held.early_stops.iter().find(|(job, number, _)| active.is(job, *number));
            early.inspect(|(_, _, why)| active.stop(*why));
            held.runs.insert(active.clone());
            active
        };
        from.into_iter().map(hold).collect()
    }

    /// Waits for up to a millisecond while runs keep ending. Those that began together often end
    /// together, and are then recorded in one commit and replaced in one claim.
    pub async fn lull(&self) {
        let (until, mut before) = (Instant::now() + LULL, usize::MAX);
        while let executing @ 1.. = self.executing.load(Relaxed)
            && executing < before
            && Instant::now() < until
        {
            before = executing;
            tokio::task::yield_now().await;
        }
    }

    pub fn release(&self, seats: impl Iterator<Item = usize>) {
        let mut held = self.held.lock();
        seats.for_each(|seat| drop(held.runs.remove(seat)));
        drop(held);
        self.recorded.notify_one();
    }

    pub fn len(&self) -> usize {
        self.held.lock().runs.len()
    }

    /// How many runs there have been, unless one is being claimed or has yet to be recorded.
    pub fn idle_after(&self) -> Option<u64> {
        let Load { scheduled, backlog, .. } = self.load(0);
        let held = self.held.lock();
        (scheduled + backlog + held.runs.len() == 0).then_some(held.count)
    }

    pub fn all(&self) -> Vec<Arc<Active>> {
        self.held.lock().runs.iter().map(|(_, active)| active.clone()).collect()
    }

    pub fn stop(&self, job: &RecordId, number: i64, why: Stop) {
        let mut held = self.held.lock();
        if let Some((_, active)) = held.runs.iter().find(|(_, active)| active.is(job, number)) {
            return active.stop(why);
        }
        held.early_stops.insert(0, (job.clone(), number, why));
        held.early_stops.truncate(32);
    }
}
