//! A declarer that is down is not a job that was removed.

use campanile::conformance::behaviour::{HOUR, MINUTE, Quick, hourly};
use campanile::inspect::TriggerState::{Active, Orphaned, Paused, Unattended};
use campanile::inspect::{ImportOptions, JobState};
use campanile::{Client, Declarations, Pause, Scope};

use super::*;

/// Declares hourly triggers with these keys.
fn declaring(keys: &[&str]) -> impl FnOnce(Builder<()>) -> Builder<()> {
    let all: Declarations = keys.iter().map(|key| hourly(key, Quick)).collect();
    move |node| node.declare_all(all)
}

#[tokio::test(start_paused = true)]
async fn a_restart_over_the_instant_drops_no_fire() {
    let stage = Stage::new().await;
    let a = stage.named("a", declaring(&["backup"])).await;
    let b = stage.named("b", declaring(&["report"])).await;
    stage.sleep_until(hour(1) - 2 * SECOND).await;
    a.node.stop().await.unwrap();
    sleep(4 * SECOND).await;
    let a = stage.named("a", declaring(&["backup"])).await;
    assert_eq!(stage.verdict(&[&a, &b]).await, [""; 0]);
    assert_eq!(stage.ran("backup"), [hour(1)]);
}

#[tokio::test(start_paused = true)]
async fn an_unattended_trigger_fails_the_verdict_once_overdue_and_is_pruned_only_by_name() {
    let stage = Stage::new().await;
    let a = stage.named("a", declaring(&["backup", "paused"])).await;
    let b = stage.named("b", declaring(&["report"])).await;
    let client = stage.client();
    client.pause(Scope::trigger("paused"), Pause::new()).await.unwrap();
    a.node.stop().await.unwrap();
    assert_eq!(stage.verdict(&[&b]).await, ["note unattended backup paused"]);
    stage.sleep_until(hour(1) + MINUTE).await;
    let overdue = ["error unattended backup paused", "error overdue-triggers backup"];
    assert_eq!(stage.verdict(&[&b]).await, overdue);
    let said = stage.explained("backup").await;
    assert!(said.contains(r#"no live node declares it. The last was "a"."#), "{said}");

    assert_eq!(client.prune().await.unwrap(), [""; 0]);
    assert_eq!(stage.trigger("paused").await.state, Paused);
    let named = ["backup", "paused", "report"].map(String::from);
    assert_eq!(client.prune_keys(&named).await.unwrap(), ["backup", "paused"]);
    assert_eq!(stage.verdict(&[&b]).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_dead_node_is_missed_for_its_triggers_until_another_starts_in_its_place() {
    let stage = Stage::new().await;
    let a = stage.named("a", declaring(&["backup"])).await;
    let b = stage.named("b", declaring(&["report"])).await;
    a.kill();
    sleep(LEASE).await;
    assert_eq!(stage.verdict(&[&b]).await, ["error dead-node a", "note unattended backup"]);

    // It is no longer listed by then, but the evidence is kept.
    sleep(3 * HOUR).await;
    assert_eq!(stage.client().nodes().await.unwrap().len(), 1);
    let _a = stage.named("a", declaring(&[])).await;
    assert_eq!(stage.verdict(&[&b]).await, ["note orphans backup"]);
    sleep(10 * MINUTE).await;
    let nodes = stage.keys(campanile::store::Space::NODE, Default::default()).await;
    assert_eq!(nodes.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_rolling_deploy_retires_a_trigger_when_its_last_old_node_has_gone() {
    let stage = Stage::new().await;
    let (old, new) = (["one", "two", "dropped"], ["one", "two"]);
    let first = stage.named("pod-1", declaring(&old)).await;
    let second = stage.named("pod-2", declaring(&old)).await;
    let _third = stage.named("pod-3", declaring(&new)).await;
    first.node.stop().await.unwrap();
    sleep(MINUTE).await;
    assert_eq!(stage.trigger("dropped").await.state, Active);
    second.kill();
    sleep(MINUTE).await;
    assert_eq!(stage.trigger("dropped").await.state, Orphaned);
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_moved_to_another_node_waits_for_that_one() {
    let stage = Stage::new().await;
    let from = stage.named("from", declaring(&["moved"])).await;
    let to = stage.named("to", declaring(&["moved"])).await;
    from.node.redeclare(Declarations::new()).await.unwrap();
    to.node.stop().await.unwrap();
    sleep(MINUTE).await;
    assert_eq!(stage.trigger("moved").await.state, Unattended);
}

#[tokio::test(start_paused = true)]
async fn overdue_alerts_go_on_for_an_unattended_job_and_not_for_a_retired_one() {
    let stage = Stage::new().await;
    let watched = |key| hourly(key, Quick).must_succeed_within(2 * HOUR).on_failure("alarm");
    let _b = stage.named("b", |node| node.declare_job(JobDef::new("alarm", Quick))).await;
    let a = stage.named("a", |node| node.declare(watched("job"))).await;
    stage.sleep_until(hour(1) + MINUTE).await;
    a.node.stop().await.unwrap();
    stage.sleep_until(hour(3) + MINUTE).await;
    assert_eq!(stage.ran("alarm").len(), 1);

    let a = stage.named("a", |node| node).await;
    stage.sleep_until(hour(9) + MINUTE).await;
    assert_eq!(stage.verdict(&[&a]).await, ["note orphans job"]);
    a.node.redeclare([watched("job")].into_iter().collect()).await.unwrap();
    assert_eq!(stage.verdict(&[&a]).await, [""; 0]);
    assert_eq!((stage.ran("job"), stage.ran("alarm").len()), (vec![hour(1)], 1));

    a.node.stop().await.unwrap();
    stage.sleep_until(hour(11) + 2 * MINUTE).await;
    assert_eq!(stage.ran("alarm").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn what_is_retired_stays_so_through_an_edit_and_an_export() {
    let stage = Stage::new().await;
    let a =
        stage.named("a", |node| declaring(&["job"])(node.declare_job(JobDef::new("bare", Quick))));
    a.await.node.redeclare(Declarations::new()).await.unwrap();
    let client = stage.client();
    client.reschedule("job", Timing::new(Schedule::every(MINUTE))).await.unwrap();
    assert_eq!(stage.trigger("job").await.state, Orphaned);
    assert_eq!(client.job("bare").await.unwrap().job.state, JobState::Orphaned);

    let copy = Client::new(RamStore::new());
    copy.import(&client.export().await.unwrap(), &ImportOptions::default()).await.unwrap();
    assert_eq!(copy.orphans().await.unwrap(), ["bare", "job"]);
}
