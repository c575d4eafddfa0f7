use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use campanile::conformance::behaviour::{Quick, Rig, hour, hourly, hours, on_the_hour};
use campanile::inspect::{FindingKind, NodeState, TriggerState};
use campanile::store::Space;
use campanile::{Context, Ending, JobDef, Misfire, Outcome, Trigger};
use campanile_store_sql::SqlStore;
use campanile_tests::{Backend, PATIENCE, eventually, on_backends};
use sqlx::postgres::PgPoolOptions;

use crate::meddler::Meddler;
use crate::{SECOND, assert_no_attempt_ran_twice, finding, millis, rig};

on_backends! {
    #[on(postgres, mysql)]
    async fn a_node_whose_check_ins_failed_doubles_nothing_and_rejoins(backend: Backend) {
        let rig = rig(backend).await;
        let step = millis(200);
        let store = Meddler::new(rig.store());
        let line = store.clone();
        let a = rig.start(rig.node_on(store).name("a").check_in_interval(SECOND / 2)).await;
        let b = rig.start(rig.node().name("b").check_in_interval(SECOND / 2)).await;
        rig.add([Trigger::every("job", step, Quick).misfire(Misfire::FireAll)]).await;
        rig.seen_at_least(1).await;

        line.fail_check_ins(true);
        let failed = tokio::time::Instant::now();
        eventually("a to be declared dead", async || {
            rig.client().node(&a.id().to_string()).await.unwrap().state == NodeState::Dead
        })
        .await;
        tokio::time::sleep_until(failed + 2 * SECOND).await;
        let dead = rig.now().await;
        line.fail_check_ins(false);
        b.stop().await.unwrap();
        let ran_on_a = async || rig.seen().iter().any(|seen| seen.node == "a" && seen.at > dead);
        eventually("a to run it again", ran_on_a).await;

        assert_no_attempt_ran_twice(&rig);
        let instants = Vec::from_iter(BTreeSet::from_iter(rig.ran("job")));
        assert!(instants.windows(2).all(|pair| pair[0] + step == pair[1]), "{instants:?}");
    }

    #[on(postgres)]
    async fn a_job_that_blocks_the_runtime_and_the_pool_is_not_taken_over(backend: Backend) {
        const CHECK_IN: std::time::Duration = std::time::Duration::from_millis(250);
        let database = backend.database().await;
        // The case's own runtime has two workers, and the node and its pool get one of their own.
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.unwrap();
        let url = database.url();
        let connect = async move {
            let pool = PgPoolOptions::new().max_connections(2).connect(&url).await.unwrap();
            (SqlStore::connect(&pool).await.unwrap(), pool)
        };
        let (store, pool) = runtime.spawn(connect).await.unwrap();
        let rig = Rig::new([database.store().await, Arc::new(store)]);
        let _watcher = rig.start(rig.node().check_in_interval(CHECK_IN)).await;

        let blocking = Arc::new(AtomicBool::new(false));
        let blocks = blocking.clone();
        let hog = move |(): (), _: Context| {
            let (pool, blocks) = (pool.clone(), blocks.clone());
            async move {
                let _all = (pool.acquire().await?, pool.acquire().await?);
                let began = std::time::Instant::now();
                blocks.store(true, SeqCst);
                // A test that fails must still be able to end.
                while blocks.load(SeqCst) && began.elapsed() < 2 * PATIENCE {
                    std::thread::sleep(millis(10));
                }
                Ok(())
            }
        };
        // So that a check-in which the machine holds up does not cost the run.
        let job = JobDef::of_kind("job", "hog", ()).takeover_after(PATIENCE / 6);
        let node = rig.node().name("hog").check_in_interval(CHECK_IN).declare_job(job);
        let node = runtime.spawn(node.handle_kind("hog", Ending::Dropped, hog).start());
        let node = node.await.unwrap().unwrap();

        rig.client().run_now("job").await.unwrap();
        eventually("the job to block", async || blocking.load(SeqCst)).await;
        let later = rig.now().await + 6 * CHECK_IN;
        eventually("three leases of check-ins", async || {
            let node = rig.client().node("hog").await.unwrap();
            node.state == NodeState::Live && node.checked_in_at > Some(later)
        })
        .await;
        blocking.store(false, SeqCst);
        let outcomes = rig.recorded("job", 1).await;
        node.abort();
        runtime.shutdown_background();
        assert_eq!(outcomes, [Outcome::Succeeded]);
    }

    #[on(memory)]
    async fn a_loop_that_is_held_up_past_the_next_instant_carries_on(backend: Backend) {
        let rig = rig(backend).await;
        let store = Meddler::new(rig.store()).delaying(millis(50), millis(50));
        let node =
            rig.start(rig.node_on(store).declare(Trigger::every("job", millis(10), Quick))).await;
        let seen = rig.seen_at_least(4).await;
        assert!(seen.windows(2).all(|pair| pair[0].at < pair[1].at), "{seen:?}");
        assert!(rig.outcomes("job").await.contains(&Outcome::Skipped));
        assert!(node.health().live);
    }

    async fn poison_rows_are_kept_and_reported_and_the_others_fire(backend: Backend) {
        let rig = rig(backend).await;
        let early = |trigger: Trigger| trigger.start(hour(1)).priority(1);
        let payload = JobDef::of_kind("payload", "typed", "not a number");
        let zone = hourly("zone", Quick).zone("Europe/Rome");
        rig.add(
            [hourly("schedule", Quick), zone, Trigger::with_job(payload, on_the_hour())].map(early),
        )
        .await;
        rig.add((0..97).map(|n| hourly(&format!("sound-{n}"), Quick))).await;
        rig.tamper(Space::JOB, "schedule", "0 * * * *", "nonsense").await;
        rig.tamper(Space::JOB, "zone", "Europe/Rome", "Mars/Olympus").await;
        let typed = |_: u32, _: Context| async { Ok(()) };
        let _node =
            rig.start(rig.node().slots(10).handle_kind("typed", Ending::Dropped, typed)).await;
        rig.reach(hour(1)).await;

        assert!((0..97).all(|n| rig.ran(&format!("sound-{n}")) == hours([1])));
        for (key, cause) in [("schedule", "nonsense"), ("zone", "Mars/Olympus")] {
            let trigger = rig.trigger(key).await;
            assert_eq!(trigger.state, TriggerState::Unreadable);
            assert!(trigger.problem.as_ref().unwrap().contains(cause), "{trigger:?}");
        }
        finding(&rig, FindingKind::Unreadable).await;
        assert!(rig.messages("payload").await[0].contains("do not decode"));
        assert_eq!(rig.next_fire("payload").await, Some(hour(2)));
    }
}
