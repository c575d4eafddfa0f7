//! One node fires every-second triggers for a long time. Each line is one interval of a single run.
//!
//! Lateness is counted in a histogram of a fixed size, so this process's memory is the node's.

use std::sync::Arc;
use std::time::Duration;

use campanile::store::{Access, JobStore};
use campanile::{Context, JobResult, Retention, Scheduler, Timestamp};
use tokio::time::{Instant, sleep, sleep_until};

use crate::rig::histogram::Histogram;
use crate::rig::jobs::{self, Fire, Tick};
use crate::rig::stores::NAMESPACE;
use crate::rig::{Bench, Outcome, rss_mb};

const SETTLE: Duration = Duration::from_secs(2);

#[derive(clap::Args, serde::Serialize)]
pub struct Case {
    #[arg(long, default_value_t = 30_000)]
    triggers: usize,

    #[arg(long, default_value_t = 30)]
    intervals: u32,

    /// The length of each
    #[arg(long, default_value_t = 60)]
    seconds: u64,

    /// The most records that history keeps
    #[arg(long, default_value_t = Retention::default().records)]
    history: u64,

    #[arg(long, default_value_t = 4000)]
    slots: usize,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let place = bench.stores.empty().await?;
    let (store, lateness) = (place.connect().await?, Arc::new(Histogram::default()));
    let retention = Retention::default().records(case.history);
    let node = Scheduler::builder(store.clone(), lateness.clone()).handle(tick);
    let node = node.slots(case.slots).retention(retention).start().await?;
    jobs::add(node.client(), case.triggers, |n| jobs::every_second(format!("cron-{n}"))).await?;

    sleep(SETTLE).await;
    lateness.take();
    let (mut report, mut end) = (bench.report("soak", &case), Instant::now());
    for _ in 0..case.intervals {
        // Whole seconds apart, so that each interval holds as many ticks.
        end += Duration::from_secs(case.seconds);
        sleep_until(end).await;
        let fires = lateness.take();
        let mut figures = vec![
            ("fires_per_s", fires.len() as f64 / case.seconds as f64),
            ("p50_ms", fires.percentile(50)),
            ("p99_ms", fires.percentile(99)),
            ("rss_mb", rss_mb(std::process::id())?),
            ("history_records", history_records(&*store).await? as f64),
        ];
        let sizes = place.sizes_mb().await?.into_iter();
        let sizes: Vec<_> = sizes.map(|(name, size)| (format!("mb_{name}"), size)).collect();
        figures.extend(sizes.iter().map(|(name, size)| (name.as_str(), *size)));
        report.add(&figures);
    }
    report.finish();
    Ok(node.stop().await?)
}

async fn tick(_: Tick, cx: Context<Arc<Histogram>>) -> JobResult {
    cx.state().add(Fire { due: cx.scheduled_at(), started: Timestamp::now() }.lateness_ms());
    Ok(())
}

/// With those that trimming has been told to pass over.
async fn history_records(store: &dyn JobStore) -> Outcome<u64> {
    let some_day = Timestamp::now() + Duration::from_hours(24 * 36_500);
    Ok(store.begin(NAMESPACE, Access::Read).await?.history_len(some_day).await?)
}
