use campanile::conformance::behaviour::{MINUTE, Quick, hour, hourly, hours, linger, on_the_hour};
use campanile::inspect::FindingKind;
use campanile::{Context, Ending, JobDef, Misfire, Outcome, Pause, Scope, Trigger};
use campanile_tests::{Backend, eventually, on_backends};
use serde_json::json;

use crate::{SECOND, finding, millis, rig};

on_backends! {
    #[on(sqlite, postgres)]
    async fn an_added_trigger_fires_with_its_payload_after_a_restart(backend: Backend) {
        let rig = rig(backend).await;
        let node = rig.worker().await;
        let job = JobDef::of_kind("job", "quick", json!({"user": 7}));
        node.client().add(Trigger::with_job(job, on_the_hour())).await.unwrap();
        node.stop().await.unwrap();
        let _node = rig.worker().await;
        rig.go_to(hour(1)).await;
        assert_eq!(rig.seen_at_least(1).await[0].args, json!({"user": 7}));
    }

    #[on(sqlite, postgres)]
    async fn a_stop_across_a_due_time_gives_one_catch_up_run(backend: Backend) {
        let rig = rig(backend).await;
        rig.declare([hourly("job", Quick)]).await.stop().await.unwrap();
        rig.go_to(hour(1) + 30 * MINUTE).await;
        for _ in 0..2 {
            let node = rig.declare([hourly("job", Quick)]).await;
            rig.settle().await;
            node.stop().await.unwrap();
        }
        assert_eq!(rig.ran("job"), hours([1]));
    }

    #[on(memory, postgres)]
    async fn what_a_pause_covered_runs_only_when_backfilled(backend: Backend) {
        let rig = rig(backend).await;
        let _node = rig.declare([hourly("job", Quick)]).await;
        rig.client().pause(Scope::trigger("job"), Pause::new()).await.unwrap();
        for n in 1..=5 {
            rig.reach(hour(n)).await;
        }
        rig.client().resume(Scope::trigger("job")).await.unwrap();
        rig.settle().await;
        assert_eq!(rig.ran("job"), []);
        rig.client().backfill("job", hour(1), hour(5)).await.unwrap();
        rig.settle().await;
        assert_eq!(rig.ran("job"), hours(1..=5));
    }

    #[on(memory, postgres)]
    async fn a_kind_that_one_node_knows_waits_for_it_and_is_reported(backend: Backend) {
        let rig = rig(backend).await;
        // After each step of the clock, it counts as silent until it checks in.
        let a = rig.node().check_in_interval(SECOND);
        let b = || {
            let handler = |(): (), _: Context| async { Ok(()) };
            rig.node().name("b").handle_kind("novel", Ending::Dropped, handler)
        };
        rig.add([Trigger::with_job(JobDef::of_kind("job", "novel", ()), on_the_hour())]).await;
        let (_a, first) = (rig.start(a).await, rig.start(b()).await);
        rig.reach(hour(1)).await;
        first.stop().await.unwrap();
        rig.go_to(hour(2)).await;
        linger().await;
        let missing = eventually("the status to say so", async || {
            let concerns = rig.client().status().await.unwrap().concerns;
            concerns.into_iter().find(|concern| concern.kind == FindingKind::NoHandler)
        });
        assert_eq!(missing.await.subjects, ["novel"]);
        finding(&rig, FindingKind::NoHandler).await;

        let _b = rig.start(b()).await;
        assert_eq!(rig.recorded("job", 2).await, [Outcome::Succeeded; 2]);
        assert!(rig.history("job").await.iter().all(|run| run.node.as_deref() == Some("b")));
    }

    #[on(memory, postgres)]
    async fn a_hundred_shutdowns_around_a_due_instant_lose_and_double_nothing(backend: Backend) {
        let rig = rig(backend).await;
        let node = || rig.node().declare(hourly("job", Quick).misfire(Misfire::FireAll));
        for n in 1..=100 {
            let node = node().start().await.unwrap();
            rig.go_to(hour(n) - millis(10)).await;
            tokio::time::sleep(millis(fastrand::u64(..20))).await;
            node.stop().await.unwrap();
        }
        let _node = rig.start(node()).await;
        rig.settle().await;
        assert_eq!(rig.ran("job"), hours(1..=100));
        assert_eq!(rig.outcomes("job").await, [Outcome::Succeeded; 100]);
    }
}
