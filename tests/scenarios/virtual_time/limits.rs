//! Rates and fair turns, with their bounds on time.

use campanile::conformance::behaviour::{Held, MINUTE, Quick};
use campanile::{Enqueue, Limit, LimitScope, Rate};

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

#[tokio::test(start_paused = true)]
async fn a_tenant_at_its_limit_holds_up_no_other_at_a_wider_key() {
    for (wide, limit) in [("a", Limit::rate(Rate::per_second(50))), ("z", Limit::cluster(50))] {
        let stage = Stage::new().await;
        let client = stage.client();
        client.set_limit("key/tenant", Limit::cluster(3)).await.unwrap();
        client.set_limit(LimitScope::key(wide), limit).await.unwrap();
        let _hosts = three_hosts(&stage).await;
        let of = |tenant| Enqueue::new(Held).with_key("tenant", tenant).with_key(wide, "shared");
        client.enqueue_all(vec![of("big"); 20]).await.unwrap();
        let _running = stage.calls(3).await;
        client.enqueue(of("small")).await.unwrap();
        assert_eq!(stage.call().await.cx.key("tenant"), Some("small"));
    }
}

#[tokio::test(start_paused = true)]
async fn fair_tenants_take_turns_at_another_keys_rate() {
    let stage = Stage::new().await;
    let client = stage.client();
    client.set_limit("key/tenant", Limit::fair()).await.unwrap();
    client.set_limit("key/provider", Limit::rate(Rate::per_second(2))).await.unwrap();
    let _hosts = three_hosts(&stage).await;
    let of = |it| Enqueue::new(Quick).group(it).with_key("tenant", it).with_key("provider", "one");
    client.enqueue_all(vec![of("big"); 200]).await.unwrap();
    sleep(SECOND).await;
    client.enqueue_all(vec![of("small"); 200]).await.unwrap();
    sleep(20 * SECOND).await;
    let counts = ["big/", "small/"].map(|tenant| starts(&stage, tenant).len());
    assert!(counts.iter().all(|&count| count >= 16), "{counts:?}");
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_is_called_as_its_job_starts_keeps_its_turn_when_that_run_ends() {
    let stage = Stage::new().await;
    let client = stage.client();
    client.set_limit("key/tenant", Limit::rate(Rate::per_minute(2))).await.unwrap();
    // With one slot and no latency, no claim touches the trigger before the retry's end is recorded.
    let _host = stage.host(Duration::ZERO, |node| node.slots(1)).await;
    client.enqueue(Enqueue::new(Quick).with_key("tenant", "acme")).await.unwrap();
    let report = Trigger::every("report", 2 * SECOND, Held).retries(1);
    client.add(report.with_key("tenant", "acme")).await.unwrap();
    let overrunning = stage.call().await;
    sleep(5 * SECOND).await;
    overrunning.fail("once");
    // Its retry and its trigger now wait for the rate, in that order.
    sleep(30 * SECOND).await;
    client.set_limit("key/tenant", Limit::rate(Rate::per_minute(10))).await.unwrap();
    stage.call().await.succeed();
    sleep(SECOND).await;
    assert_eq!(starts(&stage, "report").len(), 3);
}

#[tokio::test(start_paused = true)]
async fn limits_that_change_the_order_of_keys_in_use_strand_no_job() {
    const KEYS: [&str; 3] = ["a", "b", "c"];
    for seed in 0..10 {
        let (stage, mut rng) = (Stage::new().await, fastrand::Rng::with_seed(seed));
        let client = stage.client();
        let _hosts = three_hosts(&stage).await;
        for _ in 0..20 {
            let rate = Limit::rate(Rate::per_second(rng.u32(1..6)));
            let limit = rate.with_cluster(rng.u32(1..4)).with_fair(rng.bool());
            client.set_limit(LimitScope::key(KEYS[rng.usize(..3)]), limit).await.unwrap();
            let job = |_| {
                let plain = Enqueue::new(Quick).group("keyed");
                KEYS.iter().fold(plain, |job, key| job.with_key(key, rng.u8(..3)))
            };
            client.enqueue_all(Vec::from_iter((0..4).map(job))).await.unwrap();
            sleep(millis(rng.u64(..400))).await;
        }
        sleep(2 * MINUTE).await;
        assert_eq!(starts(&stage, "keyed/").len(), 80, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hold_is_bounded_and_lifted_with_its_limit() {
    let stage = Stage::new().await;
    let client = stage.client();
    client.set_limit("key/tenant", Limit::rate(Rate::per_second(50))).await.unwrap();
    let _host = stage.plain_host().await;
    let job = Enqueue::new(Held).with_key("tenant", "acme");
    client.enqueue(job.clone()).await.unwrap();
    let first = stage.call().await;
    let hold = |minutes| first.cx.hold_rate("key/tenant", minutes * MINUTE);
    assert!(hold(u32::MAX).await.unwrap_err().to_string().contains("at most 24 hours"));
    hold(600).await.unwrap();
    client.enqueue(job).await.unwrap();
    sleep(MINUTE).await;
    assert_eq!(stage.seen().len(), 1);

    client.set_limit("key/tenant", Limit::default()).await.unwrap();
    sleep(SECOND).await;
    assert_eq!(stage.seen().len(), 2);
    assert!(hold(1).await.unwrap_err().to_string().contains("not under a limit"));
}

#[tokio::test(start_paused = true)]
async fn a_job_that_was_called_keeps_its_place_when_a_retry_goes_ahead_of_it() {
    let stage = Stage::new().await;
    let (client, host) = (stage.client(), stage.plain_host().await);
    let first = Enqueue::new(Held).retries(1).backoff(SECOND, SECOND).strict_order(true);
    client.enqueue(first.with_key("tenant", "acme")).await.unwrap();
    let call = stage.call().await;
    client.standby(host.node.name()).await.unwrap();
    for group in ["second", "third"] {
        client.enqueue(Enqueue::new(Quick).group(group).with_key("tenant", "acme")).await.unwrap();
        sleep(SECOND).await;
    }
    call.fail("no");
    sleep(5 * SECOND).await;
    client.activate(host.node.name()).await.unwrap();
    let seen = stage.seen_at_least(4).await;
    assert!(seen[2].job.starts_with("second/") && seen[3].job.starts_with("third/"), "{seen:?}");
}
