//! Metrics, through the `metrics` facade. Labels are bounded by what this node handles and declares.

use std::sync::Arc;

use foldhash::HashMap;
use metrics::{Counter, Histogram, Label, counter, histogram};

use super::events::occurrences;
use crate::model::{Cause, HistoryRecord, Outcome, Run};

/// The label of the kinds that this node has no handler for. No kind can hold a `/`.
pub(crate) const OTHER_KINDS: &str = "n/a";
const COUNTERS: [(&str, &str); 4] = [
    ("campanile_runs_total", "Runs whose end this node recorded"),
    ("campanile_misfires_total", "Occurrences dropped for being late, or for want of a node"),
    ("campanile_dead_lettered_total", "Runs that became dead letters"),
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
pub(crate) struct Meters {
    kinds: HashMap<Arc<str>, KindMeters>,
    others: KindMeters,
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
        Self { kinds: kinds.collect(), others: KindMeters::new(namespace, OTHER_KINDS) }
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

pub(crate) fn service_failed(namespace: &str, service: &str) {
    counter!("campanile_service_failures_total", labels(namespace, &[("service", service)]))
        .increment(1);
}
