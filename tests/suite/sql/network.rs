//! Connections that are cut, fall silent or are abandoned.

use std::time::Duration;

use campanile_tests::{Backend, eventually, on_backends};

use super::*;

on_backends! {
    #[on(postgres, mysql)]
    async fn a_commit_whose_reply_is_lost_is_in_doubt(backend: Backend) {
        let (relay, database) = backend.database().await.relayed();
        let store = connect(&database).await;
        insert(&store, "a").await.unwrap();
        let transaction = lock(&store, "a").await.unwrap();
        relay.drop_commit_reply();
        let outcome = transaction.commit(&inserting(&["b"])).await;
        assert!(matches!(outcome, Err(StoreError::InDoubt(_))), "{outcome:?}");
        eventually("the commit to show", async || holds(&store, "b").await.unwrap()).await;
    }

    /// Whichever message or reply is lost, the answer is true.
    #[on(postgres, mysql)]
    async fn a_commit_never_misreports_its_outcome(backend: Backend) {
        let database = backend.database().await;
        let (witness, (relay, relayed)) = (connect(&database).await, database.relayed());
        let store = connect(&relayed).await;
        let mut doubts = 0;
        for (nth, is_reply) in (1..=5).flat_map(|nth| [(nth, false), (nth, true)]) {
            let key = format!("{nth} {is_reply}");
            insert(&store, &format!("before {key}")).await.unwrap();
            if is_reply { relay.drop_reply(nth) } else { relay.drop_message(nth) }
            let outcome = insert(&store, &key).await;
            relay.heal();
            match outcome {
                Ok(()) => assert_eq!(holds(&witness, &key).await, Ok(true)),
                Err(StoreError::Unavailable(_)) => assert_eq!(insert(&witness, &key).await, Ok(())),
                Err(StoreError::InDoubt(_)) => doubts += 1,
                Err(other) => panic!("{other:?}"),
            }
        }
        assert!(doubts > 0);
    }

    #[on(sqlite, postgres, mysql)]
    async fn calls_dropped_at_any_point_lose_no_later_write(backend: Backend) {
        let database = backend.database().await;
        let (store, witness) = (connect(&database).await, connect(&database).await);
        insert(&store, "locked").await.unwrap();
        for polls in 1..=24 {
            let pair = [format!("{polls} a"), format!("{polls} b")];
            let mut work = Box::pin(async {
                lock(&store, "locked").await?.commit(&inserting(&pair)).await
            });
            let mut polls_left = polls;
            std::future::poll_fn(|context| {
                polls_left -= 1;
                let poll = work.as_mut().poll(context).map(drop);
                if polls_left == 0 { std::task::Poll::Ready(()) } else { poll }
            })
            .await;
            drop(work);

            insert(&store, &format!("after {polls}")).await.unwrap();
            assert_eq!(holds(&witness, &format!("after {polls}")).await, Ok(true));
            let mut reader = lock(&witness, "locked").await.unwrap();
            let found = reader.get(&pair.each_ref().map(|key| id(key)), Lock::None).await.unwrap();
            assert_ne!(found.items.len(), 1);
        }
    }

    #[on(postgres, mysql)]
    async fn calls_end_during_a_stall_and_work_right_after_it(backend: Backend) {
        let (relay, database) = backend.database().await.relayed();
        let store = connect(&database).await;
        relay.stall();
        // More than the store has connections.
        let reads = tokio::task::JoinSet::from_iter((0..15).map(|_| {
            let store = store.clone();
            async move { holds(&store, "a").await }
        }));
        for read in reads.join_all().await {
            assert!(matches!(read, Err(StoreError::Unavailable(_))), "{read:?}");
        }
        relay.heal();
        assert_eq!(insert(&store, "a").await, Ok(()));
    }

    #[on(postgres, mysql)]
    async fn connections_that_went_silent_while_idle_are_replaced_unseen(backend: Backend) {
        let (relay, database) = backend.database().await.relayed();
        let store = connect(&database).await;
        relay.swallow();
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(insert(&store, "a").await, Ok(()));
    }

    #[on(postgres, mysql)]
    async fn a_connection_that_is_only_slow_is_kept(backend: Backend) {
        let (relay, database) = backend.database().await.relayed();
        let store = connect(&database).await;
        insert(&store, "a").await.unwrap();
        relay.delay(Duration::from_millis(500));
        eventually("a ping and a rollback to be waited for", async || {
            let before = relay.connections();
            // Long enough for a connection to be pinged, and for a rollback to end.
            let rest = || tokio::time::sleep(Duration::from_millis(1500));
            rest().await;
            drop(lock(&store, "a").await);
            rest().await;
            holds(&store, "a").await == Ok(true) && relay.connections() == before
        })
        .await;
    }

    #[on(postgres, mysql)]
    async fn the_server_frees_the_locks_of_a_holder_that_went_silent(backend: Backend) {
        let database = backend.database().await;
        let (peer, (relay, relayed)) = (connect(&database).await, database.relayed());
        insert(&peer, "a").await.unwrap();
        let _frozen = lock(&connect(&relayed).await, "a").await.unwrap();
        relay.swallow();
        eventually("the lock", async || lock(&peer, "a").await).await;
    }

    #[on(postgres, mysql)]
    async fn a_holder_that_thaws_too_late_commits_nothing(backend: Backend) {
        let store = connect(&backend.database().await).await;
        insert(&store, "a").await.unwrap();
        let frozen = lock(&store, "a").await.unwrap();
        eventually("the lock", async || lock(&store, "a").await).await;
        let outcome = frozen.commit(&inserting(&["b"])).await;
        assert!(matches!(outcome, Err(StoreError::Unavailable(_))), "{outcome:?}");
        assert_eq!(holds(&store, "b").await, Ok(false));
    }

    #[on(postgres)]
    async fn a_listener_stops_polling_and_notices_when_it_has_gone_deaf(backend: Backend) {
        let server = campanile_tests::Server::private(backend).await;
        let database = server.database().await;
        let (peer, (relay, relayed)) = (connect(&database).await, database.relayed());
        let presence = attend(&connect(&relayed).await).await;
        let is_quiet = async || timeout(Duration::from_secs(1), presence.woken()).await.is_err();
        eventually("the polling to stop", is_quiet).await;

        relay.swallow();
        insert(&peer, "a").await.unwrap();
        hear_of_a_record(&*presence, &peer).await;
        eventually("the polling to stop again", is_quiet).await;
    }
}
