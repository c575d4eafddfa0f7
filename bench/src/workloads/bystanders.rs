//! The rate of a burst beside many due triggers that cannot run, and beside features it does not use.
//!
//! Each kind of company has a store of its own, and they take turns. `dormant` is the control: as
//! many triggers, none of them due. `features` has as many again, with calendars, limits, exclusive
//! keys and pauses.

use campanile::schedule::Calendar;
use campanile::{Client, Limit, Pause, Scope, Timestamp, Trigger};
use serde::Serialize;
use serde_json::json;

use crate::rig::jobs::{self, Hang, Work};
use crate::rig::nodes::Cluster;
use crate::rig::stores::Place;
use crate::rig::{Bench, Outcome, SECOND};

const GROUP: &str = "bystanders";
const FEATURED_GROUPS: usize = 100;

#[derive(clap::Args)]
pub struct Case {
    /// Triggers that stand by
    #[arg(long, default_value_t = 100_000)]
    triggers: usize,

    /// Jobs in each burst
    #[arg(long, default_value_t = 50_000)]
    jobs: usize,

    #[arg(long, default_value_t = 4000)]
    slots: usize,

    /// The first is what the others are compared with
    #[arg(long, value_delimiter = ',', default_value = "dormant,paused,blocked,limited,features")]
    company: Vec<Company>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
enum Company {
    None,
    Dormant,
    Paused,
    Blocked,
    Limited,
    Features,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let Case { triggers, jobs, slots, .. } = case;
    let mut sides = Vec::new();
    for company in case.company {
        let name = format!("{company:?}_{triggers}").to_lowercase();
        let place = bench.stores.loaded(&name, async |place| company.load(place, triggers).await);
        let cluster = Cluster::start(&place.await?, 1, slots).await?;
        let label =
            json!({ "company": company, "triggers": triggers, "jobs": jobs, "slots": slots });
        sides.push((cluster, bench.report("bystanders", label)));
    }
    // Round 0 is not reported: it warms the caches, and starts the run that holds the others back.
    for round in 0..=bench.runs {
        let mut control = None;
        for (cluster, report) in &mut sides {
            let now = Timestamp::now();
            let one_shot = |n| Trigger::at(format!("burst-{round}/{n}"), now, Work::default());
            jobs::add(cluster.client(), jobs, one_shot).await?;
            let rate = cluster.burst(jobs).await?;
            let slower = 100.0 * (1.0 - rate / *control.get_or_insert(rate));
            if round > 0 {
                report.add(&[("fires_per_s", rate), ("slower_percent", slower)]);
            }
        }
    }
    for (cluster, report) in sides {
        cluster.stop().await?;
        report.finish();
    }
    Ok(())
}

impl Company {
    async fn load(self, place: &Place, count: usize) -> Outcome {
        let client = place.client().await?;
        let since = Timestamp::now() - SECOND;
        let due = |n| Trigger::cron(format!("{GROUP}/{n}"), "* * * * * ?", Hang).start(since);
        match self {
            Self::None => Ok(()),
            Self::Dormant => {
                jobs::add(&client, count, |n| jobs::dormant(format!("{GROUP}/{n}"))).await
            }
            Self::Paused => {
                jobs::add(&client, count, due).await?;
                Ok(client.pause(Scope::group(GROUP), Pause::new()).await?)
            }
            Self::Blocked => jobs::add(&client, count, |n| due(n).exclusive_key(GROUP)).await,
            Self::Limited => {
                client.set_limit(GROUP, Limit::cluster(1)).await?;
                jobs::add(&client, count, due).await
            }
            Self::Features => load_features(&client, count).await,
        }
    }
}

async fn load_features(client: &Client, count: usize) -> Outcome {
    let group = |n: usize| format!("{GROUP}-{}", n % FEATURED_GROUPS);
    for name in (0..FEATURED_GROUPS).map(group) {
        client.set_calendar(&name, Calendar::monthly([13])).await?;
        client.set_limit(&name, Limit::cluster(5)).await?;
        client.pause(Scope::group(&name), Pause::new()).await?;
    }
    jobs::add(client, count, |n| {
        let group = group(n);
        jobs::dormant(format!("{group}/{n}")).calendar(&group).exclusive_key(&group).retries(3)
    })
    .await
}
