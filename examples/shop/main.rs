//! A small shop on axum and PostgreSQL, whose background work runs in the same process.
//!
//! ```sh
//! DATABASE_URL=postgres://localhost/shop cargo run -p campanile-examples --bin shop
//! curl localhost:3000/orders --json '{"email": "ada@example.com", "cents": 250}'
//! ```

mod jobs;
mod routes;

use std::env;
use std::time::Duration;

use campanile::Scheduler;
use campanile_store_sql::SqlStore;
use sqlx::PgPool;
use tokio::net::TcpListener;

#[derive(Clone)]
struct Shop {
    pool: PgPool,
    store: SqlStore,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url =
        env::var("DATABASE_URL").map_err(|_| "DATABASE_URL must name a PostgreSQL database")?;
    let address = env::var("SHOP_ADDRESS").unwrap_or_else(|_| "127.0.0.1:3000".into());
    let listener = TcpListener::bind(address).await?;
    let pool = PgPool::connect(&url).await?;
    sqlx::raw_sql(include_str!("schema.sql")).execute(&pool).await?;
    let shop = Shop { store: SqlStore::connect(&pool).await?, pool };

    let scheduler = Scheduler::builder(shop.store.clone(), shop.clone())
        .handle(jobs::send_receipt)
        .handle(jobs::report)
        .declare(jobs::nightly_report())
        // Less than the default, so that the runs of a shop that was killed move sooner.
        .check_in_interval(Duration::from_secs(1))
        .start()
        .await?;

    let stopping = scheduler.stop_on_signal()?;
    println!("listening on {}", listener.local_addr()?);
    axum::serve(listener, routes::router(shop, scheduler.clone()))
        .with_graceful_shutdown(stopping)
        .await?;
    Ok(scheduler.stopped().await?)
}
