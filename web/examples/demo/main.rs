//! The dashboard of a made-up shop, to look at and to work on.
//!
//! ```sh
//! cargo run -p campanile-web --example demo
//! ```
//!
//! Three nodes share a memory store. They first play the past day on a clock that never waits.

mod shop;

use std::time::Duration;

use campanile::{Pause, Scheduler, Scope, Timestamp};
use campanile_store_ram::RamStore;
use campanile_web::{Authorization, Tokens, Web};
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};

const DAY: Duration = Duration::from_hours(24);
const LAST_HOUR: Duration = Duration::from_hours(1);

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (yesterday, began) = (Timestamp::now() - DAY, Instant::now());
    let store = RamStore::new().with_clock(move || yesterday + began.elapsed());
    let mut nodes = Vec::new();
    for name in ["app-1", "app-2", "batch-1"] {
        let node = Scheduler::builder(store.clone(), yesterday + DAY).namespace("shop").name(name);
        nodes.push(shop::set_up(node, name.starts_with("batch"))?.start().await?);
    }
    let client = nodes[0].client();
    shop::add_triggers(client).await?;
    tokio::spawn(shop::take_orders(client.clone()));

    sleep(DAY - LAST_HOUR).await;
    let terms = Pause::new().reason("the supplier's feed is down").lasting(6 * LAST_HOUR);
    client.as_operator("on-call").pause(Scope::trigger("catalog/import-feed"), terms).await?;
    sleep(LAST_HOUR - Duration::from_secs(150)).await;
    client.as_operator("on-call").run_now("ops/backup").await?;
    sleep(Duration::from_secs(150)).await;
    // The replay itself took some time.
    sleep(Timestamp::now().duration_since(yesterday + DAY).unsigned_abs()).await;
    tokio::time::resume();

    let token = uuid::Uuid::new_v4().simple().to_string();
    let web = Web::for_node(&nodes[0], Authorization::tokens(Tokens::new(&token)?));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("Open http://{} and sign in with {token}", listener.local_addr()?);
    campanile_web::serve(listener, web.router(), std::future::pending()).await;
    Ok(())
}
