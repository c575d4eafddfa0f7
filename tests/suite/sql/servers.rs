//! Servers that restart, turn read-only, or are asked for the same rows twice.

use campanile::store::Update;
use campanile_tests::{Backend, Server, eventually, on_backends};

use super::*;

on_backends! {
    #[on(postgres)]
    async fn an_impatient_commit_waits_for_no_holder_and_the_next_one_does(backend: Backend) {
        let database = backend.database().await;
        let store = connect(&database).await;
        assert!(store.prefers_optimistic());
        insert(&store, "a").await.unwrap();
        let record = Record { version: Version(2), ..record("a") };
        let update = vec![Update { from: Version(1), record, respecified: false }];
        let patient = Changes { update, ..Changes::default() };
        let impatient = Changes { impatient: true, ..patient.clone() };

        // Had it waited, the server would have ended the holder, and the commit would have been made.
        let holder = lock(&store, "a").await.unwrap();
        assert_eq!(begin(&store).await.commit(&impatient).await, Err(StoreError::Conflict));
        let let_go = async {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            drop(holder);
        };
        assert_eq!(tokio::join!(begin(&store).await.commit(&patient), let_go).0, Ok(()));
    }

    #[on(postgres, mysql)]
    async fn connections_from_before_a_restart_cause_no_error(backend: Backend) {
        let server = Server::private(backend).await;
        let store = connect(&server.database().await).await;
        let keys = ["a", "b", "c", "d"];
        begin(&store).await.commit(&inserting(&keys)).await.unwrap();
        let mut holders = Vec::new();
        for key in keys {
            holders.push(lock(&store, key).await.unwrap());
        }
        for holder in holders {
            holder.commit(&Changes::default()).await.unwrap();
        }
        server.crash().await;
        server.start().await;
        for key in keys {
            lock(&store, key).await.unwrap().commit(&Changes::default()).await.unwrap();
        }
    }

    #[on(postgres, mysql)]
    async fn a_read_only_server_is_unavailable_and_dialled_again(backend: Backend) {
        let server = Server::private(backend).await;
        let database = server.database().await;
        let (relay, relayed) = database.relayed();
        let store = connect(&relayed).await;
        // Either setting stays with the connections that were opened under it.
        let set_read_only = async |value: &str| {
            database.execute(&match backend {
                Backend::Postgres => format!(
                    "BEGIN READ WRITE; \
                     ALTER ROLE postgres SET default_transaction_read_only = {value}; COMMIT"
                ),
                _ => format!(
                    "SET GLOBAL /*M! tx_read_only */ /*!80000 transaction_read_only */ = {value}"
                ),
            }).await;
        };
        set_read_only("on").await;
        relay.cut();
        assert_eq!(holds(&store, "a").await, Ok(false));
        let outcome = insert(&store, "a").await;
        let Err(StoreError::Unavailable(message)) = outcome else { panic!("{outcome:?}") };
        assert!(message.to_lowercase().replace('-', " ").contains("read only"), "{message}");
        set_read_only("off").await;
        assert_eq!(insert(&store, "a").await, Ok(()));
    }

    #[on(postgres, mysql)]
    async fn a_claim_holds_no_row_of_the_next_queue(backend: Backend) {
        let store = connect(&backend.database().await).await;
        let mut changes = inserting(&["a", "b"]);
        let earlier = |name: &str| Queue(format!("rea{name}").into());
        changes.insert[0].place = Some(Place { queue: earlier("a"), ..place() });
        begin(&store).await.commit(&changes).await.unwrap();
        let mut claims = Vec::new();
        for (queue, rows) in [(earlier("a"), 1), (earlier("b"), 0), (place().queue, 1)] {
            let mut claim = begin(&store).await;
            let found = claim.queue(&QueueRange { queue, ..due(9) }, Lock::Skip).await.unwrap();
            assert_eq!(found.items.len(), rows);
            claims.push(claim);
        }
    }

    #[on(postgres, mysql)]
    async fn two_open_claims_both_get_rows_and_hold_up_no_insert(backend: Backend) {
        for rows in [20, 200, 5_000] {
            let store = connect(&backend.database().await).await;
            let keys = Vec::from_iter((0..rows).map(|n| format!("{n:04}")));
            begin(&store).await.commit(&inserting(&keys)).await.unwrap();
            let (mut claims, mut claimed) = (Vec::new(), std::collections::HashSet::new());
            for _ in 0..2 {
                let mut claim = begin(&store).await;
                let found = claim.queue(&due(10), Lock::Skip).await.unwrap().items;
                claimed.extend(found.iter().map(|record| record.id.clone()));
                claims.push((claim, found));
            }
            assert_eq!(claimed.len(), 20);
            insert(&store, "0000 and a half").await.unwrap();
            for (claim, found) in claims {
                let delete = found.into_iter().map(|record| (record.id, record.version));
                let mut changes = Changes { delete: delete.collect(), ..Changes::default() };
                changes.delete.sort_by(|a, b| a.0.cmp(&b.0));
                claim.commit(&changes).await.unwrap();
            }
        }
    }

    #[on(postgres, mysql)]
    async fn writing_all_rows_but_one_does_not_touch_that_one(backend: Backend) {
        for rows in [3, 20, 400] {
            let store = connect(&backend.database().await).await;
            let keys = Vec::from_iter((0..rows).map(|n| format!("{n:04}")));
            begin(&store).await.commit(&inserting(&keys)).await.unwrap();
            let holder = lock(&store, "0001").await.unwrap();
            let others = || keys.iter().filter(|key| *key != "0001").map(|key| record(key));
            let rewrite = |record| Update { from: Version(1), record, respecified: false };
            let update = Changes { update: others().map(rewrite).collect(), ..Changes::default() };
            begin(&store).await.commit(&update).await.unwrap();
            let delete = others().map(|record| (record.id, record.version)).collect();
            begin(&store).await.commit(&Changes { delete, ..Changes::default() }).await.unwrap();
            // Had they waited, it would have been until the server ended this transaction.
            holder.commit(&Changes::default()).await.unwrap();
        }
    }

    #[on(sqlite, postgres, mysql)]
    async fn heads_are_found_among_long_and_short_queues(backend: Backend) {
        let store = connect(&backend.database().await).await;
        let (mut changes, mut heads) = (Changes::default(), Vec::new());
        for queue in 0..260 {
            let name = Queue(format!("r{queue:03}").into());
            let at = |second| Place { queue: name.clone(), at: Timestamp::constant(second, 0) };
            let length = if queue % 70 == 0 { 250 } else { 2 };
            let nth = |n| Record { place: Some(at(n)), ..record(&format!("{queue:03} {n:03}")) };
            changes.insert.extend((0..length).map(nth));
            heads.push(at(0));
        }
        begin(&store).await.commit(&changes).await.unwrap();
        let mut found = begin(&store).await.heads().await.unwrap().items;
        found.sort_by(|a, b| a.queue.cmp(&b.queue));
        assert_eq!(found, heads);
    }

    #[on(postgres)]
    async fn plans_made_on_an_empty_table_read_no_more_of_a_full_one(backend: Backend) {
        let database = backend.database().await;
        let store = connect(&database).await;
        insert(&store, "a").await.unwrap();
        let analyse = "ALTER TABLE campanile_records SET (autovacuum_enabled = off); ANALYZE";
        database.execute(analyse).await;
        let cycle = async || {
            let mut claim = begin(&store).await;
            claim.heads().await.unwrap();
            claim.get(&[id("a")], Lock::Wait).await.unwrap();
            let record = claim.queue(&due(1), Lock::Skip).await.unwrap().items.remove(0);
            let (from, key) = (record.version, record.id.clone());
            let update = vec![Update { from, record, respecified: false }];
            let expect = vec![(id("absent"), None)];
            claim.commit(&Changes { expect, update, ..Changes::default() }).await.unwrap();
            let delete = Changes { delete: vec![(key.clone(), from)], ..Changes::default() };
            begin(&store).await.commit(&delete).await.unwrap();
            insert(&store, &key.key).await.unwrap();
        };
        for _ in 0..8 {
            cycle().await;
        }
        let keys = Vec::from_iter((0..5_000).map(|n| format!("{n:04}")));
        begin(&store).await.commit(&inserting(&keys)).await.unwrap();
        cycle().await;
        store.close().await;

        let pool = sqlx::PgPool::connect(&database.url()).await.unwrap();
        let read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables \
            WHERE relname = 'campanile_records' AND n_tup_del = 9";
        let ask = async || sqlx::query_scalar::<_, i64>(read).fetch_one(&pool).await;
        let rows_read = eventually("the statistics", ask).await;
        assert!(rows_read < 200, "{rows_read} rows were read");
    }
}
