//! A frozen node must not keep PostgreSQL from discarding notifications.

use std::sync::mpsc;
use std::time::Duration;

use campanile_tests::{Backend, Server, eventually};
use sqlx::PgPool;

use super::*;

/// A node that listens, and then reads nothing more until the sender is dropped.
async fn frozen_listener(url: String) -> mpsc::Sender<()> {
    let ((thaw, thawed), (freezes, frozen)) = (mpsc::channel(), tokio::sync::oneshot::channel());
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let presence = attend(&SqlStore::connect(url).await.unwrap()).await;
            let is_quiet =
                async || timeout(Duration::from_secs(1), presence.woken()).await.is_err();
            eventually("the polling to stop", is_quiet).await;
            freezes.send(()).unwrap();
            let _ = thawed.recv();
        });
    });
    frozen.await.unwrap();
    thaw
}

/// Sends more on the nodes' channel than the buffers of a connection hold.
async fn flood(pool: &PgPool) {
    let channel = uuid::Uuid::new_v5(&uuid::Uuid::nil(), NAMESPACE.as_bytes()).simple();
    let notify = "SELECT pg_notify($1, n || repeat('.', 7000)) FROM generate_series(1, 4000) n";
    sqlx::query(notify).bind(format!("campanile_{channel}")).execute(pool).await.unwrap();
    assert!(is_pinned(pool).await);
}

async fn is_pinned(pool: &PgPool) -> bool {
    let is_used = sqlx::query_scalar("SELECT pg_notification_queue_usage() > 0");
    is_used.fetch_one(pool).await.unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn over_tcp_the_server_ends_a_frozen_listener() {
    let server = Server::private(Backend::Postgres).await;
    let url = server.database().await.url();
    let pool = PgPool::connect(&url).await.unwrap();
    let _frozen = frozen_listener(url).await;
    flood(&pool).await;
    eventually("the queue to empty", async || !is_pinned(&pool).await).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_a_socket_those_who_notify_end_it() {
    let server = Server::private_with(Backend::Postgres, &["-k{folder}"]).await;
    let database = server.database().await;
    let pool = PgPool::connect(&database.url()).await.unwrap();
    let _frozen =
        frozen_listener(format!("{}?host={}", database.url(), server.folder().display())).await;
    let (peer, mut keys) = (connect(&database).await, 0..);
    flood(&pool).await;
    eventually("the queue to empty", async || {
        for key in keys.by_ref().take(50) {
            insert(&peer, &key.to_string()).await.unwrap();
        }
        !is_pinned(&pool).await
    })
    .await;
}
