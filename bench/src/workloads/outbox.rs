//! An application's transaction that inserts one row, with a job enqueued in it and without.

use campanile::Client;
use campanile_store_sql::{SqlConnection, SqlStore};
use futures_util::future::try_join_all;
use sqlx::{Connection, Database, Executor, MySql, Postgres, Sqlite};
use tokio::time::Instant;

use crate::rig::jobs::Work;
use crate::rig::nodes::Cluster;
use crate::rig::stores::{Place, is_postgres};
use crate::rig::{Bench, Outcome};

#[derive(clap::Args, Clone, Copy, serde::Serialize)]
pub struct Case {
    /// How many each caller commits
    #[arg(long, default_value_t = 2000)]
    transactions: usize,

    /// Each has a connection of its own
    #[arg(long, default_value_t = 1)]
    callers: usize,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let mut report = bench.report("outbox", case);
    for _ in 0..bench.runs {
        let place = bench.stores.empty().await?;
        let [without, with] = match &place {
            Place::Memory(_) => return Err("the memory store has no transactions to join".into()),
            Place::File(_) => compare::<Sqlite>(&place.url(), case).await?,
            Place::Served(url) if is_postgres(url) => {
                compare::<Postgres>(url.as_str(), case).await?
            }
            Place::Served(url) => compare::<MySql>(url.as_str(), case).await?,
        };
        // Every job must be there.
        let cluster = Cluster::start(&place, 1, 1000).await?;
        cluster.burst(case.transactions * case.callers).await?;
        cluster.stop().await?;
        bench.stores.clear().await?;
        report.add(&[
            ("without_per_s", without),
            ("with_per_s", with),
            ("added_ms", 1000.0 * case.callers as f64 * (1.0 / with - 1.0 / without)),
        ]);
    }
    report.finish();
    Ok(())
}

/// Commits per second, without a job and with one.
async fn compare<DB: Database>(url: &str, case: Case) -> Outcome<[f64; 2]>
where
    DB::Connection: SqlConnection,
    for<'c> &'c mut DB::Connection: Executor<'c, Database = DB>,
{
    let store = SqlStore::connect(url).await?;
    let client = Client::new(store.clone());
    let create = sqlx::raw_sql("CREATE TABLE orders (amount integer)");
    create.execute(&mut DB::Connection::connect(url).await?).await?;
    let mut connections =
        try_join_all((0..case.callers).map(|_| DB::Connection::connect(url))).await?;

    let call = async |connection: &mut DB::Connection, enqueues: bool| -> Outcome {
        for _ in 0..case.transactions {
            let mut transaction = connection.begin().await?;
            sqlx::raw_sql("INSERT INTO orders VALUES (7)").execute(&mut *transaction).await?;
            if enqueues {
                store.enqueue_in(&mut *transaction, &client, Work::default()).await?;
            }
            transaction.commit().await?;
        }
        Ok(())
    };
    let mut rate = async |enqueues: bool| -> Outcome<f64> {
        let began = Instant::now();
        try_join_all(connections.iter_mut().map(|connection| call(connection, enqueues))).await?;
        Ok((case.transactions * case.callers) as f64 / began.elapsed().as_secs_f64())
    };
    Ok([rate(false).await?, rate(true).await?])
}
