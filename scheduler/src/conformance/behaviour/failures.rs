use std::time::Duration;

use serde_json::json;

use super::{HOUR, Held, MINUTE, Quick, Rig, hour, hourly, hours};
use crate::Outcome::{Failed, Snoozed, Succeeded, TimedOut};
use crate::store::{Flags, Space};
use crate::{Context, Ending, Enqueue, JobDef, JobEnd, JobError, JobResult, Trigger};

pub(crate) async fn a_panic_is_a_failed_run_and_a_scheduled_job_is_not_retried(rig: Rig) {
    async fn panics((): (), _: Context) -> JobResult {
        panic!("on purpose")
    }
    let job = JobDef::of_kind("job", "panics", ());
    let node = rig.node().slots(1).handle_kind("panics", Ending::Dropped, panics);
    let _node = rig.start(node.declare(Trigger::with_job(job, super::on_the_hour()))).await;
    rig.reach(hour(1)).await;
    rig.reach(hour(2)).await;
    assert_eq!(rig.outcomes("job").await, [Failed; 2]);
    assert_eq!(rig.messages("job").await, ["panicked: on purpose"; 2]);
    assert_eq!(rig.keys(Space::DEAD, Flags::empty()).await, [""; 0]);
}

pub(crate) async fn a_timed_out_run_holds_its_job_until_it_ends_and_counts_as_a_failure(rig: Rig) {
    let trigger = hourly("job", Held).timeout(Duration::from_millis(20)).retries(1);
    let _node = rig.declare([trigger]).await;
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    call.cx.cancelled().await;
    rig.client().run_now("job").await.unwrap();
    rig.settle().await;
    rig.assert_no_call();
    call.succeed();
    rig.call().await.succeed();
    assert_eq!(rig.recorded("job", 2).await[0], TimedOut);
    rig.go_to(hour(1) + 30 * MINUTE).await;
    assert_eq!(rig.call().await.cx.attempt(), 2);
}

pub(crate) async fn retries_back_off_survive_a_restart_and_end_in_a_dead_letter(rig: Rig) {
    let client = rig.client();
    let job = Enqueue::of_kind("held", "order 7").retries(2).backoff(4 * HOUR, 100 * HOUR);
    let job = client.enqueue(job).await.unwrap();
    let node = rig.worker().await;
    let first = rig.call().await;
    let key = first.cx.idempotency_key();
    first.fail("one");
    node.stop().await.unwrap();

    let _node = rig.worker().await;
    let mut last = None;
    for (too_soon, due, attempt, error) in [(2, 5, 2, "two"), (10, 14, 3, "three")] {
        rig.reach(hour(too_soon)).await;
        rig.assert_no_call();
        rig.go_to(hour(due)).await;
        let retry = rig.call().await;
        assert_eq!((retry.cx.attempt(), retry.cx.idempotency_key()), (attempt, key));
        last = Some(retry.cx.run_id());
        retry.fail(error);
        rig.settle().await;
    }
    assert_eq!(client.wait::<()>(&job).await.unwrap(), JobEnd::Dead("three".into()));
    assert_eq!(rig.messages(&job.key).await, ["one", "two", "three"]);

    client.retry_dead(&[last.unwrap()]).await.unwrap();
    let revived = rig.call().await;
    assert_eq!((&revived.args, revived.cx.idempotency_key()), (&json!("order 7"), key));
    revived.fail("it has its retries again");
    rig.settle().await;
    rig.go_to(hour(19)).await;
    rig.call().await.succeed();
    assert_eq!(client.wait(&job).await.unwrap(), JobEnd::Succeeded(()));
    assert_eq!(rig.keys(Space::DEAD, Flags::empty()).await, [""; 0]);
}

pub(crate) async fn a_retry_goes_before_a_waiting_fire_and_is_not_merged_with_it(rig: Rig) {
    let trigger = hourly("job", Held).retries(1).backoff(Duration::ZERO, Duration::ZERO);
    let _node = rig.declare([trigger]).await;
    rig.go_to(hour(1)).await;
    let first = rig.call().await;
    rig.reach(hour(2)).await;
    first.fail("once");
    rig.call().await.fail("twice");
    rig.call().await.succeed();
    assert_eq!(rig.ran("job"), hours([1, 1, 2]));
    assert_eq!(rig.keys(Space::DEAD, Flags::empty()).await.len(), 1);
}

pub(crate) async fn a_snooze_uses_no_attempt(rig: Rig) {
    let job = rig.client().enqueue(Enqueue::new(Held).retries(0)).await.unwrap();
    let _node = rig.worker().await;
    rig.call().await.end(Err(JobError::snooze(2 * HOUR)));
    rig.settle().await;
    rig.reach(hour(1)).await;
    rig.assert_no_call();
    rig.go_to(hour(3)).await;
    assert_eq!(rig.call().await.cx.attempt(), 1);
    assert_eq!(rig.recorded(&job.key, 2).await, [Snoozed, Succeeded]);
}

pub(crate) async fn giving_up_makes_dead_letters_at_once_which_are_settled_in_bulk(rig: Rig) {
    let client = rig.client();
    client.enqueue_all((0..4).map(|_| Held)).await.unwrap();
    let _node = rig.worker().await;
    let calls = rig.calls(4).await;
    let runs: Vec<_> = calls.iter().map(|call| call.cx.run_id()).collect();
    calls.into_iter().for_each(|call| call.end(Err(JobError::give_up("no such user"))));
    rig.settle().await;
    assert_eq!(rig.keys(Space::DEAD, Flags::empty()).await.len(), 4);

    client.discard_dead(&runs[..2]).await.unwrap();
    client.retry_dead(&runs[1..]).await.expect_err("one of them is gone, so none is retried");
    client.retry_dead(&runs[2..]).await.unwrap();
    rig.calls(2).await;
    assert!(matches!(client.wait::<()>(runs[0].job()).await.unwrap(), JobEnd::Cancelled(_)));
    assert_eq!(client.wait(runs[3].job()).await.unwrap(), JobEnd::Succeeded(()));
    assert_eq!(rig.keys(Space::DEAD, Flags::empty()).await, [""; 0]);
}

pub(crate) async fn a_failure_for_good_raises_one_alert(rig: Rig) {
    let client = rig.client();
    let added = client.add(hourly("plain", Held).on_failure("page")).await;
    let enqueued = client.enqueue(Enqueue::new(Quick).on_failure("page")).await;
    for refusal in [added.unwrap_err(), enqueued.unwrap_err()] {
        assert!(refusal.to_string().contains("named by on_failure"), "{refusal}");
    }
    client.add_job(JobDef::new("page", Quick)).await.unwrap();
    let retried = hourly("retried", Held).retries(1).backoff(Duration::ZERO, Duration::ZERO);
    rig.add([hourly("plain", Held), retried].map(|trigger| trigger.on_failure("page"))).await;
    let _nodes = (rig.worker().await, rig.worker().await);
    rig.go_to(hour(1)).await;
    for _ in 0..3 {
        rig.call().await.fail("disk full");
    }
    rig.settle().await;
    let alerts = rig.seen().into_iter().filter(|seen| seen.job == "page").map(|seen| seen.args);
    let mut alerts: Vec<_> =
        alerts.map(|args| ["job", "event", "message"].map(|f| args[f].clone())).collect();
    alerts.sort_by_key(|alert| alert[0].to_string());
    assert_eq!(
        alerts,
        [["plain", "failure", "disk full"], ["retried", "dead-letter", "disk full"]]
    );
}

pub(crate) async fn a_job_that_goes_too_long_without_a_success_raises_an_alert(rig: Rig) {
    let watched = Trigger::at("backup", hour(10), Quick).must_succeed_within(26 * HOUR);
    let node = || {
        rig.node()
            .declare_job(JobDef::new("page", Quick))
            .declare(watched.clone().on_failure("page"))
    };
    let _nodes = (rig.start(node()).await, rig.start(node()).await);
    for n in [10, 27, 35] {
        rig.reach(hour(n)).await;
    }
    assert_eq!(rig.ran("page"), []);
    for n in [37, 38] {
        rig.reach(hour(n)).await;
    }
    assert_eq!(rig.ran("page").len(), 1);
    let alert = rig.seen().pop().unwrap().args;
    assert_eq!([&alert["job"], &alert["event"]], ["backup", "overdue"]);
}
