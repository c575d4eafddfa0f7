//! One node fires every-second triggers for a long time. Each line is one interval of a single run.

use std::time::Duration;

use campanile::{Retention, Timestamp};
use tokio::time::sleep;

use crate::rig::jobs;
use crate::rig::nodes::Node;
use crate::rig::report::percentile;
use crate::rig::{Bench, Outcome, rss_mb, seconds_since};

#[derive(clap::Args, serde::Serialize)]
pub struct Case {
    #[arg(long, default_value_t = 20_000)]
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
    let trigger = |n| jobs::every_second(format!("cron-{n}"));
    let retention = Retention { records: case.history, ..Retention::default() };
    let node = Node::start(&place, |node| node.slots(case.slots).retention(retention)).await?;
    jobs::add(node.scheduler.client(), case.triggers, trigger).await?;

    let mut report = bench.report("soak", &case);
    node.seen.take_lateness_ms();
    let mut began = Timestamp::now();
    for _ in 0..case.intervals {
        sleep(Duration::from_secs(case.seconds)).await;
        let (mut lateness, seconds) = (node.seen.take_lateness_ms(), seconds_since(began));
        began = Timestamp::now();
        report.add(&[
            ("fires_per_s", lateness.len() as f64 / seconds),
            ("p50_ms", percentile(&mut lateness, 50)),
            ("p99_ms", percentile(&mut lateness, 99)),
            ("rss_mb", rss_mb(std::process::id())?),
            ("database_mb", place.size_mb().await?.unwrap_or(f64::NAN)),
        ]);
    }
    report.finish();
    Ok(node.scheduler.stop().await?)
}
