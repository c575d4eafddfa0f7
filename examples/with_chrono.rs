//! Schedules with the types of `chrono`, `chrono-tz` and `cron`, under the feature `chrono`.

use campanile::schedule::ToChrono;
use campanile::{Context, Job, JobResult, Scheduler, Trigger};
use campanile_store_ram::RamStore;
use chrono::{TimeZone, Utc};
use chrono_tz::Asia::Kathmandu;

#[derive(serde::Serialize, serde::Deserialize)]
struct Chime;

impl Job for Chime {
    const KIND: &str = "chime";
}

async fn chime(_: Chime, cx: Context) -> JobResult {
    let local = cx.scheduled_at().to_chrono().with_timezone(&Kathmandu);
    println!("{}", local.fixed_offset());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let every_second: cron::Schedule = "* * * * * *".parse()?;
    let opening = Utc.with_ymd_and_hms(2020, 1, 1, 0, 0, 0).single().ok_or("no such time")?;
    let scheduler = Scheduler::builder(RamStore::new(), ())
        .handle(chime)
        .declare(Trigger::cron("chime", every_second, Chime).zone(Kathmandu).start(opening))
        .start()
        .await?;
    scheduler.stop_on_signal()?.await;
    Ok(scheduler.stopped().await?)
}
