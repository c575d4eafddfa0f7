//! What many distinct priorities among waiting jobs cost: `status` while they are due, the rate at
//! which they drain, and the machine's CPU time while they are delayed and one trigger fires each
//! second.

use std::time::Duration;

use campanile::Enqueue;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::rig::jobs::{self, Work};
use crate::rig::nodes::Cluster;
use crate::rig::{Bench, Outcome, SECOND, millis};

#[derive(clap::Args)]
pub struct Case {
    #[arg(long, value_delimiter = ',', default_value = "3,3000,30000")]
    priorities: Vec<u16>,

    #[arg(long, default_value_t = 30_000)]
    jobs: usize,

    /// For how long CPU time is counted
    #[arg(long, default_value_t = 15)]
    seconds: u32,
}

pub async fn run(bench: &Bench, Case { priorities, jobs, seconds }: Case) -> Outcome {
    for priorities in priorities {
        let mut report =
            bench.report("priorities", json!({ "priorities": priorities, "jobs": jobs }));
        let job = |n| Enqueue::new(Work::default()).priority((n % usize::from(priorities)) as i16);
        for _ in 0..bench.runs {
            let place = bench.stores.empty().await?;
            let cluster = Cluster::start(&place, 1, 100).await?;
            jobs::enqueue(cluster.client(), jobs, job).await?;
            let began = Instant::now();
            cluster.client().status().await?;
            let status = began.elapsed();
            let rate = cluster.burst(jobs).await?;

            jobs::enqueue(cluster.client(), jobs, |n| job(n).delay(Duration::from_hours(1)))
                .await?;
            cluster.client().add(jobs::every_second("tick".into())).await?;
            cluster.activate().await?;
            sleep(2 * SECOND).await;
            let before = busy_seconds()?;
            sleep(seconds * SECOND).await;
            let busy = (busy_seconds()? - before) / f64::from(seconds);
            report.add(&[
                ("status_ms", millis(status)),
                ("jobs_per_s", rate),
                ("waiting_cpu_pct", 100.0 * busy),
            ]);
            cluster.stop().await?;
            bench.stores.clear().await?;
        }
        report.finish();
    }
    Ok(())
}

/// The CPU time of all processes, so that it includes the database's.
fn busy_seconds() -> Outcome<f64> {
    let all = std::fs::read_to_string("/proc/stat")?;
    let user_nice_system = all.split_whitespace().skip(1).take(3).map(str::parse::<f64>);
    Ok(user_nice_system.sum::<Result<f64, _>>()? / 100.0)
}
