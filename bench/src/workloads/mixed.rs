//! A burst of work that the engine was not tuned to, from empty tables and with no `ANALYZE`.

use std::time::Duration;

use campanile::{Client, Enqueue, Limit, Timestamp, Trigger};
use tokio::time::Instant;

use crate::rig::jobs::{self, Work};
use crate::rig::nodes::{Cluster, Node};
use crate::rig::schedules::Schedules;
use crate::rig::{Bench, Outcome, distance};

const GROUP: &str = "burst";
const BACKOFF: Duration = Duration::from_millis(1);

#[derive(clap::Args, serde::Serialize)]
pub struct Case {
    #[arg(long, default_value_t = 50_000)]
    jobs: usize,

    /// Enqueues them, instead of giving each a one-shot trigger
    #[arg(long)]
    enqueued: bool,

    /// Gives each a cron trigger, of many expressions and zones
    #[arg(long, conflicts_with = "enqueued")]
    cron: bool,

    /// Gives those triggers calendars
    #[arg(long, requires = "cron")]
    calendars: bool,

    /// Nodes, all in this process
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    nodes: u16,

    #[arg(long, default_value_t = 4000)]
    slots: usize,

    /// The size of each job's arguments, which then differ from job to job
    #[arg(long)]
    bytes: Option<usize>,

    /// How long each handler sleeps
    #[arg(long)]
    work_ms: Option<u64>,

    /// The share of jobs that fail once, and are retried at once
    #[arg(long, default_value_t = 0)]
    failing_percent: usize,

    /// How many may run at once in the cluster
    #[arg(long)]
    limit: Option<u32>,

    /// Puts a relay before the server, which makes a round trip to it take this long
    #[arg(long)]
    away_ms: Option<f64>,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let mut report = bench.report("mixed", &case);
    for _ in 0..bench.runs {
        let (mut place, mut _relay) = (bench.stores.empty().await?, None);
        if let Some(ms) = case.away_ms {
            let (relay, relayed) = distance::away(&place, ms).await?;
            (place, _relay) = (relayed, Some(relay));
        }
        let cluster = Cluster::start(&place, case.nodes.into(), case.slots).await?;
        let schedules = Schedules::due_at(Timestamp::now())?;
        if case.calendars {
            schedules.store_calendars(cluster.client()).await?;
        }
        let began = Instant::now();
        case.load(cluster.client(), &schedules).await?;
        let stored_per_s = case.jobs as f64 / began.elapsed().as_secs_f64();

        let attempts = case.jobs + (0..case.jobs).filter(|&n| case.fails(n)).count();
        let attempts_per_s = cluster.burst(attempts).await?;
        let least = cluster.nodes.iter().map(Node::worked).min().unwrap_or(0);
        report.add(&[
            ("stored_per_s", stored_per_s),
            ("attempts_per_s", attempts_per_s),
            ("least_share_percent", 100.0 * least as f64 / attempts as f64),
            ("round_trip_ms", distance::round_trip_ms(&place).await?),
        ]);
        cluster.stop().await?;
        bench.stores.clear().await?;
    }
    report.finish();
    Ok(())
}

impl Case {
    fn fails(&self, n: usize) -> bool {
        n % 100 < self.failing_percent
    }

    async fn load(&self, client: &Client, schedules: &Schedules) -> Outcome {
        if let Some(limit) = self.limit {
            client.set_limit(GROUP, Limit::cluster(limit)).await?;
        }
        let work = |n| Work {
            padding: self.bytes.map(incompressible),
            sleep_ms: self.work_ms,
            failures: self.fails(n).then_some(1),
        };
        if self.enqueued {
            let job = |n| Enqueue::new(work(n)).group(GROUP).backoff(BACKOFF, BACKOFF);
            return jobs::enqueue(client, self.jobs, job).await;
        }
        jobs::add(client, self.jobs, |n| {
            let key = format!("{GROUP}/{n}");
            let trigger = match (self.cron, self.calendars) {
                (false, _) => Trigger::at(key, schedules.due, work(n)),
                (true, false) => schedules.trigger(key, n, work(n)),
                (true, true) => {
                    schedules.trigger(key, n, work(n)).calendar(&Schedules::calendar(n))
                }
            };
            if self.fails(n) { trigger.retries(1).backoff(BACKOFF, BACKOFF) } else { trigger }
        })
        .await
    }
}

fn incompressible(bytes: usize) -> String {
    let ids = std::iter::repeat_with(|| uuid::Uuid::new_v4().simple().to_string());
    ids.flat_map(String::into_bytes).take(bytes).map(char::from).collect()
}
