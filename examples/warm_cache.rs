//! A moka cache that an every-node trigger keeps warm, so that no request meets an expired entry.
//!
//! Start it several times in one folder: the jitter spreads the nodes' reloads, so that they do
//! not all fall on the source at once.

use std::time::Duration;

use campanile::{Context, Job, JobResult, Scheduler, Service, ServiceContext, Trigger};
use campanile_store_sql::SqlStore;
use moka::future::Cache;

const RELOAD_EVERY: Duration = Duration::from_secs(1);
const JITTER: Duration = Duration::from_millis(800);
/// Longer than the interval and the jitter together, with room for a reload that fails.
const TIME_TO_LIVE: Duration = Duration::from_secs(5);

type Prices = Cache<&'static str, u32>;

#[derive(serde::Serialize, serde::Deserialize)]
struct Reload;

impl Job for Reload {
    const KIND: &str = "reload";
}

/// Stands for a slow query. An insert replaces the entry in place, so readers never find a gap.
async fn load(prices: &Prices) -> JobResult {
    prices.insert("tea", 250).await;
    Ok(())
}

async fn reload(_: Reload, cx: Context<Prices>) -> JobResult {
    load(cx.state()).await?;
    let delay = cx.started_at().duration_since(cx.scheduled_at()).as_millis();
    println!("reloaded for {} after {delay} ms", cx.scheduled_at());
    Ok(())
}

/// Stands for the program's requests.
async fn customers(cx: ServiceContext<Prices>) -> JobResult {
    let (mut hits, mut misses) = (0, 0);
    while !cx.is_cancelled() {
        match cx.state().get("tea").await {
            Some(_) => hits += 1,
            None => misses += 1,
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    println!("{hits} hits, {misses} misses");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let prices: Prices = Cache::builder().time_to_live(TIME_TO_LIVE).build();
    let scheduler = Scheduler::builder(SqlStore::connect("sqlite://warm-cache.db").await?, prices)
        .handle(reload)
        .declare(Trigger::every("prices", RELOAD_EVERY, Reload).every_node().jitter(JITTER))
        .start_up("first load", |cx| async move { load(cx.state()).await })
        .service("customers", Service::every_node(), customers)
        .start()
        .await?;
    scheduler.stop_on_signal()?.await;
    Ok(scheduler.stopped().await?)
}
