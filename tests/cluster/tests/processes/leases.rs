//! Long runs, and the nodes that hold them.

use campanile::inspect::NodeState;
use campanile::{Outcome, Timestamp};
use campanile_cluster_tests::{Plan, Work};
use campanile_tests::{Backend, PATIENCE, eventually};

use crate::rig::*;

#[test]
fn a_node_that_is_cut_off_ends_its_run_before_a_peer_starts_it_and_its_late_result_is_refused() {
    each(SERVERS, async |backend| {
        let (database, mut plan) = (backend.database().await, ticks(SHORT, 1, every(200)));
        for (key, options) in [("alone", exclusive()), ("late", overlapping())] {
            let options = options.takeover_after(plan.lease());
            plan.job(key, Work::Held, options).trigger(key, key, at_once());
        }
        let cluster = Cluster::new(database, plan);
        let [a] = cluster.start().await;
        let (alone, late) = (cluster.running("alone").await, cluster.running("late").await);
        a.relay().refuse();
        let [b] = cluster.start().await;
        for key in [alone.key, late.key] {
            cluster.run("a takeover", |run| run.key == key && run.node == b.name).await;
        }
        let ended = |run: &_| is_same(run, &alone) && run.outcome != Outcome::Running;
        cluster.run("the fenced run to end", ended).await;
        cluster.release();
        let succeeds = |run: &_| is_same(run, &late) && run.outcome == Outcome::Succeeded;
        cluster.run("a success that comes too late", succeeds).await;

        assert_eq!(cluster.info(&a).await.state, NodeState::Dead);
        a.relay().heal();
        eventually("it to rejoin", async || cluster.info(&a).await.state == NodeState::Live).await;
        b.terminate();
        a.fires().await;
        let history = cluster.verify().await;
        let fenced = history.executions.iter().find(|run| is_same(run, &alone)).unwrap();
        assert_ne!(fenced.outcome, Outcome::Succeeded);
        let mut records = history.records.iter();
        let refused = records.find(|record| record.job == "late" && record.number == late.token);
        assert_eq!(refused.unwrap().outcome, Outcome::Interrupted);
    });
}

#[test]
fn a_node_that_is_told_to_stop_checks_in_until_its_long_job_is_done() {
    each(DATABASES, async |backend| {
        let (database, mut plan) = (backend.database().await, ticks(SHORT / 2, 1, every(200)));
        // So that a check-in which the machine holds up does not cost the run.
        let options = exclusive().takeover_after(PATIENCE);
        plan.job("long", Work::Held, options).trigger("long", "long", at_once());
        let cluster = Cluster::new(database, plan);
        let [a] = cluster.start().await;
        cluster.running("long").await;
        cluster.start::<1>().await;
        a.terminate();
        let later = Timestamp::now() + 3 * cluster.plan.lease();
        eventually("later check-ins", async || {
            cluster.info(&a).await.checked_in_at.unwrap() > later
        })
        .await;
        cluster.release();
        assert!(a.exited().await.success());
        let history = cluster.verify().await;
        let runs = runs_of(&history, "long");
        assert_eq!((runs.len(), runs[0].outcome), (1, Outcome::Succeeded));
    });
}

#[test]
fn an_exclusive_run_is_held_for_many_leases_and_moves_when_its_node_is_killed() {
    each(DATABASES, async |backend| {
        let (database, mut plan) = (backend.database().await, Plan::new(SHORT));
        let lease = plan.lease();
        // Less than the run lasts, and more than a busy machine delays a check-in.
        let wait = 3 * lease;
        plan.job("long", Work::Held, exclusive().takeover_after(wait));
        plan.trigger("long", "long", each_second());
        let cluster = Cluster::new(database, plan);
        cluster.start::<3>().await;
        let old = cluster.run("a run to last four leases", |run| {
            run.outcome == Outcome::Running && run.during.start + 4 * lease < Timestamp::now()
        });
        let old = old.await;
        let holder = cluster.node(&old.node);
        let killed = Timestamp::now();
        holder.kill();
        let next = cluster.run("the next run", |run| run.token > old.token).await;
        assert!(next.key == old.key && next.attempt > old.attempt, "{next} after {old}");
        // On one host a death is known at once. A node that checks in late ends its run itself.
        let died_with_it = |run: &_| is_same(run, &old) && killed <= run.during.end;
        if backend != Backend::Sqlite && holder.runs().iter().any(died_with_it) {
            assert!(next.during.start >= cluster.info(&holder).await.checked_in_at.unwrap() + wait);
        }
        cluster.verify().await;
    });
}
