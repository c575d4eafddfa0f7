use serde::{Deserialize, Serialize};

use super::{Held, Quick, Rig, hour, hourly, hours, linger, on_the_hour};
use crate::{Context, Enqueue, Error, Job, JobDef, JobEnd, Limit, Trigger};

#[derive(Serialize, Deserialize)]
struct Successor(u32);

impl Job for Successor {
    const KIND: &str = "renamed";
    const FORMER_KINDS: &[&str] = &["former"];
}

pub(crate) async fn a_kind_waits_for_a_node_that_knows_it_also_by_a_former_name(rig: Rig) {
    let client = rig.client();
    let stranded = client.enqueue(Enqueue::of_kind("former", 20).priority(9)).await.unwrap();
    let _old = rig.start(rig.node().slots(1)).await;
    client.wait::<()>(client.enqueue(Quick).await.unwrap()).await.unwrap();
    assert_eq!(rig.outcomes(&stranded.key).await, []);

    let new = rig.node().handle(|Successor(n), _: Context| async move { Ok(n + 1) });
    let _new = rig.start(new).await;
    assert_eq!(client.wait(&stranded).await.unwrap(), JobEnd::Succeeded(21));
}

pub(crate) async fn a_job_that_requires_a_tag_runs_only_where_that_is(rig: Rig) {
    rig.add([hourly("render", Quick).requires_tag("gpu"), hourly("any", Quick)]).await;
    let _plain = rig.start(rig.node().name("plain").tags(["disk"])).await;
    rig.go_to(hour(1)).await;
    rig.seen_at_least(1).await;
    linger().await;
    assert_eq!(rig.ran("render"), []);
    let _tagged = rig.start(rig.node().name("tagged").tags(["disk", "gpu"])).await;
    let seen = rig.seen_at_least(2).await;
    assert_eq!((&*seen[1].job, &*seen[1].node), ("render", "tagged"));
}

pub(crate) async fn a_job_that_is_given_another_kind_goes_to_other_nodes_with_all_its_triggers(
    rig: Rig,
) {
    let client = rig.client();
    client.add_job(JobDef::of_kind("job", "unknown", ())).await.unwrap();
    rig.add(["job", "second"].map(|key| Trigger::for_job(key, "job", on_the_hour()))).await;
    client.run_now("job").await.unwrap();
    let _node = rig.worker().await;
    client.add_job(JobDef::new("job", Quick).replace()).await.unwrap();
    rig.reach(hour(1)).await;
    assert_eq!(rig.ran("job").len(), 3);
}

pub(crate) async fn a_local_job_runs_only_where_it_is_declared_and_takes_no_arguments(rig: Rig) {
    let client = rig.client();
    let owner = || rig.node().name("owner").declare_job(JobDef::new("script", Quick).local());
    rig.start(owner()).await.stop().await.unwrap();
    let _other = rig.start(rig.node().name("other")).await;
    let refused = client.run_now_with("script", "rm").await;
    assert!(matches!(refused, Err(Error::Invalid(_))), "{refused:?}");
    client.run_now("script").await.unwrap();
    rig.settle().await;
    assert!(rig.seen().is_empty());
    let _owner = rig.start(owner()).await;
    assert_eq!(rig.seen_at_least(1).await[0].node, "owner");
}

pub(crate) async fn a_groups_limit_holds_across_the_cluster_and_delays_no_other_group(rig: Rig) {
    let client = rig.client();
    client.set_limit("heavy", Limit::cluster(2)).await.unwrap();
    rig.add((0..3).map(|n| hourly(&format!("heavy/{n}"), Held))).await;
    client.enqueue_all((0..2).map(|_| Enqueue::new(Held).group("heavy"))).await.unwrap();
    rig.add([hourly("light", Quick)]).await;
    rig.go_to(hour(1)).await;
    let _nodes = (rig.worker().await, rig.worker().await);
    let mut calls = rig.calls(2).await;
    rig.recorded("light", 1).await;
    linger().await;
    rig.assert_no_call();

    calls.pop();
    calls.push(rig.call().await);
    linger().await;
    rig.assert_no_call();
    client.set_limit("heavy", Limit::default()).await.unwrap();
    rig.calls(2).await;
    assert_eq!(rig.ran("light"), hours([1]));
}

pub(crate) async fn a_declared_limit_per_node_also_covers_what_was_queued_before(rig: Rig) {
    rig.client().enqueue_all((0..5).map(|_| Held)).await.unwrap();
    let node = |name| rig.node().name(name).limit("held", Limit::per_node(1));
    let _nodes = (rig.start(node("a")).await, rig.start(node("b")).await);
    let calls = rig.calls(2).await;
    assert_ne!(calls[0].cx.node_name(), calls[1].cx.node_name());
    linger().await;
    rig.assert_no_call();
    let refused = rig.client().set_limit("held", Limit::cluster(9)).await;
    assert!(matches!(refused, Err(Error::Declared { .. })), "{refused:?}");
    drop(calls);
    for _ in 0..3 {
        rig.call().await.succeed();
    }
}
