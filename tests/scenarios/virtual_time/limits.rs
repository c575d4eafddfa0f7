//! Rates and fair turns, with their bounds on time.

use campanile::conformance::behaviour::{Held, MINUTE, Quick};
use campanile::{Enqueue, Limit, Rate};

use super::*;

async fn three_hosts(stage: &Stage) -> Vec<Host> {
    let mut hosts = Vec::new();
    for _ in 0..3 {
        hosts.push(stage.host(millis(5), |node| node).await);
    }
    hosts
}

/// When the runs started whose jobs' keys begin so, in order.
fn starts(stage: &Stage, prefix: &str) -> Vec<Timestamp> {
    let seen = stage.seen().into_iter().filter(|run| run.job.starts_with(prefix));
    let mut starts = Vec::from_iter(seen.map(|run| run.started));
    starts.sort_unstable();
    starts
}

#[tokio::test(start_paused = true)]
async fn no_second_exceeds_a_rate_and_a_backlog_uses_nine_tenths_of_it() {
    for scope in ["payments", "kind/quick", "key/tenant"] {
        let stage = Stage::new().await;
        let client = stage.client();
        client.set_limit(scope, Limit::rate(Rate::per_second(50))).await.unwrap();
        let _hosts = three_hosts(&stage).await;
        let job = Enqueue::new(Quick).group("payments");
        let job = if scope == "key/tenant" { job.with_key("tenant", "acme") } else { job };
        client.enqueue_all(vec![job; 2000]).await.unwrap();
        sleep(10 * SECOND).await;

        let asked = stage.now().await;
        client.enqueue(Held).await.unwrap();
        assert!(stage.call().await.cx.started_at() < asked + millis(50), "{scope}");
        sleep(10 * SECOND).await;
        let starts = starts(&stage, "payments/");
        assert!(starts.windows(51).all(|some| some[0] + SECOND <= some[50]), "{scope}");
        assert!(starts.len() >= 20 * 45, "{scope}: {}", starts.len());
    }
}

#[tokio::test(start_paused = true)]
async fn tenants_with_a_limit_each_share_one_rate_and_none_starves() {
    let stage = Stage::new().await;
    let client = stage.client();
    client.set_limit("key/tenant", Limit::cluster(3)).await.unwrap();
    client.set_limit("kind/quick", Limit::rate(Rate::per_second(50))).await.unwrap();
    let _hosts = three_hosts(&stage).await;
    let job = |n| Enqueue::new(Quick).group(&format!("t{}", n % 5)).with_key("tenant", n % 5);
    client.enqueue_all((0..1000).map(job)).await.unwrap();
    sleep(10 * SECOND).await;
    let all = starts(&stage, "t");
    assert!(all.windows(51).all(|some| some[0] + SECOND <= some[50]));
    assert!(all.len() >= 450, "{}", all.len());
    for tenant in 0..5 {
        assert!(starts(&stage, &format!("t{tenant}/")).len() >= 60, "tenant {tenant}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fair_tenant_has_every_slot_alone_and_delays_another_by_one_turn() {
    let stage = Stage::new().await;
    let client = stage.client();
    client.set_limit("key/tenant", Limit::fair()).await.unwrap();
    let _host = stage.host(millis(5), |node| node.slots(10)).await;
    let of = |tenant: &str| Enqueue::new(Held).with_key("tenant", tenant);
    client.enqueue_all(vec![of("big"); 10_000]).await.unwrap();
    let mut calls = stage.calls(10).await;

    client.enqueue_all(vec![of("small"); 5]).await.unwrap();
    sleep(SECOND).await;
    let mut order = String::new();
    for _ in 0..10 {
        calls.remove(0);
        let call = stage.call().await;
        order.push_str(&call.cx.key("tenant").unwrap()[..1]);
        calls.push(call);
    }
    assert!(!order.contains("bb") && order.matches('s').count() == 5, "{order}");
}

#[tokio::test(start_paused = true)]
async fn a_dead_nodes_place_at_a_key_goes_to_its_rerun_and_then_to_the_line() {
    let stage = Stage::new().await;
    let client = stage.client();
    client.set_limit("key/tenant", Limit::cluster(1)).await.unwrap();
    let doomed = stage.plain_host().await;
    let job = |n| Enqueue::of_kind("held", n).with_key("tenant", "acme");
    client.enqueue_all((0..3).map(job)).await.unwrap();
    let first = stage.call().await;
    let _peer = stage.plain_host().await;
    doomed.kill();
    drop(first);
    sleep(MINUTE).await;
    for n in 0..3 {
        assert_eq!(stage.call().await.args, n);
    }
}
