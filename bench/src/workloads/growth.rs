//! The cost of a fire among more and more stored triggers. The due ones are spread evenly among
//! them, in the table as in its index.

use campanile::{Timestamp, Trigger};
use serde_json::json;

use crate::rig::jobs::{self, Work};
use crate::rig::nodes::Cluster;
use crate::rig::stores::Place;
use crate::rig::{Bench, Outcome, rss_mb};

#[derive(clap::Args)]
pub struct Case {
    /// How many triggers are stored
    #[arg(long, value_delimiter = ',', default_value = "10000,100000,1000000")]
    stored: Vec<usize>,

    /// How many of them fall due in each run
    #[arg(long, default_value_t = 10_000)]
    due: usize,

    #[arg(long, default_value_t = 4000)]
    slots: usize,
}

pub async fn run(bench: &Bench, Case { stored, due, slots }: Case) -> Outcome {
    for stored in stored {
        let load = async |place: &Place| {
            jobs::add(&place.client().await?, stored, |n| jobs::dormant(format!("{n:08}"))).await
        };
        let place = bench.stores.loaded(&format!("growth_{stored}"), load).await?;
        let cluster = Cluster::start(&place, 1, slots).await?;
        let label = json!({ "stored": stored, "due": due, "slots": slots });
        let mut report = bench.report("growth", label);
        for _ in 0..bench.runs {
            let now = Timestamp::now();
            let key = |n| format!("{:08}", n * stored / due);
            let trigger = |n| Trigger::at(key(n), now, Work::default()).replace();
            jobs::add(cluster.client(), due, trigger).await?;
            let rate = cluster.burst(due).await?;
            report.add(&[("us_per_fire", 1e6 / rate), ("rss_mb", rss_mb(std::process::id())?)]);
        }
        report.finish();
        cluster.stop().await?;
        bench.stores.clear().await?;
    }
    Ok(())
}
