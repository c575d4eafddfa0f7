//! The namespace that the examples on `Client` run in. It is a crate, so that it is compiled once.
//!
//! It is midnight on Thursday 4 March 2027, and the node `web-1` has been up for three days.
//!
//! | Key | Is |
//! |---|---|
//! | `reports/nightly` | A trigger at 02:00, added at run time. It has run three times |
//! | `reports/legacy` | A trigger that the node declared, and then dropped in a reload |
//! | `weekends` | A calendar that nothing uses |
//! | `charge/…` | A dead letter |

#![allow(missing_docs)]

pub use std::time::Duration;

pub use campanile::inspect::*;
pub use campanile::schedule::{Calendar, Schedule, Timing};
use campanile::store::{Access, Enlist, JobStore, Presence, StoreResult, Transaction, async_trait};
use campanile::testing::TestKit;
pub use campanile::*;
pub use campanile_store_ram::RamStore;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub order: u64,
}

impl Job for Receipt {
    const KIND: &str = "receipt";
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub team: String,
}

impl Job for Report {
    const KIND: &str = "report";
}

/// It gives up at once.
#[derive(Serialize, Deserialize)]
pub struct Charge;

impl Job for Charge {
    const KIND: &str = "charge";
}

/// It runs until it is cancelled.
#[derive(Serialize, Deserialize)]
pub struct Reindex;

impl Job for Reindex {
    const KIND: &str = "reindex";
}

#[derive(Serialize, Deserialize)]
pub struct Double(pub u32);

impl Job for Double {
    const KIND: &str = "double";
}

impl JobOutput for Double {
    type Output = u32;
}

type Finished = std::result::Result<(), Box<dyn std::error::Error>>;

fn handlers(node: Builder<()>) -> Builder<()> {
    node.name("web-1")
        .handle(|_: Receipt, _| async { Ok(()) })
        .handle(|report: Report, cx: Context| async move {
            cx.write_output(format!("sent to {}\n", report.team).as_bytes());
            Ok(())
        })
        .handle(|_: Charge, _| async { Err::<(), _>(JobError::give_up("the card has expired")) })
        .handle(|_: Reindex, cx: Context| async move {
            cx.cancelled().await;
            Ok(())
        })
        .handle(|Double(number), _| async move { Ok(2 * number) })
}

async fn three_days_in() -> Result<TestKit> {
    let nightly = |key| Trigger::cron(key, "0 2 * * *", Report { team: "ops".into() });
    let node = |node| handlers(node).declare(nightly("reports/legacy"));
    let kit = RamStore::test_kit("2027-03-01T00:00:00Z", (), node).await?;
    kit.scheduler().redeclare(Declarations::new()).await?;
    let client = kit.client();
    client.add(nightly("reports/nightly")).await?;
    client.set_calendar("weekends", Calendar::weekly("SAT,SUN".parse().expect("weekdays"))).await?;
    client.enqueue(Charge).await?;
    kit.advance(Duration::from_hours(3 * 24)).await;
    Ok(kit)
}

fn block_on(example: impl Future<Output = Finished>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(example).expect("the example succeeds");
}

/// Runs an example in that namespace, where jobs run only when the kit is told to run them.
pub fn run(example: impl AsyncFnOnce(&Client, &TestKit) -> Finished) {
    block_on(async {
        let kit = three_days_in().await?;
        example(kit.client(), &kit).await
    });
}

/// Runs an example in an empty namespace, beside a node that runs jobs as they come.
pub fn run_live(example: impl AsyncFnOnce(&Client) -> Finished) {
    block_on(async {
        let node = handlers(Scheduler::builder(RamStore::new(), ())).start().await?;
        example(node.client()).await?;
        Ok(node.stop().await?)
    });
}

/// The id of a run of `Reindex` that is in progress.
pub async fn start_reindex(client: &Client) -> Result<RunId> {
    let job = client.enqueue(Reindex).await?;
    loop {
        match client.job(&job.key).await?.runs.pop() {
            Some(run) => return Ok(run.id),
            None => tokio::time::sleep(Duration::from_millis(1)).await,
        }
    }
}

/// Stands for a database, and for a transaction on it that commits each write at once.
#[derive(Clone, Default)]
pub struct Database(RamStore);

#[async_trait]
impl JobStore for Database {
    async fn begin(&self, namespace: &str, access: Access) -> StoreResult<Box<dyn Transaction>> {
        self.0.begin(namespace, access).await
    }

    async fn attend(&self, namespace: &str, node: uuid::Uuid) -> StoreResult<Box<dyn Presence>> {
        self.0.attend(namespace, node).await
    }
}

#[async_trait]
impl Enlist for Database {
    async fn enlist<'a>(&'a mut self, namespace: &str) -> StoreResult<Box<dyn Transaction + 'a>> {
        Ok(self.0.begin(namespace, Access::Write).await?)
    }
}
