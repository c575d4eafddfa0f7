//! Greets every other second, until Ctrl-C.

use campanile::{Context, Job, JobResult, Scheduler, Trigger};
use campanile_store_ram::RamStore;

#[derive(serde::Serialize, serde::Deserialize)]
struct Greet(String);

impl Job for Greet {
    const KIND: &str = "greet";
}

async fn greet(Greet(name): Greet, cx: Context) -> JobResult {
    println!("Hello, {name}! It is {}.", cx.scheduled_at());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scheduler = Scheduler::stateless(RamStore::new())
        .handle(greet)
        .declare(Trigger::cron("hello", "*/2 * * * * ?", Greet("world".into())))
        .start()
        .await?;
    scheduler.stop_on_signal()?.await;
    Ok(scheduler.stopped().await?)
}
