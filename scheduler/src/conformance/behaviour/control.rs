use serde_json::json;

use super::{Held, MINUTE, Quick, Rig, hour, hourly, hours, linger, on_the_hour};
use crate::Outcome::{Cancelled, Succeeded};
use crate::{Cause, Error, JobDef, Misfire, Overlap, Trigger};

pub(crate) async fn run_now_takes_other_arguments_waits_its_turn_and_leaves_the_schedule(rig: Rig) {
    let client = rig.client();
    let job = JobDef::of_kind("job", "held", json!({"a": 1, "b": 1})).overlap(Overlap::Skip);
    let _node = rig.declare([Trigger::with_job(job, on_the_hour())]).await;
    rig.go_to(hour(1)).await;
    let scheduled = rig.call().await;
    let requested = client.run_now_with("job", json!({"b": 2})).await.unwrap();
    rig.settle().await;
    rig.assert_no_call();
    scheduled.succeed();

    let manual = rig.call().await;
    assert_eq!(manual.args, json!({"a": 1, "b": 2}));
    assert_eq!(manual.cx.cause(), Cause::Manual);
    assert_eq!(manual.cx.idempotency_key(), requested.idempotency_key);
    assert_eq!(rig.next_fire("job").await, Some(hour(2)));
    assert!(matches!(client.run_now("jobs").await, Err(Error::NotFound { .. })));
}

pub(crate) async fn a_cancelled_run_holds_its_job_until_it_ends_and_is_not_retried(rig: Rig) {
    let client = rig.client();
    rig.add([hourly("job", Held).retries(3)]).await;
    let _nodes = (rig.worker().await, rig.worker().await);
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    let run = call.cx.run_id();
    client.cancel_run(&run).await.unwrap();
    call.cx.cancelled().await;
    rig.reach(hour(2)).await;
    rig.assert_no_call();
    call.fail("cut short");
    assert_eq!(rig.call().await.cx.scheduled_at(), hour(2));
    rig.reach(hour(2) + 30 * MINUTE).await;
    assert_eq!(rig.outcomes("job").await, [Cancelled, Succeeded]);
    assert!(matches!(client.cancel_run(&run).await, Err(Error::Refused(_))));
}

pub(crate) async fn a_node_on_standby_claims_nothing_and_finishes_its_runs(rig: Rig) {
    let client = rig.client();
    let _node = rig.start(rig.node().name("n").standby().declare(hourly("job", Held))).await;
    rig.go_to(hour(1)).await;
    linger().await;
    rig.assert_no_call();
    client.activate("n").await.unwrap();
    let call = rig.call().await;

    client.standby("n").await.unwrap();
    rig.go_to(hour(2)).await;
    call.succeed();
    assert_eq!(rig.recorded("job", 1).await, [Succeeded]);
    linger().await;
    rig.assert_no_call();
    client.activate("n").await.unwrap();
    assert_eq!(rig.call().await.cx.scheduled_at(), hour(2));
}

pub(crate) async fn a_drained_node_stops_when_its_runs_have_ended_however_long_they_take(rig: Rig) {
    let client = rig.client();
    let node = rig.node().name("old").grace(MINUTE / 60_000).declare(hourly("job", Held));
    let old = rig.start(node).await;
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    client.drain("old").await.unwrap();
    call.cx.stopping().await;
    assert!(matches!(client.activate("old").await, Err(Error::Refused(_))));
    let _new = rig.start(rig.node().name("new").declare(hourly("job", Held))).await;
    rig.reach(hour(2)).await;
    linger().await;
    assert!(!call.cx.is_cancelled());
    call.succeed();
    old.stopped().await.unwrap();
    assert_eq!(rig.call().await.cx.node_name(), "new");
}

pub(crate) async fn reanchoring_brings_triggers_back_and_repeats_no_instant_unless_asked(rig: Rig) {
    let client = rig.client();
    let all = hourly("all", Quick).misfire(Misfire::FireAll);
    let _node = rig.declare([hourly("once", Quick), all]).await;
    rig.reach(hour(3)).await;
    rig.reach(hour(0) + 30 * MINUTE).await;
    assert_eq!(rig.next_fire("once").await, Some(hour(4)));

    assert_eq!(client.reanchor(false).await.unwrap().moved, 1);
    for n in 1..=4 {
        rig.reach(hour(n)).await;
    }
    assert_eq!(rig.ran("once"), hours([3, 1, 2, 4]));
    assert_eq!(rig.ran("all"), hours(1..=4));

    rig.reach(hour(3) + 30 * MINUTE).await;
    assert_eq!(client.reanchor(true).await.unwrap().moved, 2);
    rig.reach(hour(4)).await;
    assert_eq!(rig.ran("all"), hours([1, 2, 3, 4, 4]));
}
