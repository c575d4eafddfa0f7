//! Clusters to which nothing happens.

use campanile::inspect::NodeState;
use campanile::{Misfire, Timestamp};
use campanile_cluster_tests::{Plan, Work};
use campanile_simulation::{Promise, check};
use campanile_tests::{Backend, PATIENCE, eventually};

use crate::rig::*;

/// Under `fire-all` the checker excuses no occurrence, however slow the machine.
fn fifty_triggers() -> Plan {
    let mut plan = ticks(LONG, 50, each_second());
    plan.triggers.values_mut().for_each(|trigger| trigger.options.misfire = Misfire::FireAll);
    plan
}

async fn fire_for_some_seconds(cluster: &Cluster) {
    for _ in 0..2 {
        cluster.fires_after(Timestamp::now()).await;
    }
    let history = cluster.verify().await;
    assert_undisturbed(&history);
    let all_run = cluster.plan.triggers.values().all(|it| it.options.misfire == Misfire::FireAll);
    assert!(!all_run || history.records.len() == history.executions.len());
}

#[test]
fn three_nodes_run_each_occurrence_of_fifty_triggers_once() {
    each(DATABASES, async |backend| {
        let cluster = Cluster::new(backend.database().await, fifty_triggers());
        cluster.start::<3>().await;
        fire_for_some_seconds(&cluster).await;
    });
}

#[test]
fn three_nodes_migrate_and_fire_through_pgbouncer_and_leave_no_lock() {
    each([Backend::Postgres], async |backend| {
        let database = backend.database().await;
        let (_pgbouncer, pooled) = database.pooled(&["default_pool_size = 5"]).await;
        let cluster = Cluster::new(pooled, fifty_triggers());
        cluster.start::<3>().await;
        fire_for_some_seconds(&cluster).await;
        let no_lock = "DO $$ BEGIN ASSERT NOT EXISTS (SELECT FROM pg_locks JOIN pg_database d \
            ON database = d.oid WHERE locktype = 'advisory' AND datname = current_database()); END $$";
        database.execute(no_lock).await;
    });
}

#[test]
fn an_exclusive_job_with_several_triggers_never_overlaps_itself() {
    each(DATABASES, async |backend| {
        let (database, mut plan) = (backend.database().await, Plan::new(LONG));
        plan.job("backup", Work::UpTo(100), exclusive());
        for key in ["a", "b", "c", "d", "e"] {
            plan.trigger(key, "backup", every(200));
        }
        let cluster = Cluster::new(database, plan);
        cluster.start::<3>().await;
        fire_for_some_seconds(&cluster).await;
    });
}

#[test]
fn nodes_whose_clocks_are_minutes_out_fire_by_the_stores_and_show_their_skew() {
    each(SERVERS, async |backend| {
        let (database, mut plan) = (backend.database().await, ticks(SHORT, 5, every(200)));
        // Far less than the skew, and more than a busy machine delays a check-in.
        let patient = exclusive().takeover_after(PATIENCE);
        plan.jobs.values_mut().for_each(|job| job.options = patient.clone());
        plan.job("long", Work::Held, patient).trigger("long", "long", at_once());
        let cluster = Cluster::new(database, plan);
        let skews = [300, 0, -300];
        let nodes = cluster.start_as(skews.map(|skew| Setup { skew, ..Setup::default() })).await;
        // Long enough for each to judge the others.
        cluster.fires_after(Timestamp::now() + 2 * cluster.plan.lease()).await;
        for (node, skew) in nodes.iter().zip(skews) {
            eventually("a live node that shows its skew", async || {
                let info = cluster.info(node).await;
                info.state == NodeState::Live && (info.skew_ms - skew * 1000).abs() < 5000
            })
            .await;
        }
        cluster.release();
        let [ahead, exact, behind] = &nodes;
        ahead.fires().await;
        ahead.terminate();
        exact.terminate();
        behind.fires().await;
        assert_undisturbed(&cluster.verify().await);
    });
}

/// Shows that the journals reach the checker.
#[test]
fn nodes_that_do_not_share_a_store_are_caught_overlapping_and_firing_twice() {
    each([Backend::Sqlite], async |backend| {
        let mut plan = Plan::new(LONG);
        plan.job("job", Work::Held, exclusive()).trigger("job", "job", at_once());
        let one = Cluster::new(backend.database().await, plan.clone());
        let other = Cluster::new(backend.database().await, plan);
        for cluster in [&one, &other] {
            cluster.start::<1>().await;
            cluster.running("job").await;
        }
        let mut history = one.history(Timestamp::now()).await;
        history.executions.extend(other.runs());
        history.faults.clear();
        let broken =
            Vec::from_iter(check(&history, &Default::default()).into_iter().map(|it| it.promise));
        assert!(broken.contains(&Promise::Alone) && broken.contains(&Promise::Once), "{broken:?}");
    });
}
