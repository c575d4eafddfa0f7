//! The Rust of `docs/rates-and-keys.md`, on the test kit.

use std::time::Duration;

use campanile::{Builder, Context, Enqueue, Job, JobError, JobResult, Limit, LimitScope, Rate};
use campanile_store_ram::RamStore;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Charge {
    order: u32,
}

impl Job for Charge {
    const KIND: &str = "charge";
}

async fn charge(job: Charge, cx: Context) -> JobResult {
    if job.order > 0 || cx.started_at() > cx.scheduled_at() {
        return Ok(());
    }
    let retry_after = Duration::from_mins(1);

    cx.hold_rate("payments", retry_after).await?;
    Err(JobError::snooze(retry_after))
}

fn set_up(node: Builder<()>) -> Builder<()> {
    let node = node
        .limit("payments", Limit::rate(Rate::per_second(50)))
        .limit(LimitScope::key("tenant"), Limit::cluster(3));

    node.handle(charge)
}

#[tokio::test]
async fn the_test_kit_plays_rates_and_holds() -> campanile::Result<()> {
    let kit = RamStore::test_kit("2027-03-01T00:00:00Z", (), set_up).await?;
    let client = kit.client();
    for order in 0..120 {
        let charge = Enqueue::new(Charge { order }).group("payments").with_key("tenant", "acme");
        client.enqueue(charge).await?;

        kit.run_until_idle().await;
    }
    assert_eq!(kit.runs().len(), 1);
    kit.advance(Duration::from_millis(60_500)).await;
    assert_eq!(kit.runs().len(), 1 + 50);
    kit.advance(Duration::from_secs(2)).await;
    assert_eq!(kit.runs().len(), 1 + 120);
    Ok(())
}

#[derive(Serialize, Deserialize)]
struct Reindex {
    version: u32,
}

impl Job for Reindex {
    const KIND: &str = "reindex";
}

#[tokio::test]
async fn six_edits_run_once_with_the_last_one() -> campanile::Result<()> {
    let reindex = |job: Reindex, _| async move { Ok(job.version) };
    let kit = RamStore::test_kit("2027-03-01T00:00:00Z", (), |node| node.handle(reindex)).await?;
    let client = kit.client();
    for version in 1..=6 {
        let (quiet, longest) = (Duration::from_secs(2), Duration::from_secs(30));
        client.enqueue(Enqueue::new(Reindex { version }).debounce("doc-7", quiet, longest)).await?;

        kit.advance(Duration::from_secs(1)).await;
    }
    kit.advance(Duration::from_mins(1)).await;
    let runs = kit.runs();
    assert_eq!(runs.len(), 1);
    assert_eq!(client.wait(runs[0].run.job()).await?, campanile::JobEnd::Succeeded(6));
    Ok(())
}
