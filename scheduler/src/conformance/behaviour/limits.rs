use serde_json::{Value, json};

use super::{HOUR, Held, MINUTE, Quick, Rig, hour, hourly, linger, until};
use crate::inspect::{Hold, Reached};
use crate::store::{Flags, Space};
use crate::{Enqueue, Error, Limit, LimitScope, Pause, Rate, Scope};

const TENANT: &str = "key/tenant";

fn of_tenant(kind: &str, tenant: impl std::fmt::Display, args: Value) -> Enqueue {
    Enqueue::of_kind(kind, args).with_key("tenant", tenant)
}

fn numbered(tenant: &str, count: u32) -> impl Iterator<Item = Enqueue> {
    (0..count).map(move |n| of_tenant("held", tenant, json!(n)))
}

async fn holds(rig: &Rig, job: &str) -> Vec<Hold> {
    rig.client().explain(job, None).await.unwrap().holds
}

async fn waits_for(rig: &Rig) -> Vec<String> {
    rig.client().queues().await.unwrap().into_iter().flat_map(|queue| queue.waits_for).collect()
}

pub(crate) async fn a_keys_limit_holds_for_each_value_and_can_be_changed_in_use(rig: Rig) {
    let client = rig.client();
    client.set_limit(TENANT, Limit::cluster(2)).await.unwrap();
    let jobs = client.enqueue_all(numbered("acme", 5).chain(numbered("bolt", 3))).await.unwrap();
    let _nodes = (rig.worker().await, rig.worker().await);
    let mut calls = rig.calls(4).await;
    rig.settle().await;
    rig.assert_no_call();
    assert_eq!(calls.iter().filter(|call| call.cx.key("tenant") == Some("acme")).count(), 2);
    assert!(calls.iter().all(|call| call.args == 0 || call.args == 1));

    let held = holds(&rig, &jobs[4].key).await;
    assert!(
        matches!(&held[..], [Hold::Limit { scope, value: Some(value), reached: Reached::Runs, .. }]
            if *scope == LimitScope::key("tenant") && value == "acme"),
        "{held:?}"
    );
    assert_eq!(waits_for(&rig).await, [TENANT]);
    assert_eq!(client.limits().await.unwrap()[0].running, 4);

    client.set_limit(TENANT, Limit::cluster(3)).await.unwrap();
    calls.extend(rig.calls(2).await);
    client.set_limit(TENANT, Limit::cluster(1)).await.unwrap();
    let last = calls.iter().rposition(|call| call.cx.key("tenant") == Some("acme")).unwrap();
    let last = calls.swap_remove(last);
    drop(calls);
    rig.settle().await;
    rig.assert_no_call();
    last.succeed();
    for n in 3..5 {
        assert_eq!(rig.call().await.args, n);
    }
    let is_idle = async || rig.keys(Space::GATE, Flags::empty()).await.is_empty().then_some(());
    until("nothing to be stored for idle keys", is_idle).await;
}

pub(crate) async fn the_jobs_of_a_key_start_in_the_order_in_which_they_were_enqueued(rig: Rig) {
    let _nodes = (rig.worker().await, rig.worker().await);
    let (client, keys, each) = (rig.client(), 12, 15);
    for part in 0..3 {
        let job = |n: usize| {
            Enqueue::of_kind("quick", [n % keys, n / keys]).exclusive_key(&(n % keys).to_string())
        };
        client.enqueue_all((part * 60..part * 60 + 60).map(job)).await.unwrap();
    }
    let seen = rig.seen_at_least(keys * each).await;
    for key in 0..keys {
        let order = seen.iter().filter(|run| run.args[0] == key).map(|run| run.args[1].clone());
        assert_eq!(Vec::from_iter(order), Vec::from_iter(0..each), "key {key}");
    }
}

pub(crate) async fn a_retry_holds_back_those_behind_it_only_in_strict_order(rig: Rig) {
    let client = rig.client();
    client.set_limit(TENANT, Limit::cluster(1)).await.unwrap();
    let _node = rig.worker().await;
    let patient = |job: Enqueue| job.backoff(HOUR, HOUR).retries(1);
    client.enqueue_all(numbered("loose", 2).map(patient)).await.unwrap();
    rig.call().await.fail("no");
    assert_eq!(rig.call().await.args, 1);

    let strict = numbered("strict", 2).map(|job| patient(job).strict_order(true));
    let jobs = client.enqueue_all(strict).await.unwrap();
    rig.call().await.fail("no");
    rig.settle().await;
    rig.assert_no_call();
    let held = holds(&rig, &jobs[1].key).await;
    assert!(
        matches!(&held[..], [Hold::InLine { behind: Some(job), .. }] if **job == *jobs[0].key),
        "{held:?}"
    );

    rig.go_to(hour(2)).await;
    for retry in rig.calls(2).await {
        assert_eq!((&retry.args, retry.cx.attempt()), (&json!(0), 2));
        retry.fail("for good");
    }
    assert_eq!(rig.call().await.cx.job(), &*jobs[1].key);
}

pub(crate) async fn a_line_goes_on_past_what_is_cancelled_or_paused_and_keeps_its_order(rig: Rig) {
    let client = rig.client();
    client.set_limit(TENANT, Limit::cluster(1)).await.unwrap();
    let groups = ["a", "paused", "a", "paused", "a", "a"];
    let jobs = numbered("acme", 6).zip(groups).map(|(job, group)| job.group(group));
    let jobs = client.enqueue_all(jobs).await.unwrap();
    client.pause(Scope::group("paused"), Pause::new()).await.unwrap();
    let _node = rig.worker().await;
    let first = rig.call().await;
    client.cancel(&jobs[2]).await.unwrap();
    first.succeed();
    let fifth = rig.call().await;
    assert_eq!(fifth.args, 4);
    client.resume(Scope::group("paused")).await.unwrap();
    fifth.succeed();
    for n in [1, 3, 5] {
        assert_eq!(rig.call().await.args, n);
    }
}

pub(crate) async fn a_rate_holds_across_the_cluster_for_a_group_a_kind_and_a_key(rig: Rig) {
    let (client, twice) = (rig.client(), Limit::rate(Rate::per_hour(2)));
    let _nodes = (rig.worker().await, rig.worker().await);
    for (round, scope) in [(0, "paced"), (1, "kind/quick"), (2, TENANT)] {
        let (before, began) = (rig.seen().len(), hour(10 * round) + MINUTE);
        rig.go_to(began).await;
        client.set_limit(scope, twice).await.unwrap();
        let job = |n| of_tenant("quick", "acme", json!(n)).group("paced");
        let jobs = client.enqueue_all((0..5).map(job)).await.unwrap();
        rig.seen_at_least(before + 2).await;
        client.enqueue(Held).await.unwrap();
        rig.call().await.succeed();

        rig.go_to(began + 59 * MINUTE).await;
        linger().await;
        assert_eq!(rig.seen().len(), before + 3, "{scope}");
        let held = holds(&rig, &jobs[2].key).await;
        assert!(
            matches!(&held[..], [Hold::Limit { reached: Reached::Rate, until: Some(_), .. }, ..]),
            "{held:?}"
        );
        assert!(waits_for(&rig).await.contains(&scope.into()));

        rig.go_to(began + 62 * MINUTE).await;
        rig.seen_at_least(before + 5).await;
        linger().await;
        assert_eq!(rig.seen().len(), before + 5, "{scope}");
        client.set_limit(scope, Limit::default()).await.unwrap();
        rig.seen_at_least(before + 6).await;
    }
}

pub(crate) async fn a_handler_holds_a_rate_for_everyone(rig: Rig) {
    let client = rig.client();
    client.set_limit("payments", Limit::rate(Rate::per_second(50))).await.unwrap();
    let _nodes = (rig.worker().await, rig.worker().await);
    client.enqueue(Enqueue::new(Held).group("payments")).await.unwrap();
    let call = rig.call().await;
    let refused = call.cx.hold_rate("other", HOUR).await;
    assert!(matches!(refused, Err(Error::Invalid(_))), "{refused:?}");
    call.cx.hold_rate("payments", HOUR).await.unwrap();
    call.succeed();

    let job = client.enqueue(Enqueue::new(Quick).group("payments")).await.unwrap();
    rig.go_to(hour(0) + 59 * MINUTE).await;
    linger().await;
    let held = holds(&rig, &job.key).await;
    assert!(matches!(&held[..], [Hold::Limit { reached: Reached::Held, .. }, ..]), "{held:?}");
    rig.go_to(hour(2)).await;
    rig.seen_at_least(2).await;
}

pub(crate) async fn jobs_under_several_limits_obey_each_and_all_run(rig: Rig) {
    let client = rig.client();
    for (scope, most) in [(TENANT, 2), ("key/region", 2), ("kind/held", 3), ("a", 1)] {
        client.set_limit(scope, Limit::cluster(most)).await.unwrap();
    }
    let job = |n: u32| {
        let job = of_tenant("held", n % 3, json!(n)).with_key("region", n % 2);
        job.group(if n % 4 == 1 { "a" } else { "b" })
    };
    client.enqueue_all((0..24).map(job)).await.unwrap();
    rig.add([hourly("a/report", Held)]).await;
    rig.go_to(hour(1)).await;
    let _nodes = (rig.worker().await, rig.worker().await);
    let mut calls = Vec::new();
    for _ in 0..25 {
        let next = rig.call();
        tokio::pin!(next);
        let call = loop {
            tokio::select! {
                call = &mut next => break call,
                () = linger(), if !calls.is_empty() => drop(calls.remove(0)),
            }
        };
        calls.push(call);
        for key in ["tenant", "region"] {
            let value = calls.last().and_then(|call| call.cx.key(key));
            assert!(calls.iter().filter(|call| call.cx.key(key) == value).count() <= 2);
        }
        assert!(calls.iter().filter(|call| call.cx.job().starts_with("a/")).count() <= 1);
        assert!(calls.len() <= 3);
    }
}
