//! PgBouncer in transaction mode.

use campanile_tests::{Backend, eventually};
use tokio::task::JoinSet;

use super::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn clients_that_share_server_connections_each_get_their_own_results() {
    let database = Backend::Postgres.database().await;
    let (_pgbouncer, pooled) = database.pooled(&["default_pool_size = 3"]).await;
    let clients = JoinSet::from_iter((0..8).map(|client| {
        let pooled = pooled.clone();
        async move {
            let store = connect(&pooled).await;
            assert!(store.describe().await.unwrap().behind_pooler);
            for round in 0..15 {
                let key = format!("{client} {round}");
                insert(&store, &key).await.unwrap();
                assert_eq!(begin(&store).await.heads().await.unwrap().items, [place()]);
                for lock in [Lock::None, Lock::Wait] {
                    let found = begin(&store).await.get(&[id(&key)], lock).await.unwrap().items;
                    assert_eq!(found[0].body.spec(), key.as_bytes());
                }
            }
        }
    }));
    clients.join_all().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn nodes_poll_and_a_frozen_holder_loses_its_locks() {
    let database = Backend::Postgres.database().await;
    let (_pgbouncer, pooled) = database.pooled(&[]).await;
    let (store, peer) = (connect(&pooled).await, connect(&pooled).await);
    let presence = attend(&store).await;
    insert(&peer, "a").await.unwrap();
    hear_of_a_record(&*presence, &store).await;

    let _frozen = lock(&peer, "a").await.unwrap();
    eventually("the lock", async || lock(&store, "a").await).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_setting_is_left_on_a_shared_connection() {
    let database = Backend::Postgres.database().await;
    let (_pgbouncer, pooled) = database.pooled(&["default_pool_size = 1"]).await;
    let store = connect(&pooled).await;
    insert(&store, "a").await.unwrap();

    let options: sqlx::postgres::PgConnectOptions = pooled.url().parse().unwrap();
    let pool = sqlx::PgPool::connect_with(options.extra_float_digits(None)).await.unwrap();
    let shown = sqlx::raw_sql("SHOW enable_seqscan").fetch_one(&pool).await.unwrap();
    assert_eq!(sqlx::Row::get::<&str, _>(&shown, 0), "on");
}
