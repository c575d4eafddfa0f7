//! The runs that a node has claimed and not yet recorded.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use slab::Slab;
use tokio::sync::Notify;

use super::recent::RecentResults;
use super::run::{Active, Batch, Completion, Started};
use crate::model::{RecordId, Stop};
use crate::rules::finish::Report;

const EARLY_STOPS_KEPT: usize = 32;

#[derive(Default)]
pub(crate) struct Runs {
    held: Mutex<RunTable>,
    recent: Mutex<RecentResults>,
    /// Notified when some have been recorded.
    pub recorded: Notify,
}

#[derive(Default)]
struct RunTable {
    runs: Slab<Arc<Active>>,
    /// The claims under way, by their serials, with the runs that each may have committed.
    claiming: BTreeMap<u64, Arc<[(RecordId, i64)]>>,
    next_serial: u64,
    /// Stops that may have overtaken the claim of their run.
    early_stops: Vec<(RecordId, i64, Stop)>,
}

/// The node's runs and claims at one instant.
pub(crate) struct Snapshot {
    pub runs: Vec<Arc<Active>>,
    pub claiming: BTreeMap<u64, Arc<[(RecordId, i64)]>>,
    /// Claims from this serial on began later.
    pub next_serial: u64,
}

impl Runs {
    /// Notes that a claim is under way, and returns its serial.
    pub fn begin_claim(&self) -> u64 {
        let held = &mut *self.held.lock();
        held.claiming.insert(held.next_serial, Arc::default());
        held.next_serial += 1;
        held.next_serial - 1
    }

    /// Notes the runs that a claim is about to commit.
    pub fn expect(&self, serial: u64, runs: Arc<[(RecordId, i64)]>) {
        self.held.lock().claiming.insert(serial, runs);
    }

    /// Ends a claim, if `hold` has not.
    pub fn end_claim(&self, serial: u64) {
        self.held.lock().claiming.remove(&serial);
    }

    /// Ends a claim, and holds the runs that it started.
    pub fn hold(&self, batch: Batch, started: Vec<Started>) -> Vec<Arc<Active>> {
        let (held, batch) = (&mut *self.held.lock(), Arc::new(batch));
        held.claiming.remove(&batch.serial);
        let hold = |started| {
            let active = Arc::new(Active::new(started, held.runs.vacant_key(), batch.clone()));
            let early = held.early_stops.iter().find(|(job, number, _)| active.is(job, *number));
            early.inspect(|(_, _, why)| active.stop(*why));
            held.runs.insert(active.clone());
            active
        };
        started.into_iter().map(hold).collect()
    }

    /// Lets go of runs whose results the store has taken.
    pub fn release(&self, recorded: Vec<Completion>) {
        // In this order, a result can always be found in one place or the other.
        let mut recent = self.recent.lock();
        let mut held = self.held.lock();
        recorded.iter().for_each(|it| drop(held.runs.remove(it.active.index)));
        drop(held);
        recorded.into_iter().for_each(|completion| recent.push(completion.report));
        self.recorded.notify_one();
    }

    /// Puts into a report how its run really ended, if this node has recorded that lately.
    pub fn recall(&self, report: &mut Report) {
        self.recent.lock().recall(report);
    }

    pub fn len(&self) -> usize {
        self.held.lock().runs.len()
    }

    /// How many handlers have not returned.
    pub fn executing(&self) -> usize {
        self.all().iter().filter(|active| active.is_executing()).count()
    }

    /// How many claims there have been, unless one is under way or a run has yet to be recorded.
    pub fn idle_after(&self) -> Option<u64> {
        let held = self.held.lock();
        (held.claiming.is_empty() && held.runs.is_empty()).then_some(held.next_serial)
    }

    pub fn all(&self) -> Vec<Arc<Active>> {
        self.snapshot().runs
    }

    pub fn snapshot(&self) -> Snapshot {
        let held = self.held.lock();
        let runs = held.runs.iter().map(|(_, active)| active.clone()).collect();
        Snapshot { runs, claiming: held.claiming.clone(), next_serial: held.next_serial }
    }

    pub fn stop(&self, job: &RecordId, number: i64, why: Stop) {
        let mut held = self.held.lock();
        if let Some((_, active)) = held.runs.iter().find(|(_, active)| active.is(job, number)) {
            return active.stop(why);
        }
        held.early_stops.insert(0, (job.clone(), number, why));
        held.early_stops.truncate(EARLY_STOPS_KEPT);
    }
}
