//! What limits cost: the jobs under them, and the jobs beside them.

use campanile::{Enqueue, Limit, Rate};
use serde::Serialize;
use serde_json::json;

use crate::rig::jobs::{self, Work};
use crate::rig::nodes::Cluster;
use crate::rig::stores::Place;
use crate::rig::{Bench, Outcome};

#[derive(clap::Args)]
pub struct Case {
    #[arg(long, value_delimiter = ',', default_value = "beside,rate,one-key,many-keys")]
    part: Vec<Part>,

    /// Keys at which jobs wait in `beside`
    #[arg(long, default_value_t = 100_000)]
    keys: usize,

    /// Jobs that wait in `beside`
    #[arg(long, default_value_t = 1_000_000)]
    waiting: usize,

    /// Starts a second in `rate`
    #[arg(long, default_value_t = 10_000)]
    rate: u32,

    #[arg(long, default_value_t = 4000)]
    slots: usize,
}

#[derive(clap::ValueEnum, Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Part {
    /// A plain burst beside jobs that wait for keys, against one beside as many that are not due
    Beside,
    /// Twenty seconds of backlog under a rate, on three nodes
    Rate,
    /// 3,000 jobs on one exclusive key
    OneKey,
    /// 30,000 jobs over 1,000 exclusive keys
    ManyKeys,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    for &part in &case.part {
        match part {
            Part::Beside => beside(bench, &case).await?,
            Part::Rate => rate(bench, &case).await?,
            Part::OneKey => keyed(bench, part, 3000, 1, case.slots).await?,
            Part::ManyKeys => keyed(bench, part, 30_000, 1000, case.slots).await?,
        }
    }
    Ok(())
}

fn work() -> Enqueue {
    Enqueue::new(Work::default())
}

async fn beside(bench: &Bench, &Case { keys, waiting, slots, .. }: &Case) -> Outcome {
    const BURST: usize = 50_000;
    let year = std::time::Duration::from_hours(365 * 24);
    let mut sides = Vec::new();
    for due in [false, true] {
        let load = async |place: &Place| {
            let client = place.client().await?;
            client.set_limit("key/tenant", Limit::rate(Rate::new(1, year))).await?;
            let delay = if due { Default::default() } else { year };
            let job = |n| work().with_key("tenant", n % keys).delay(delay);
            jobs::enqueue(&client, waiting, job).await
        };
        let place = bench.stores.loaded(&format!("keys_{keys}_{waiting}_{due}"), load).await?;
        let cluster = Cluster::start(&place, 1, slots).await?;
        if due {
            // The first job of each key uses up its rate, and the rest then wait.
            cluster.burst(keys.min(waiting)).await?;
        }
        let label = json!({ "part": Part::Beside, "due": due, "keys": keys, "waiting": waiting });
        sides.push((place, cluster, bench.report("limits", label)));
    }
    // Round 0 is not reported: it warms the caches.
    for round in 0..=bench.runs {
        let mut control = None;
        for (_, cluster, report) in &mut sides {
            jobs::enqueue(cluster.client(), BURST, |_| work()).await?;
            let rate = cluster.burst(BURST).await?;
            let slower = 100.0 * (1.0 - rate / *control.get_or_insert(rate));
            if round > 0 {
                report.add(&[("jobs_per_s", rate), ("slower_percent", slower)]);
            }
        }
    }
    for (_place, cluster, report) in sides {
        cluster.stop().await?;
        report.finish();
    }
    Ok(())
}

async fn rate(bench: &Bench, &Case { rate, slots, .. }: &Case) -> Outcome {
    let mut report =
        bench.report("limits", json!({ "part": Part::Rate, "rate": rate, "slots": slots }));
    let count = 20 * rate as usize;
    for _ in 0..bench.runs {
        let place = bench.stores.empty().await?;
        let cluster = Cluster::start(&place, 3, slots).await?;
        cluster.client().set_limit("work", Limit::rate(Rate::per_second(rate))).await?;
        jobs::enqueue(cluster.client(), count, |_| work()).await?;
        let seconds = count as f64 / cluster.burst(count).await?;
        // The first second's starts need not wait at all, and so are left out.
        let reached = (count - rate as usize) as f64 / seconds;
        report.add(&[
            ("jobs_per_s", reached),
            ("percent_of_rate", 100.0 * reached / f64::from(rate)),
        ]);
        cluster.stop().await?;
    }
    report.finish();
    Ok(())
}

async fn keyed(bench: &Bench, part: Part, count: usize, keys: usize, slots: usize) -> Outcome {
    let mut report = bench.report("limits", json!({ "part": part, "slots": slots }));
    for _ in 0..bench.runs {
        let place = bench.stores.empty().await?;
        let cluster = Cluster::start(&place, 1, slots).await?;
        let job = |n: usize| work().exclusive_key(&(n % keys).to_string());
        jobs::enqueue(cluster.client(), count, job).await?;
        report.add(&[("jobs_per_s", cluster.burst(count).await?)]);
        cluster.stop().await?;
    }
    report.finish();
    Ok(())
}
