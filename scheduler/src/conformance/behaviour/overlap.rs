use super::triggers::jittered;
use super::{Held, MINUTE, Quick, Rig, hour, hourly, hours, on_the_hour};
use crate::Outcome::{Cancelled, Skipped, Snoozed, Succeeded};
use crate::schedule::{Schedule, Timing};
use crate::{JobDef, JobError, Misfire, Overlap, Trigger};

pub(crate) async fn a_waiting_fire_holds_no_slot_and_starts_when_the_run_ends(rig: Rig) {
    let node = rig.node().slots(2).declare(hourly("slow", Held)).declare(hourly("other", Quick));
    let _node = rig.start(node).await;
    rig.reach(hour(1)).await;
    let first = rig.call().await;
    rig.reach(hour(2)).await;
    rig.assert_no_call();
    assert_eq!(rig.ran("other"), hours(1..=2));

    let token = first.cx.fencing_token();
    first.succeed();
    let second = rig.call().await;
    assert_eq!(second.cx.scheduled_at(), hour(2));
    assert!(second.cx.fencing_token() > token);
}

pub(crate) async fn a_job_runs_alone_whichever_trigger_or_node_starts_it(rig: Rig) {
    let client = rig.client();
    client.add_job(JobDef::new("job", Held)).await.unwrap();
    rig.add(["job", "a", "b", "c"].map(|key| Trigger::for_job(key, "job", on_the_hour()))).await;
    let _nodes = (rig.worker().await, rig.worker().await);
    rig.go_to(hour(1)).await;
    client.run_now("job").await.unwrap();
    let mut triggers = Vec::new();
    for _ in 0..5 {
        let call = rig.call().await;
        rig.settle().await;
        rig.assert_no_call();
        triggers.push(call.cx.trigger().unwrap_or("by hand").to_string());
    }
    triggers.sort();
    assert_eq!(triggers, ["a", "b", "by hand", "c", "job"]);
}

pub(crate) async fn waiting_fires_start_in_order_of_their_instants(rig: Rig) {
    rig.client().add_job(JobDef::new("job", Held)).await.unwrap();
    let at = |key, n| Trigger::for_job(key, "job", Timing::new(Schedule::At(hour(n))));
    rig.add([at("d", 1), at("c", 2), at("job", 3), at("a", 4)]).await;
    let _node = rig.worker().await;
    for n in 1..=4 {
        rig.reach(hour(n)).await;
    }
    for n in 1..=4 {
        assert_eq!(rig.call().await.cx.scheduled_at(), hour(n));
    }
}

pub(crate) async fn skip_drops_and_records_what_falls_in_a_run(rig: Rig) {
    let skipping = hourly("job", Held).overlap(Overlap::Skip).misfire(Misfire::FireAll);
    let _node = rig.declare([skipping]).await;
    rig.go_to(hour(1)).await;
    let first = rig.call().await;
    rig.reach(hour(2)).await;
    rig.reach(hour(2) + 30 * MINUTE).await;
    first.succeed();
    rig.settle().await;
    rig.assert_no_call();
    assert_eq!(rig.dropped("job").await, [(Skipped, hour(2), hour(2))]);
    rig.go_to(hour(3)).await;
    assert_eq!(rig.call().await.cx.scheduled_at(), hour(3));
}

pub(crate) async fn skip_drops_a_fire_that_is_first_looked_at_after_the_run(rig: Rig) {
    let skipping = hourly("job", Held).overlap(Overlap::Skip);
    let node = rig.declare([skipping]).await;
    rig.go_to(hour(1)).await;
    let first = rig.call().await;
    rig.client().standby(&node.id().to_string()).await.unwrap();
    rig.go_to(hour(2) + MINUTE / 6).await;
    first.succeed();
    rig.recorded("job", 1).await;
    rig.client().activate(&node.id().to_string()).await.unwrap();
    rig.settle().await;
    assert_eq!(rig.outcomes("job").await, [Succeeded, Skipped]);
}

pub(crate) async fn skip_judges_a_jittered_fire_by_when_it_is_due(rig: Rig) {
    let (trigger, key, delay) = jittered(Held);
    let _node = rig.declare([trigger.overlap(Overlap::Skip)]).await;
    rig.go_to(hour(1) + delay).await;
    let first = rig.call().await;
    // The run ends between the third fire's instant and its due time.
    rig.reach(hour(3) + 10 * MINUTE).await;
    first.succeed();
    rig.settle().await;
    rig.go_to(hour(3) + delay).await;
    assert_eq!(rig.call().await.cx.scheduled_at(), hour(3));
    assert_eq!(rig.dropped(&key).await, [(Skipped, hour(2), hour(2))]);
}

pub(crate) async fn replace_cancels_the_run_and_waits_for_its_end_even_with_no_slot_free(rig: Rig) {
    let node =
        rig.node().slots(1).declare(hourly("job", Held).overlap(Overlap::Replace).retries(3));
    let _node = rig.start(node).await;
    rig.go_to(hour(1)).await;
    let first = rig.call().await;
    rig.go_to(hour(2)).await;
    first.cx.cancelled().await;
    rig.settle().await;
    rig.assert_no_call();

    first.succeed();
    let second = rig.call().await;
    assert_eq!(second.cx.scheduled_at(), hour(2));
    second.succeed();
    rig.reach(hour(2) + 30 * MINUTE).await;
    assert_eq!(rig.outcomes("job").await, [Cancelled, Succeeded]);
}

pub(crate) async fn a_snoozed_fire_neither_replaces_a_newer_one_nor_is_skipped(rig: Rig) {
    let job = |overlap: Overlap| hourly(&overlap.to_string(), Held).overlap(overlap);
    let _node = rig.declare([Overlap::Replace, Overlap::Skip].map(job)).await;
    rig.go_to(hour(1)).await;
    for call in rig.calls(2).await {
        call.end(Err(JobError::snooze(80 * MINUTE)));
    }
    rig.settle().await;
    rig.go_to(hour(2)).await;
    let newer = rig.calls(2).await;
    rig.reach(hour(2) + 30 * MINUTE).await;
    drop(newer);
    drop(rig.calls(2).await);
    rig.settle().await;
    for job in ["replace", "skip"] {
        assert_eq!(rig.outcomes(job).await, [Snoozed, Succeeded, Succeeded], "{job}");
        assert_eq!(rig.ran(job), hours([1, 2, 1]));
    }
}

pub(crate) async fn allow_lets_runs_go_side_by_side(rig: Rig) {
    let _node = rig.declare([hourly("job", Held).overlap(Overlap::Allow)]).await;
    rig.go_to(hour(1)).await;
    let first = rig.call().await;
    rig.go_to(hour(2)).await;
    let second = rig.call().await;
    assert_ne!(first.cx.idempotency_key(), second.cx.idempotency_key());
    drop((second, first));
    assert_eq!(rig.recorded("job", 2).await, [Succeeded; 2]);
}

pub(crate) async fn a_job_that_is_deleted_and_added_again_still_runs_alone(rig: Rig) {
    rig.add([hourly("job", Held)]).await;
    let _node = rig.worker().await;
    rig.go_to(hour(1)).await;
    let first = rig.call().await;
    rig.client().delete_job("job").await.unwrap();
    rig.add([hourly("job", Held)]).await;
    rig.reach(hour(2)).await;
    rig.assert_no_call();
    first.succeed();
    assert_eq!(rig.call().await.cx.scheduled_at(), hour(2));
}
