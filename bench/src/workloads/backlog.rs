//! One node drains a backlog of enqueued jobs while cron triggers fire every second.
//!
//! The memory is this whole process's peak during the drain, so it includes what earlier sizes and
//! the loading have left with the allocator.

use campanile::Enqueue;
use serde_json::json;
use tokio::time::sleep;

use crate::rig::jobs::{self, Work};
use crate::rig::nodes::Cluster;
use crate::rig::report::percentile;
use crate::rig::stores::Place;
use crate::rig::{Bench, Outcome, SECOND, rss_mb};

#[derive(clap::Args)]
pub struct Case {
    /// The sizes of the backlog
    #[arg(long, value_delimiter = ',', default_value = "100000,1000000")]
    jobs: Vec<usize>,

    #[arg(long, default_value_t = 10)]
    triggers: usize,

    #[arg(long, default_value_t = 100)]
    slots: usize,
}

pub async fn run(bench: &Bench, Case { jobs, triggers, slots }: Case) -> Outcome {
    for jobs in jobs {
        let label = json!({ "jobs": jobs, "triggers": triggers, "slots": slots });
        let mut report = bench.report("backlog", label);
        let load = async |place: &Place| {
            jobs::enqueue(&place.client().await?, jobs, |_| Enqueue::new(Work::default())).await
        };
        for run in 0..bench.runs.max(1) {
            let place = bench.stores.loaded(&format!("backlog_{jobs}"), load).await?;
            if run < bench.runs {
                report.add(&drain(Cluster::start(&place, 1, slots).await?, jobs, triggers).await?);
            }
            bench.stores.clear().await?;
        }
        report.finish();
    }
    Ok(())
}

async fn drain(
    cluster: Cluster,
    jobs: usize,
    triggers: usize,
) -> Outcome<[(&'static str, f64); 5]> {
    jobs::add(cluster.client(), triggers, |n| jobs::every_second(format!("cron-{n}"))).await?;
    let mut peak = 0.0_f64;
    let watch_memory = async {
        loop {
            peak = peak.max(rss_mb(std::process::id())?);
            sleep(SECOND / 10).await;
        }
    };
    let rate = tokio::select! {
        rate = cluster.burst(jobs) => rate,
        failure = watch_memory => failure,
    }?;
    let mut lateness = cluster.nodes[0].seen.take_lateness_ms();
    cluster.stop().await?;
    Ok([
        ("jobs_per_s", rate),
        ("cron_fires", lateness.len() as f64),
        ("cron_p50_ms", percentile(&mut lateness, 50)),
        ("cron_p99_ms", percentile(&mut lateness, 99)),
        ("peak_rss_mb", peak),
    ])
}
