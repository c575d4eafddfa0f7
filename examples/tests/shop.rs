use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use campanile::Client;
use campanile::store::{Access, Flags, Scan, Space};
use campanile_tests::{Backend, Database, eventually};
use sqlx::PgPool;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::task::JoinSet;

use crate::program::Program;

const KILLS: usize = 6;
const CUSTOMERS: usize = 4;

async fn open(database: &Database) -> (Program, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_shop"));
    command.env("DATABASE_URL", database.url()).env("SHOP_ADDRESS", "127.0.0.1:0");
    let mut shop = Program::start(&mut command);
    let address = shop.line_after("listening on ").await;
    (shop, address)
}

/// The status and the body of the answer, if one came.
async fn ask(address: &str, request: &str, body: &str) -> Option<(u16, String)> {
    let mut stream = TcpStream::connect(address).await.ok()?;
    let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    let request = format!("{request} HTTP/1.0\r\n{headers}\r\n\r\n{body}");
    stream.write_all(request.as_bytes()).await.ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.ok()?;
    let (head, body) = answer.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.into()))
}

/// Orders until the shop is gone, now and then beyond the card's limit. Returns the orders that
/// were confirmed, and how many were declined.
async fn customer(address: String, answers: Arc<AtomicUsize>) -> (Vec<i64>, usize) {
    let (mut confirmed, mut declined) = (Vec::new(), 0);
    loop {
        let cents = if answers.fetch_add(1, Relaxed) % 4 == 3 { 99_999 } else { 250 };
        let order = format!(r#"{{"email": "ada@example.com", "cents": {cents}}}"#);
        match ask(&address, "POST /orders", &order).await {
            Some((201, id)) => confirmed.extend(id.parse::<i64>()),
            Some((402, _)) => declined += 1,
            Some(other) => panic!("the shop answered {other:?}"),
            None => return (confirmed, declined),
        }
    }
}

#[tokio::test]
async fn each_committed_order_gets_one_receipt_however_the_shop_is_killed() {
    let database = Backend::Postgres.database().await;
    let (mut confirmed, mut declined) = (Vec::new(), 0);
    for _ in 0..KILLS {
        let (shop, address) = open(&database).await;
        let (answers, enough) = (Arc::new(AtomicUsize::new(0)), fastrand::usize(20..80));
        let customers = (0..CUSTOMERS).map(|_| customer(address.clone(), answers.clone()));
        let customers: JoinSet<_> = customers.collect();
        eventually("some orders", async || answers.load(Relaxed) > enough).await;
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..300))).await;
        shop.kill().await;
        for (ids, count) in customers.join_all().await {
            confirmed.extend(ids);
            declined += count;
        }
    }

    let (mut shop, address) = open(&database).await;
    let store = database.store().await;
    let pending = Scan { with: Flags::PENDING, ..Scan::of(Space::ENQUEUED) };
    eventually("every job to end", async || {
        let mut transaction = store.begin("default", Access::Read).await.unwrap();
        transaction.scan(&pending, 1).await.unwrap().items.is_empty()
    })
    .await;
    let pool = PgPool::connect(&database.url()).await.unwrap();
    let column = async |query: &'static str| -> Vec<i64> {
        sqlx::query_scalar(query).fetch_all(&pool).await.unwrap()
    };
    let orders = column("SELECT id FROM orders ORDER BY 1").await;
    assert_eq!(column("SELECT order_id FROM receipts ORDER BY 1").await, orders);
    assert!(confirmed.iter().all(|id| orders.contains(id)));
    assert!(!confirmed.is_empty() && declined > 0);
    assert_ne!(column("SELECT count(*) FROM receipts WHERE attempt > 1").await, [0]);

    Client::new(store).run_now("nightly-report").await.unwrap();
    let report = format!("{} orders, {} cents", orders.len(), orders.len() * 250);
    // The scheduled report may have come earlier, with fewer orders.
    assert_eq!(shop.line_after(&format!("report: {report}")).await, "");
    for probe in ["GET /healthz", "GET /readyz"] {
        eventually(probe, async || ask(&address, probe, "").await.unwrap().0 == 200).await;
    }
    shop.stop().await;
}
