//! Metrics, through the `metrics` facade. Labels are bounded by what this node handles and declares.

use std::sync::Arc;

use foldhash::HashMap;
use metrics::{Counter, Gauge, Histogram, Label, counter, gauge, histogram};
use parking_lot::RwLock;

use super::events::occurrences;
use crate::model::{Cause, HistoryRecord, Key, ManifestId, Outcome, Run};

/// The label of the kinds that this node has no handler for. No kind can hold a `/`.
pub(crate) const OTHER_KINDS: &str = "n/a";
const COUNTERS: [(&str, &str); 7] = [
    ("campanile_job_runs_total", "Runs of a declared job whose end this node recorded"),
    ("campanile_job_failures_total", "Those of them that failed, timed out or were interrupted"),
    ("campanile_job_misfires_total", "Occurrences of a declared job that were missed"),
    ("campanile_runs_total", "Runs whose end this node recorded"),
    ("campanile_misfires_total", "Occurrences dropped for being late, or for want of a node"),
    ("campanile_dead_lettered_total", "Runs that became dead letters"),
    ("campanile_service_failures_total", "Failures of supervised services"),
];
const HISTOGRAMS: [(&str, &str); 2] = [
    ("campanile_lateness_seconds", "From when a first attempt was due until it was claimed"),
    ("campanile_run_duration_seconds", "From a run's claim until its end"),
];
const GAUGES: [(&str, &str); 7] = [
    ("campanile_job_last_duration_seconds", "How long a declared job's last run on this node took"),
    ("campanile_check_in_age_seconds", "Time since this node last checked in"),
    ("campanile_running", "Runs in progress on this node"),
    ("campanile_queue_length", "Fires and jobs of the namespace that are due and unclaimed"),
    ("campanile_oldest_waiting_seconds", "How long the oldest of them has been due"),
    ("campanile_dead_letters", "Dead letters stored in the namespace"),
    ("campanile_last_success_timestamp_seconds", "When a declared job last succeeded, or 0"),
];

/// The series that runs feed, looked up once.
pub(crate) struct Meters {
    kinds: HashMap<Arc<str>, KindMeters>,
    others: KindMeters,
    /// Those of the declared jobs, and the manifest that declares them.
    jobs: RwLock<(Option<ManifestId>, HashMap<Key, JobMeters>)>,
}

struct JobMeters {
    runs: Counter,
    failures: Counter,
    misfires: Counter,
    last_duration: Gauge,
}

struct KindMeters {
    /// By `Outcome`, for those that a run can end with.
    outcomes: Vec<Counter>,
    misfires: Counter,
    dead_letters: Counter,
    /// Of scheduled fires, and of the backlog.
    lateness: [Histogram; 2],
    duration: Histogram,
}

/// Backslashes are doubled. The Prometheus exporter takes a pair for one that is escaped already, and
/// would otherwise write `a\b` and `a\\b` as one series.
pub(crate) fn labels(namespace: &str, more: &[(&'static str, &str)]) -> Vec<Label> {
    let all = [("namespace", namespace)].into_iter().chain(more.iter().copied());
    all.map(|(name, value)| Label::new(name, value.replace('\\', r"\\"))).collect()
}

pub(crate) const LANES: [&str; 2] = ["scheduled", "backlog"];

impl KindMeters {
    fn new(namespace: &str, kind: &str) -> Self {
        let own = || labels(namespace, &[("kind", kind)]);
        let with = |name, value: &str| labels(namespace, &[("kind", kind), (name, value)]);
        let outcome = |outcome: &Outcome| match outcome {
            Outcome::Running | Outcome::Missed | Outcome::Skipped => Counter::noop(),
            _ => counter!("campanile_runs_total", with("outcome", &outcome.to_string())),
        };
        Self {
            outcomes: Outcome::ALL.iter().map(outcome).collect(),
            misfires: counter!("campanile_misfires_total", own()),
            dead_letters: counter!("campanile_dead_lettered_total", own()),
            lateness: LANES
                .map(|lane| histogram!("campanile_lateness_seconds", with("lane", lane))),
            duration: histogram!("campanile_run_duration_seconds", own()),
        }
    }
}

impl Meters {
    pub fn new(namespace: &str, kinds: &[Arc<str>]) -> Self {
        COUNTERS.into_iter().for_each(|(name, help)| metrics::describe_counter!(name, help));
        HISTOGRAMS.into_iter().for_each(|(name, help)| metrics::describe_histogram!(name, help));
        GAUGES.into_iter().for_each(|(name, help)| metrics::describe_gauge!(name, help));
        let kinds = kinds.iter().map(|kind| (kind.clone(), KindMeters::new(namespace, kind)));
        let others = KindMeters::new(namespace, OTHER_KINDS);
        Self { kinds: kinds.collect(), others, jobs: RwLock::default() }
    }

    /// Gives these jobs series of their own, unless that has been done for this manifest.
    pub fn declare<'a>(
        &self,
        namespace: &str,
        manifest: ManifestId,
        jobs: impl Iterator<Item = &'a Key>,
    ) {
        let meters = |key: &Key| {
            let own = || labels(namespace, &[("job_key", key)]);
            let meters = JobMeters {
                runs: counter!("campanile_job_runs_total", own()),
                failures: counter!("campanile_job_failures_total", own()),
                misfires: counter!("campanile_job_misfires_total", own()),
                last_duration: gauge!("campanile_job_last_duration_seconds", own()),
            };
            (key.clone(), meters)
        };
        if self.jobs.read().0 != Some(manifest) {
            *self.jobs.write() = (Some(manifest), jobs.map(meters).collect());
        }
    }

    fn series(&self, kind: Option<&Arc<str>>) -> &KindMeters {
        kind.and_then(|kind| self.kinds.get(kind)).unwrap_or(&self.others)
    }

    pub fn started(&self, kind: &Arc<str>, run: &Run) {
        // Later attempts carry the original instant, and a backfill's is long past.
        if run.fire.is_first_start() && run.fire.cause != Cause::Backfill {
            let lane = usize::from(run.fire.cause == Cause::Enqueued);
            self.series(Some(kind)).lateness[lane].record(run.started.since(run.fire.scheduled));
        }
    }

    pub fn ended(&self, kind: Option<&Arc<str>>, recorded: &HistoryRecord) {
        let (series, jobs) = (self.series(kind), self.jobs.read());
        let job = jobs.1.get(&recorded.job.key);
        if let Some(started) = recorded.started {
            series.outcomes[recorded.outcome as usize].increment(1);
            series.duration.record(recorded.ended.since(started));
            if let Some(job) = job {
                job.runs.increment(1);
                job.failures.increment(recorded.outcome.is_failure().into());
                job.last_duration.set(recorded.ended.since(started));
            }
        } else if recorded.outcome == Outcome::Missed {
            let missed = occurrences(recorded).count.unwrap_or(1);
            series.misfires.increment(missed);
            job.inspect(|job| job.misfires.increment(missed));
        }
        if recorded.detail.as_ref().is_some_and(|detail| detail.dead) {
            series.dead_letters.increment(1);
        }
    }
}

pub(crate) fn service_failed(namespace: &str, service: &str) {
    counter!("campanile_service_failures_total", labels(namespace, &[("service", service)]))
        .increment(1);
}
