//! The Rust of `docs/workflows.md`, on the test kit.

use campanile::inspect::BatchState;
use campanile::{Batch, Context, Enqueue, Job, JobEnd, JobResult};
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

jobs!(Count { shard }, Total, Invoice { tenant }, Summary, CleanUp);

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
