//! URLs that name several PostgreSQL servers.

use std::time::Duration;

use campanile_tests::{Backend, Replicated, Replication, eventually};

use super::*;

fn url_of(ports: &[u16], database: &Database) -> String {
    let hosts = Vec::from_iter(ports.iter().map(|port| format!("127.0.0.1:{port}")));
    let url = database.url();
    format!("postgres://postgres@{}/{}", hosts.join(","), url.rsplit('/').next().unwrap())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_writable_server_is_found_at_start_and_after_each_failover() {
    let pair = Replicated::new(Replication::Synchronous).await;
    let replica_first = url_of(&[pair.replica().port(), pair.primary().port()], &pair.database());
    let store = SqlStore::connect(replica_first).await.unwrap();
    let presence = attend(&store).await;
    insert(&store, "0").await.unwrap();

    // Alone, a replica may be read, unless the URL asks for more.
    pair.catch_up().await;
    let replica = pair.database_on(pair.replica()).url();
    assert_eq!(holds(&SqlStore::open(&replica).await.unwrap(), "0").await, Ok(true));
    let refused = SqlStore::open(replica + "?target_session_attrs=read-write").await.unwrap_err();
    assert!(matches!(refused, StoreError::Unavailable(why) if why.ends_with("is read-only")));

    for round in 1..=2 {
        pair.fail_over().await;
        assert_eq!(holds(&store, &(round - 1).to_string()).await, Ok(true));
        insert(&store, &round.to_string()).await.unwrap();
        let is_quiet = async || timeout(Duration::from_secs(1), presence.woken()).await.is_err();
        eventually("the node to listen there", is_quiet).await;
        insert(&connect(&pair.database()).await, &format!("news {round}")).await.unwrap();
        assert_eq!(timeout(PATIENCE, presence.woken()).await, Ok(Wake::At(vec![place()])));
        pair.rebuild_replica().await;
    }

    pair.primary().crash().await;
    let Err(StoreError::Unavailable(why)) = holds(&store, "0").await else { panic!() };
    assert!(why.contains("no host takes writes") && why.contains("is read-only"), "{why}");
}

#[tokio::test]
async fn a_host_that_never_answers_is_not_waited_for() {
    let database = Backend::Postgres.database().await;
    let ((working, _), (silent, _)) = (database.relayed(), database.relayed());
    silent.stall();
    let url = url_of(&[silent.port(), working.port()], &database) + "?connect_timeout=3600";
    let store = timeout(PATIENCE, SqlStore::connect(url)).await.unwrap().unwrap();
    insert(&store, "a").await.unwrap();
}
