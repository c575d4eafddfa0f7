//! A service that sends reports.

mod report;

use campanile::{Scheduler, Trigger};
use campanile_store_sql::SqlStore;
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
        .declare(Trigger::cron("sales-report", "*/2 * * * * ?", sales))
        .start()
        .await?;

    scheduler.stop_on_signal()?.await;
    Ok(scheduler.stopped().await?)
}
