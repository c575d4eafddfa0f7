//! The jobs file that the README has people try first.

use std::collections::BTreeSet;

use campanile_tests::eventually;

use super::sandbox::Sandbox;

#[tokio::test]
async fn started_twice_at_once_it_stores_each_trigger_once_and_runs_each_occurrence_once() {
    let sandbox = Sandbox::with_jobs(include_str!("../../../examples/jobs.toml"));
    let (mut a, mut b) = tokio::join!(sandbox.node(), sandbox.node());
    let greetings = || {
        let runs = sandbox.json(&["runs", "list"]).into_iter();
        let greetings = runs.filter(|run| run["job"] == "hello" && run["outcome"] == "succeeded");
        Vec::from_iter(greetings.map(|run| run["scheduled_at"].to_string()))
    };
    eventually("two greetings", async || greetings().len() >= 2).await;
    tokio::join!(a.stop(), b.stop());

    let (instants, logs) = (greetings(), a.log() + &b.log());
    assert_eq!(BTreeSet::from_iter(&instants).len(), instants.len());
    assert_eq!(logs.matches("hello from").count(), instants.len(), "{logs}");
    assert_eq!(sandbox.json(&["triggers", "list"]).len(), 3);
    assert_eq!(sandbox.json(&["nodes", "list"]).len(), 2);
}
