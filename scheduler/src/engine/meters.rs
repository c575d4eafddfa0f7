//! Metrics, through the `metrics` facade. Labels are bounded by what this node handles and declares.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use metrics::{Counter, Gauge, Histogram, IntoF64, Label, counter, gauge, histogram};
use tokio::time::{Instant, sleep};

use super::core::{Core, Trouble};
use super::events::occurrences;
use crate::error::Result;
use crate::model::{Cause, HistoryRecord, Moment, Outcome, QueueLane, RecordId, Route, Run, Space};
use crate::store::{Lock, QueueRange, Scan};

/// The label of the kinds that this node has no handler for. No kind can hold a `/`.
const OTHER_KINDS: &str = "n/a";
/// Where the count of one queue stops.
const LONGEST_QUEUE: usize = 1_000_000;
/// How many declared jobs get a series of their own.
const MOST_JOBS: usize = 1000;
/// How many times as long as a reading of the gauges took the store is then left alone.
const REST: u32 = 50;

const COUNTERS: [(&str, &str); 4] = [
    ("campanile_runs_total", "Runs whose end this node recorded"),
    ("campanile_misfires_total", "Occurrences dropped for being late, or for want of a node"),
    ("campanile_dead_letters_total", "Runs that became dead letters"),
    ("campanile_service_failures_total", "Failures of supervised services"),
];
const HISTOGRAMS: [(&str, &str); 2] = [
    ("campanile_lateness_seconds", "From when a first attempt was due until it was claimed"),
    ("campanile_run_duration_seconds", "From a run's claim until its end"),
];
const GAUGES: [(&str, &str); 6] = [
    ("campanile_check_in_age_seconds", "Time since this node last checked in"),
    ("campanile_running", "Runs in progress on this node"),
    ("campanile_queue_length", "Fires and jobs of the namespace that are due and unclaimed"),
    ("campanile_oldest_waiting_seconds", "How long the oldest of them has been due"),
    ("campanile_dead_letters", "Dead letters stored in the namespace"),
    ("campanile_last_success_timestamp_seconds", "When a declared job last succeeded, or 0"),
];

/// The series that runs feed, looked up once.
pub(super) struct Meters {
    kinds: HashMap<Arc<str>, Series>,
    others: Series,
}

struct Series {
    /// By `Outcome`, for those that a run can end with.
    outcomes: Vec<Counter>,
    misfires: Counter,
    dead_letters: Counter,
    /// Of scheduled fires, and of the backlog.
    lateness: [Histogram; 2],
    duration: Histogram,
}

fn labels(core: &Core, more: &[(&'static str, &str)]) -> Vec<Label> {
    let all =
        [("namespace", &*core.repository().namespace)].into_iter().chain(more.iter().copied());
    all.map(|(name, value)| Label::new(name, value.to_owned())).collect()
}

const LANES: [&str; 2] = ["scheduled", "backlog"];

impl Series {
    fn new(core: &Core, kind: &str) -> Self {
        let own = || labels(core, &[("kind", kind)]);
        let with = |name, value: &str| labels(core, &[("kind", kind), (name, value)]);
        let outcome = |outcome: &Outcome| match outcome {
            Outcome::Running | Outcome::Missed | Outcome::Skipped => Counter::noop(),
            _ => counter!("campanile_runs_total", with("outcome", &outcome.to_string())),
        };
        Self {
            outcomes: Outcome::ALL.iter().map(outcome).collect(),
            misfires: counter!("campanile_misfires_total", own()),
            dead_letters: counter!("campanile_dead_letters_total", own()),
            lateness: LANES
                .map(|lane| histogram!("campanile_lateness_seconds", with("lane", lane))),
            duration: histogram!("campanile_run_duration_seconds", own()),
        }
    }
}

impl Meters {
    fn new(core: &Core) -> Self {
        COUNTERS.into_iter().for_each(|(name, help)| metrics::describe_counter!(name, help));
        HISTOGRAMS.into_iter().for_each(|(name, help)| metrics::describe_histogram!(name, help));
        GAUGES.into_iter().for_each(|(name, help)| metrics::describe_gauge!(name, help));
        let kinds = core.handlers.keys().map(|kind| (kind.clone(), Series::new(core, kind)));
        Self { kinds: kinds.collect(), others: Series::new(core, OTHER_KINDS) }
    }

    fn series(&self, kind: Option<&Arc<str>>) -> &Series {
        kind.and_then(|kind| self.kinds.get(kind)).unwrap_or(&self.others)
    }

    pub fn started(&self, kind: &Arc<str>, run: &Run) {
        // Later attempts carry the original instant, and a backfill's is long past.
        if run.fire.attempt == 1 && run.fire.cause != Cause::Backfill {
            let lane = usize::from(run.fire.cause == Cause::Enqueued);
            self.series(Some(kind)).lateness[lane].record(run.started.since(run.fire.scheduled));
        }
    }

    pub fn ended(&self, kind: Option<&Arc<str>>, recorded: &HistoryRecord) {
        let series = self.series(kind);
        if let Some(started) = recorded.started {
            series.outcomes[recorded.outcome as usize].increment(1);
            series.duration.record(recorded.ended.since(started));
        } else if recorded.outcome == Outcome::Missed {
            series.misfires.increment(occurrences(recorded).count.unwrap_or(1));
        }
        if recorded.detail.as_ref().is_some_and(|detail| detail.dead) {
            series.dead_letters.increment(1);
        }
    }
}

pub(super) fn service_failed(core: &Core, service: &str) {
    counter!("campanile_service_failures_total", labels(core, &[("service", service)]))
        .increment(1);
}

/// Sets the gauges of the node itself, and starts to measure if that shows a recorder.
pub(super) fn pulse(core: &Core) -> bool {
    /// The facade does not say whether it has a recorder, but only a recorder asks for a value.
    struct Probe<'a>(Duration, &'a Cell<bool>);
    impl IntoF64 for Probe<'_> {
        fn into_f64(self) -> f64 {
            self.1.set(true);
            self.0.as_secs_f64()
        }
    }
    let recorded = Cell::new(false);
    gauge!("campanile_check_in_age_seconds", labels(core, &[]))
        .set(Probe(core.host.lease.age(), &recorded));
    if recorded.get() {
        core.meters.get_or_init(|| Meters::new(core));
        gauge!("campanile_running", labels(core, &[])).set(core.runs.len() as f64);
    }
    recorded.get()
}

pub(super) async fn measure(core: Arc<Core>) {
    let own = async {
        loop {
            let every = if pulse(&core) { Duration::from_secs(1) } else { Duration::MAX };
            sleep(every.min(core.config.check_in)).await;
        }
    };
    let shared = async {
        let mut trouble = Trouble::default();
        loop {
            let began = Instant::now();
            let read = if core.meters.get().is_some() { read_gauges(&core).await } else { Ok(()) };
            let rest = trouble.note("reading metrics", read).map(|()| began.elapsed() * REST);
            sleep(rest.unwrap_or_default().clamp(core.config.check_in, Duration::from_secs(60)))
                .await;
        }
    };
    tokio::join!(biased; own, shared);
}

/// Sets the gauges of the whole namespace.
async fn read_gauges(core: &Core) -> Result<()> {
    let declared = core.declaring.jobs(MOST_JOBS).await;
    let mut txn = core.repository().read().await?;
    let heads = txn.heads().await?;
    let now = txn.records.now;

    // Every series is set, so that those of queues that have emptied return to zero.
    let kinds = core.handlers.keys().map(|kind| &**kind).chain([OTHER_KINDS]);
    let mut waiting: HashMap<_, _> = kinds.map(|kind| (kind, [(0, Duration::ZERO); 2])).collect();
    for head in heads.into_iter().filter(|head| Moment::from(head.at) <= now) {
        let route = Route::of(&head.queue).filter(|route| route.lane != QueueLane::Chores);
        let Some(route) = route else { continue };
        let range = QueueRange {
            queue: head.queue,
            from: head.at,
            until: now.into(),
            limit: LONGEST_QUEUE,
        };
        let count = txn.tx.queue_len(&range).await?;
        let kind = core.handlers.get_key_value(&route.kind).map_or(OTHER_KINDS, |(kind, _)| kind);
        let (length, oldest) =
            &mut waiting.entry(kind).or_default()[usize::from(route.lane == QueueLane::Backlog)];
        (*length, *oldest) = (*length + count, now.since(head.at.into()).max(*oldest));
    }
    for (kind, lanes) in waiting {
        for (lane, (length, oldest)) in LANES.into_iter().zip(lanes) {
            let labels = labels(core, &[("kind", kind), ("lane", lane)]);
            gauge!("campanile_queue_length", labels.clone()).set(length as f64);
            gauge!("campanile_oldest_waiting_seconds", labels).set(oldest);
        }
    }

    let dead: u64 = txn.tx.count(&Scan::of(Space::DEAD)).await?.iter().map(|(_, n)| n).sum();
    gauge!("campanile_dead_letters", labels(core, &[])).set(dead as f64);

    txn.load(declared.clone(), Lock::None).await?;
    for id in &declared {
        let last = txn.records.job(id).and_then(|job| job.state.last_success);
        last_success(core, id).set(last.unwrap_or_default().since(Moment::default()));
    }
    Ok(())
}

fn last_success(core: &Core, job: &RecordId) -> Gauge {
    gauge!("campanile_last_success_timestamp_seconds", labels(core, &[("job_key", &job.key)]))
}
