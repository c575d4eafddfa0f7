//! A service that sends reports and exports data.

mod export;
mod report;

use campanile::{Enqueue, Scheduler, Trigger};
use campanile_store_sql::SqlStore;
use export::{Export, export};
use report::{Report, send_report};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt::init();
    let name = std::env::args().nth(1).ok_or("give the node a name")?;
    let store = SqlStore::connect(std::env::var("CAMPANILE_STORE")?).await?;

    let sales = Report { team: "sales".into() };
    let scheduler = Scheduler::stateless(store)
        .name(&name)
        .handle(send_report)
        .handle(export)
        .declare(Trigger::cron("sales-report", "*/2 * * * * ?", sales))
        .start()
        .await?;
    let stopping = scheduler.stop_on_signal()?;

    let job = Enqueue::new(Export { pages: 1000 }).unique_key("first-export");
    let job = scheduler.client().enqueue(job).await?;
    println!("the export is {}", job.key);

    stopping.await;
    Ok(scheduler.stopped().await?)
}
