//! A PostgreSQL replica is promoted under nodes whose URL names both servers.

use std::time::Duration;

use campanile::inspect::{Paging, RunFilter};
use campanile::{Outcome, Timestamp};
use campanile_cluster_tests::{Plan, Work};
use campanile_simulation::history::Execution;
use campanile_simulation::read_records;
use campanile_tests::{Replicated, Replication, eventually};

use crate::rig::*;

/// Longer than any failover of these tests.
const TAKEOVER: Duration = Duration::from_secs(240);

#[tokio::test]
async fn three_nodes_follow_a_synchronous_replica_and_lose_nothing() {
    let pair = Replicated::new(Replication::Synchronous).await;
    let mut plan = ticks(SHORT, 12, every(300));
    plan.job("long", Work::Held, exclusive().takeover_after(TAKEOVER));
    plan.trigger("long", "long", at_once());
    let cluster = Cluster::new(pair.database(), plan);
    let nodes = cluster.start::<3>().await;
    cluster.running("long").await;

    pair.fail_over().await;
    let promoted = Timestamp::now();
    for node in &nodes {
        let is_back = async || cluster.info(node).await.checked_in_at > Some(promoted);
        eventually("a check-in on the new primary", is_back).await;
    }
    let history = cluster.verify().await;
    let outcomes = Vec::from_iter(runs_of(&history, "long").iter().map(|run| run.outcome));
    assert_eq!(outcomes, [Outcome::Succeeded]);
}

/// What the store says has become of a run.
async fn on_record(cluster: &Cluster, run: &Execution) -> Option<Outcome> {
    let records = read_records(cluster.client().await).await.ok()?;
    let own = records.iter().find(|record| (&record.job, record.number) == (&run.job, run.token));
    own.map(|record| record.outcome)
}

#[tokio::test]
async fn runs_whose_ends_the_replica_missed_end_there_too_and_free_their_keys() {
    let (pair, mut plan) = (Replicated::new(Replication::Asynchronous).await, Plan::new(SHORT));
    let jobs = ["a", "b", "c"];
    for job in jobs {
        let options = exclusive().exclusive_key(job).takeover_after(TAKEOVER);
        plan.job(job, Work::Held, options).trigger(job, job, every(1000));
    }
    let cluster = Cluster::new(pair.database(), plan);
    cluster.start::<3>().await;
    let mut held = Vec::new();
    for job in jobs {
        held.push(cluster.running(job).await);
    }

    let complete_at = Timestamp::now();
    pair.catch_up().await;
    pair.link().stall();
    cluster.release();
    let have_succeeded = async || {
        for run in &held {
            let has_succeeded = async || on_record(&cluster, run).await == Some(Outcome::Succeeded);
            eventually("a run's end to be on record", has_succeeded).await;
        }
    };
    have_succeeded().await;
    let replica = campanile::Client::new(pair.database_on(pair.replica()).store().await);
    let (running, all) = (RunFilter::default().outcome(Outcome::Running), Paging::first(10));
    assert_eq!(replica.runs(&running, &all).await.unwrap().items.len(), jobs.len());

    cluster.fail_over_behind(&pair, complete_at).await;
    have_succeeded().await;
    let history = cluster.verify().await;
    for run in &held {
        assert_eq!(history.executions.iter().filter(|other| other.key == run.key).count(), 1);
    }
}

#[tokio::test]
async fn a_run_whose_claim_the_replica_missed_holds_its_job_again_or_is_stopped() {
    let (pair, mut plan) = (Replicated::new(Replication::Asynchronous).await, Plan::new(SHORT));
    plan.job("long", Work::Held, exclusive().takeover_after(TAKEOVER));
    plan.trigger("long", "long", every(1000));
    let cluster = Cluster::new(pair.database(), plan);
    let nodes = cluster.start_as([Setup { standby: true, ..Setup::default() }; 3]).await;

    let complete_at = Timestamp::now();
    pair.catch_up().await;
    pair.link().stall();
    for node in &nodes {
        cluster.client().await.activate(&node.name).await.unwrap();
    }
    cluster.running("long").await;
    cluster.fail_over_behind(&pair, complete_at).await;

    eventually("one run at work, and on record as that", async || {
        let mut at_work = cluster.runs();
        at_work.retain(|run| run.outcome == Outcome::Running);
        let [only] = &at_work[..] else { return false };
        on_record(&cluster, only).await == Some(Outcome::Running)
    })
    .await;
    cluster.verify().await;
}
