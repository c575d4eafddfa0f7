//! kill -9.

use std::collections::BTreeSet;
use std::time::Duration;

use campanile::inspect::{Paging, RunFilter};
use campanile::{Limit, Misfire, Outcome, Timestamp};
use campanile_cluster_tests::{Plan, Work};
use campanile_tests::eventually;
use tokio::time::sleep;

use crate::rig::*;

#[test]
fn each_misfire_policy_does_its_own_thing_after_a_kill_and_downtime() {
    const PERIOD: Duration = Duration::from_millis(500);
    each(DATABASES, async |backend| {
        let (database, mut plan) = (backend.database().await, Plan::new(SHORT));
        for misfire in [Misfire::FireOnce, Misfire::Skip, Misfire::FireAll] {
            let key = misfire.name();
            let trigger = plan.job(key, Work::UpTo(0), overlapping()).trigger(key, key, every(500));
            trigger.options.misfire = misfire;
            trigger.options.misfire_threshold = Some(millis(1000));
        }
        let cluster = Cluster::new(database, plan);
        let [node] = cluster.start().await;
        cluster.fires_after(Timestamp::now()).await;
        node.kill();
        let killed = Timestamp::now();
        sleep(5 * PERIOD).await;
        let restarted = Timestamp::now();
        cluster.start::<1>().await;
        let history = cluster.verify().await;

        let ran_for_downtime = |job| {
            let instants = runs_of(&history, job).into_iter().map(|run| run.scheduled);
            BTreeSet::from_iter(instants).range(killed..restarted).count()
        };
        let missed = |job: &str| {
            let mut records = history.records.iter().filter(|record| record.job == job);
            let gap = records.find(|record| record.covers(killed + 2 * PERIOD)).unwrap();
            assert_eq!(gap.outcome, Outcome::Missed);
            assert!(gap.first <= killed + PERIOD, "one record stands for the whole gap");
            gap
        };
        assert!(ran_for_downtime("fire-all") >= 5);
        assert_eq!(ran_for_downtime("skip"), 0);
        assert!(missed("skip").last + PERIOD > restarted);

        // The latest missed instant runs, in the claim that gives up on those before it.
        let gap = missed("fire-once");
        assert!(ran_for_downtime("fire-once") <= 1);
        let filter = RunFilter::default().job("fire-once");
        let runs = cluster.client().await.runs(&filter, &Paging::first(Paging::MOST)).await;
        let mut runs = runs.unwrap().items.into_iter().filter(|run| run.attempt == 1);
        let catch_up = runs.find(|run| run.scheduled_at == gap.last + PERIOD).unwrap();
        assert!(catch_up.started_at.unwrap() < catch_up.scheduled_at + PERIOD);
    });
}

#[test]
fn a_groups_limit_holds_across_three_nodes_while_one_is_killed() {
    each(DATABASES, async |backend| {
        let (database, mut plan) = (backend.database().await, Plan::new(SHORT));
        plan.limits.insert("mail".into(), Limit::cluster(2));
        for key in (0..6).map(|number| format!("mail/{number}")) {
            let options = overlapping().takeover_after(plan.lease());
            plan.job(&key, Work::Held, options).trigger(&key, &key, each_second());
        }
        let cluster = Cluster::new(database, plan);
        cluster.start::<3>().await;
        let at_the_limit = async || {
            let mut runs = cluster.runs();
            runs.retain(|run| run.outcome == Outcome::Running);
            (runs.len() >= 2).then_some(runs)
        };
        let runs = eventually("two runs", at_the_limit).await;
        cluster.node(&runs[0].node).kill();
        eventually("the dead node's share to be used again", at_the_limit).await;
        cluster.verify().await;
    });
}

#[test]
fn no_occurrence_is_lost_when_the_busiest_node_is_killed_just_before_it() {
    each(DATABASES, async |backend| {
        let (database, mut plan) = (backend.database().await, Plan::new(SHORT));
        for key in (0..10).map(|number| format!("job-{number}")) {
            plan.job(&key, Work::UpTo(50), overlapping()).trigger(&key, &key, each_second());
        }
        let cluster = Cluster::new(database, plan);
        let mut nodes = cluster.start::<3>().await;
        // The later kills fall into the claim or the runs.
        for offset in [900, 900, 995, 1005, 1015, 1030] {
            let into_second = Timestamp::now().as_millisecond() as u64 % 1000;
            sleep(millis((offset + 1000 - into_second) % 1000)).await;
            let busiest = nodes.iter_mut().max_by_key(|node| node.runs().len()).unwrap();
            busiest.kill();
            [*busiest] = cluster.start().await;
            sleep(millis(200)).await;
        }
        cluster.verify().await;
    });
}

#[test]
fn every_trigger_advances_after_random_kills_and_restarts() {
    each(DATABASES, async |backend| {
        let (database, mut plan) = (backend.database().await, ticks(SHORT, 10, every(300)));
        plan.job("slow", Work::UpTo(500), overlapping()).trigger("slow", "slow", every(200));
        let cluster = Cluster::new(database, plan);
        // The first kills fall into the migration.
        let mut nodes = [(); 3].map(|()| cluster.spawn(Setup::default()));
        for kills in 0..40 {
            sleep(millis(fastrand::u64(..(20 + 10 * kills).min(200)))).await;
            let victim = &mut nodes[fastrand::usize(..3)];
            victim.kill();
            *victim = cluster.spawn(Setup::default());
        }
        for node in nodes {
            node.ready().await;
        }
        cluster.verify().await;
    });
}
