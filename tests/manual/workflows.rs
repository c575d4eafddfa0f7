//! The Rust of `docs/workflows.md`, on the test kit.

use std::time::Duration;

use campanile::inspect::BatchState;
use campanile::{Batch, Context, Enqueue, Job, JobDef, JobEnd, JobResult, Trigger};
use campanile_store_ram::RamStore;
use serde::{Deserialize, Serialize};

macro_rules! jobs {
    ($($name:ident $({ $field:ident })?),*) => {$(
        #[derive(Serialize, Deserialize)]
        struct $name { $($field: u64)? }

        impl Job for $name {
            const KIND: &str = stringify!($name);
        }
    )*};
}

jobs!(Count { shard }, Total, Invoice { tenant }, Summary, CleanUp, Extract, Load);

async fn total(_: Total, cx: Context) -> JobResult<u64> {
    let counts = cx.results::<u64>().await?;
    Ok(counts.iter().map(|(_key, count)| count).sum())
}

#[tokio::test]
async fn jobs_follow_jobs_and_batches() -> campanile::Result<()> {
    let kit = RamStore::test_kit("2027-03-01T00:00:00Z", (), |node| {
        node.handle(total)
            .handle(|count: Count, _| async move { Ok(count.shard) })
            .handle(|_: Invoice, _| async { Ok(()) })
            .handle(|_: Summary, _| async { Ok(()) })
            .handle(|_: CleanUp, _| async { Ok(()) })
    })
    .await?;
    let client = kit.client();

    let counts = client.enqueue_all((1..=8).map(|shard| Count { shard })).await?;
    let total = client.enqueue(Enqueue::new(Total {}).after_all(&counts)).await?;

    let invoices = Batch::new("invoices-2027-03")
        .jobs((1..=5000).map(|tenant| Invoice { tenant }))
        .on_success(Summary {})
        .on_end(CleanUp {});
    client.enqueue_batch(invoices).await?;

    let pages = [1..3, 3..5];
    let batch = client.enqueue_batch(Batch::new("invoices-2027-04").open()).await?;
    for tenants in pages {
        let part = tenants.map(|tenant| Enqueue::new(Invoice { tenant }).in_batch(&batch));
        client.enqueue_all(part).await?;
    }
    client.close_batch(&batch).await?;

    kit.run_until_idle().await;
    assert_eq!(client.wait(total).await?, JobEnd::Succeeded(36));
    assert_eq!(client.batch(&batch).await?.state, BatchState::Succeeded);
    assert_eq!(kit.runs().len(), 9 + 5002 + 4);
    Ok(())
}

#[tokio::test]
async fn a_pipeline_runs_each_night() -> campanile::Result<()> {
    let kit = RamStore::test_kit("2027-03-01T00:00:00Z", (), |node| {
        let node = node
            .handle(|_: Extract, _| async { Ok(()) })
            .handle(|_: Load, _| async { Ok(()) })
            .handle(|_: CleanUp, _| async { Ok(()) });
        node.declare(Trigger::cron("extract", "0 2 * * *", Extract {}))
            .declare_job(JobDef::new("load", Load {}).after("extract"))
            .declare_job(JobDef::new("tidy", CleanUp {}).after("load").always(true))
    })
    .await?;
    kit.advance(Duration::from_hours(48)).await;
    let jobs = Vec::from_iter(kit.runs().iter().map(|ended| ended.run.job().to_owned()));
    assert_eq!(jobs, ["extract", "load", "tidy"].repeat(2));
    Ok(())
}
