//! The least that `schedule` and `wakeup` can take on PostgreSQL, for any scheduler whose commits
//! are durable: plain statements on a table of one integer with no index.

use std::time::Duration;

use sqlx::postgres::PgListener;
use sqlx::{Connection, PgConnection, query};
use tokio::time::{Instant, sleep};

use crate::rig::report::percentile;
use crate::rig::stores::{Place, is_postgres};
use crate::rig::{Bench, Outcome, millis};

const INSERT: &str = "INSERT INTO least VALUES (1)";
const OFFER: &str = "WITH offered AS (INSERT INTO least VALUES (1)) SELECT pg_notify('least', '')";
const TAKE: &str = "DELETE FROM least";

#[derive(clap::Args, Clone, Copy, serde::Serialize)]
pub struct Case {
    #[arg(long, default_value_t = 6000)]
    inserts: usize,

    #[arg(long, default_value_t = 100)]
    wakeups: usize,

    /// The rest before each wake-up, in which processor and disk grow cold
    #[arg(long, default_value_t = 30)]
    rest_ms: u64,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let mut report = bench.report("floor", case);
    for _ in 0..bench.runs {
        let url = match bench.stores.empty().await? {
            Place::Served(url) if is_postgres(&url) => url.to_string(),
            _ => return Err("this workload needs PostgreSQL".into()),
        };
        // On the runtime's own threads, as the adapter's calls are.
        let [wakeup, inserts] = tokio::spawn(measure(url, case)).await??;
        bench.stores.clear().await?;
        report.add(&[("single_per_s", inserts), ("wakeup_p50_ms", wakeup)]);
    }
    report.finish();
    Ok(())
}

async fn measure(url: String, case: Case) -> Outcome<[f64; 2]> {
    let mut client = PgConnection::connect(&url).await?;
    query("CREATE TABLE least (n integer)").execute(&mut client).await?;
    let mut node = PgListener::connect(&url).await?;
    node.listen("least").await?;

    let mut wakeups = Vec::new();
    for _ in 0..case.wakeups {
        sleep(Duration::from_millis(case.rest_ms)).await;
        let began = Instant::now();
        let take = async {
            node.recv().await?;
            query(TAKE).execute(&mut node).await
        };
        tokio::try_join!(query(OFFER).execute(&mut client), take)?;
        wakeups.push(millis(began.elapsed()));
    }

    let began = Instant::now();
    for _ in 0..case.inserts {
        query(INSERT).execute(&mut client).await?;
    }
    Ok([percentile(&mut wakeups, 50), case.inserts as f64 / began.elapsed().as_secs_f64()])
}
