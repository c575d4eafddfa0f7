//! The large store that the command line and the dashboard are measured on.

use std::time::Duration;

use campanile::{Enqueue, Misfire, Retention, Timestamp, Trigger};

use super::jobs::{self, Work};
use super::nodes::{Cluster, Node};
use super::stores::Place;
use super::{Bench, Outcome, SECOND};

const ZONES: [&str; 4] = ["UTC", "Europe/Rome", "America/New_York", "Asia/Tokyo"];
const GROUPS: usize = 100;
/// Between the fires that make the history. A start more than a minute ago would make up none.
const STEP: Duration = Duration::from_millis(100);
const LOADING_SLOTS: usize = 4000;

/// Daily triggers in four zones and a hundred groups, which have all run. One in a thousand fails.
#[derive(clap::Args, Clone, Copy, serde::Serialize)]
pub struct Large {
    #[arg(long, default_value_t = 100_000)]
    triggers: usize,

    /// Runs in the history of each
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100))]
    history: u32,

    #[arg(long, default_value_t = 1000)]
    dead_letters: usize,
}

impl Large {
    /// The store, and a node for its triggers.
    pub async fn open(self, bench: &Bench) -> Outcome<(Place, Node)> {
        let name = format!("large_{}_{}_{}", self.triggers, self.history, self.dead_letters);
        let place = bench.stores.loaded(&name, async |place| self.load(place).await).await?;
        let node = Node::start(&place, |node| node).await?;
        // For it to make up what a kept store has missed.
        tokio::time::sleep(SECOND).await;
        Ok((place, node))
    }

    /// The key of a trigger, and of its job.
    pub fn some_key(self) -> String {
        key(self.triggers / 2 + 1)
    }

    async fn load(self, place: &Place) -> Outcome {
        let cluster = Cluster::start(place, 1, LOADING_SLOTS).await?;
        let client = cluster.client();
        // Whatever the size of its history, none of it is to be trimmed.
        client.set_retention(Retention::default().records(1 << 30)).await?;
        let work = |fails: bool| Work { failures: fails.then_some(1), ..Work::default() };
        let job = |n: usize| work(n.is_multiple_of(1000));

        jobs::add(client, self.triggers, |n| {
            let end = Timestamp::now() - Duration::from_secs(1);
            let trigger = Trigger::every(key(n), STEP, job(n)).misfire(Misfire::FireAll);
            trigger.start(end - STEP * (self.history - 1)).end(end)
        })
        .await?;
        cluster.burst(self.triggers * self.history as usize).await?;
        if self.dead_letters > 0 {
            jobs::enqueue(client, self.dead_letters, |_| Enqueue::new(work(true)).retries(0))
                .await?;
            cluster.burst(self.dead_letters).await?;
        }
        jobs::add(client, self.triggers, |n| {
            let daily = format!("{} {} {} * * ?", n / 1440 % 60, n % 60, n / 60 % 24);
            Trigger::cron(key(n), daily.as_str(), job(n)).zone(ZONES[n % ZONES.len()]).replace()
        })
        .await?;
        cluster.stop().await
    }
}

fn key(n: usize) -> String {
    format!("team-{:02}/job-{n:07}", n % GROUPS)
}
