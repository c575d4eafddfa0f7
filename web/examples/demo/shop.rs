//! The shop's work, which only sleeps, and fails now and then.

use std::time::Duration;

use campanile::schedule::{Calendar, ScheduleError, Weekdays};
use campanile::{
    Builder, Client, Context, Enqueue, Job, JobError, JobResult, Limit, Timestamp, Trigger,
};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

/// Each node's state is the instant at which the replay ends, so that trouble can be recent.
type Present = Timestamp;

#[derive(Serialize, Deserialize)]
struct Task {
    batches: u64,
    seconds: f64,
}

impl Job for Task {
    const KIND: &str = "task";
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    order: u32,
    to: String,
}

impl Job for Receipt {
    const KIND: &str = "receipt";
}

fn task(key: &str, cron: &str, seconds: f64) -> Trigger {
    Trigger::cron(key, cron, Task { batches: 8, seconds })
}

pub fn set_up(node: Builder<Present>, is_batch: bool) -> Result<Builder<Present>, ScheduleError> {
    let rome = "Europe/Rome";
    let year = Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).year();
    let days = [(1, 1), (1, 6), (4, 25), (5, 1), (6, 2), (8, 15), (12, 25), (12, 26)];
    let holidays = Calendar::holiday(days.map(|(month, day)| jiff::civil::date(year, month, day)));
    let node = node
        .handle(work)
        .handle(send_receipt)
        .slots(if is_batch { 4 } else { 2 })
        .tags(is_batch.then_some("storage"))
        .check_in_interval(Duration::from_secs(30))
        .limit("reports", Limit::cluster(2))
        .declare_calendar("weekends", Calendar::weekly(Weekdays::WEEKEND).in_zone(rome.parse()?))
        .declare_calendar("bank-holidays", holidays.in_zone(rome.parse()?).with_base("weekends"));
    let triggers = [
        task("billing/charge-renewals", "5 * * * *", 260.0).description("Charges what is due"),
        task("billing/invoices", "0 6 1 * *", 900.0).zone(rome),
        task("billing/payouts", "30 9 * * *", 300.0).zone(rome).calendar("bank-holidays"),
        task("billing/sync-rates", "*/10 * * * *", 25.0).zone(rome),
        task("catalog/import-feed", "*/20 * * * *", 140.0),
        task("catalog/reindex", "2-59/15 * * * *", 330.0).timeout(Duration::from_secs(425)),
        task("ops/backup", "30 2 * * *", 1100.0).zone(rome).requires_tag("storage"),
        task("ops/rotate-logs", "@hourly", 40.0).requires_tag("storage"),
        task("shop/expire-carts", "*/5 * * * *", 8.0),
        task("shop/release-stock", "*/4 * * * *", 45.0),
    ];
    Ok(triggers.into_iter().fold(node, Builder::declare))
}

/// These can be edited from the dashboard, since no node declares them.
pub async fn add_triggers(client: &Client) -> campanile::Result<()> {
    let daily = task("reports/daily-sales", "0 7 * * MON-FRI", 200.0).zone("America/New_York");
    client.add_all([daily, task("reports/warehouse", "20,50 * * * *", 500.0)]).await
}

pub async fn take_orders(client: Client) -> campanile::Result<()> {
    for order in 40_000.. {
        let hour = (client.now().await?.as_second() % 86_400) as f64 / 3600.0;
        let rush = 1.3 - ((hour - 3.0) / 24.0 * std::f64::consts::TAU).cos();
        sleep(Duration::from_secs_f64((20.0 + fastrand::f64() * 120.0) / rush)).await;
        let domain = if order % 300 == 150 { "invalid" } else { "example" };
        let receipt = Receipt { order, to: format!("customer-{order}@mail.{domain}") };
        client.enqueue(Enqueue::new(receipt).retries(3)).await?;
    }
    Ok(())
}

async fn work(task: Task, cx: Context<Present>) -> JobResult {
    let each =
        Duration::from_secs_f64(task.seconds * (0.6 + 0.7 * fastrand::f64()) / task.batches as f64);
    let is_recent = *cx.state() - Duration::from_mins(45) < cx.scheduled_at();
    for batch in 1..=task.batches {
        sleep(each).await;
        if batch == 3 && is_recent && cx.job() == "billing/sync-rates" {
            cx.write_output(b"GET https://rates.example/v2/latest\n503 Service Unavailable\n");
            return Err(JobError::msg("the rates service answered 503 Service Unavailable"));
        }
        cx.progress(batch, task.batches, "batches");
        cx.write_output(format!("batch {batch}: {} rows\n", fastrand::u32(900..1000)).as_bytes());
    }
    Ok(())
}

async fn send_receipt(receipt: Receipt, _: Context<Present>) -> JobResult {
    sleep(Duration::from_millis(fastrand::u64(200..2000))).await;
    if receipt.to.ends_with(".invalid") {
        return Err(JobError::msg(format!("550 no mail server for {}", receipt.to)));
    } else if fastrand::u8(..60) == 0 {
        return Err(JobError::msg("451 try again later"));
    }
    Ok(())
}
