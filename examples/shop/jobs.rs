use std::time::Duration;

use campanile::{Context, Job, JobError, JobOptions, JobResult, Trigger};
use serde::{Deserialize, Serialize};

use crate::Shop;

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub order: i64,
    pub email: String,
}

impl Job for Receipt {
    const KIND: &str = "receipt";

    fn options() -> JobOptions {
        JobOptions::default().backoff(Duration::from_millis(200), Duration::from_mins(10))
    }
}

pub async fn send_receipt(receipt: Receipt, cx: Context<Shop>) -> JobResult {
    mail(&receipt, &cx).await?;
    let Shop { pool, store } = cx.state();
    // The row and the end of this run commit together, so no crash can cause a second row.
    let mut tx = pool.begin().await?;
    sqlx::query("INSERT INTO receipts (order_id, attempt) VALUES ($1, $2)")
        .bind(receipt.order)
        .bind(i32::try_from(cx.attempt())?)
        .execute(&mut *tx)
        .await?;
    store.finish_in(&mut tx, &cx).await?;
    Ok(tx.commit().await?)
}

/// Stands for a mail service that is down for the first try at every third order. A mail cannot be
/// rolled back, so a real one should be given the idempotency key.
async fn mail(receipt: &Receipt, cx: &Context<Shop>) -> JobResult {
    tokio::time::sleep(Duration::from_millis(20)).await;
    if receipt.order % 3 == 0 && cx.attempt() == 1 {
        return Err(JobError::msg("the mail service is down"));
    }
    println!("mailed {:?} under key {}", receipt.email, cx.idempotency_key());
    Ok(())
}

#[derive(Serialize, Deserialize)]
pub struct Report;

impl Job for Report {
    const KIND: &str = "report";
}

pub fn nightly_report() -> Trigger {
    Trigger::cron("nightly-report", "0 2 * * *", Report)
        .zone("Europe/Rome")
        .retries(3)
        .must_succeed_within(Duration::from_hours(26))
}

/// Counts back from the scheduled instant, so a late run or a backfill reports the right day.
pub async fn report(_: Report, cx: Context<Shop>) -> JobResult {
    let (orders, cents): (i64, i64) = sqlx::query_as(
        "SELECT count(*), coalesce(sum(cents), 0) FROM orders
         WHERE placed_at >= $1::timestamptz - interval '1 day' AND placed_at < $1::timestamptz",
    )
    .bind(cx.scheduled_at().to_string())
    .fetch_one(&cx.state().pool)
    .await?;
    println!("report: {orders} orders, {cents} cents");
    Ok(())
}
