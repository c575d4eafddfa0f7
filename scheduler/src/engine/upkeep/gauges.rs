//! The metrics that have to be read, from the node or from the store, rather than counted.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use metrics::{IntoF64, Label, gauge};
use tokio::time::{Instant, sleep};

use crate::engine::node::host::Host;
use crate::engine::node::trouble::Trouble;
use crate::engine::observing::meters::{self, LANES, Meters, OTHER_KINDS};
use crate::engine::observing::observer::Observer;
use crate::engine::running::runs::Runs;
use crate::error::Result;
use crate::model::{Moment, QueueLane, RecordId, Route, Space};
use crate::store::{Lock, QueueRange, Scan};

/// Where the count of one queue stops.
const LONGEST_QUEUE: usize = 1_000_000;
/// How many declared jobs get a series of their own.
const MOST_JOBS: usize = 1000;
/// How many times as long as a reading of the gauges took the store is then left alone.
const REST: u32 = 50;

fn labels(host: &Host, more: &[(&'static str, &str)]) -> Vec<Label> {
    meters::labels(&host.repository.namespace, more)
}

/// Sets the gauges of the node itself, and starts to measure if that shows a recorder.
pub(crate) fn pulse(host: &Host, observer: &Observer, runs: &Runs) -> bool {
    /// The facade does not say whether it has a recorder, but only a recorder asks for a value.
    struct Sensor<'a>(Duration, &'a Cell<bool>);
    impl IntoF64 for Sensor<'_> {
        fn into_f64(self) -> f64 {
            self.1.set(true);
            self.0.as_secs_f64()
        }
    }
    let recorded = Cell::new(false);
    gauge!("campanile_check_in_age_seconds", labels(host, &[]))
        .set(Sensor(host.lease.age(), &recorded));
    if recorded.get() {
        let (namespace, own) = (&host.repository.namespace, host.identity.get());
        let meters = observer.meters.get_or_init(|| Meters::new(namespace, &own.node.kinds));
        let jobs = own.plan.jobs.iter().take(MOST_JOBS).map(|job| &job.key);
        meters.declare(namespace, own.node.manifest, jobs);
        gauge!("campanile_running", labels(host, &[])).set(runs.len() as f64);
    }
    recorded.get()
}

pub(crate) async fn measure(host: Arc<Host>, observer: Arc<Observer>, runs: Arc<Runs>) {
    let own = async {
        loop {
            let every =
                if pulse(&host, &observer, &runs) { Duration::from_secs(1) } else { Duration::MAX };
            sleep(every.min(host.lease.interval())).await;
        }
    };
    let shared = async {
        let mut trouble = Trouble::default();
        loop {
            let began = Instant::now();
            let read =
                if observer.meters.get().is_some() { read_gauges(&host).await } else { Ok(()) };
            let rest = trouble.note("reading metrics", read).map(|()| began.elapsed() * REST);
            sleep(rest.unwrap_or_default().clamp(host.lease.interval(), Duration::from_secs(60)))
                .await;
        }
    };
    tokio::join!(biased; own, shared);
}

/// Sets the gauges of the whole namespace.
async fn read_gauges(host: &Host) -> Result<()> {
    let own = host.identity.get();
    let declared = own.plan.jobs.iter().take(MOST_JOBS).map(|job| RecordId::job(job.key.clone()));
    let declared: Vec<_> = declared.collect();
    let mut txn = host.repository.read().await?;
    let heads = txn.heads().await?;
    let now = txn.records.now;

    // Every series is set, so that those of queues that have emptied return to zero.
    let kinds = own.node.kinds.iter().map(|kind| &**kind).chain([OTHER_KINDS]);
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
        let kind =
            own.node.kinds.iter().find(|kind| **kind == route.kind).map_or(OTHER_KINDS, |it| it);
        let (length, oldest) =
            &mut waiting.entry(kind).or_default()[usize::from(route.lane == QueueLane::Backlog)];
        (*length, *oldest) = (*length + count, now.since(head.at.into()).max(*oldest));
    }
    for (kind, lanes) in waiting {
        for (lane, (length, oldest)) in LANES.into_iter().zip(lanes) {
            let labels = labels(host, &[("kind", kind), ("lane", lane)]);
            gauge!("campanile_queue_length", labels.clone()).set(length as f64);
            gauge!("campanile_oldest_waiting_seconds", labels).set(oldest);
        }
    }

    let dead: u64 = txn.tx.count(&Scan::of(Space::DEAD)).await?.iter().map(|(_, n)| n).sum();
    gauge!("campanile_dead_letters", labels(host, &[])).set(dead as f64);

    txn.load(declared.clone(), Lock::None).await?;
    for id in &declared {
        let last = txn.records.job(id).and_then(|job| job.state.last_success);
        gauge!("campanile_last_success_timestamp_seconds", labels(host, &[("job_key", &id.key)]))
            .set(last.unwrap_or_default().since(Moment::default()));
    }
    Ok(())
}
