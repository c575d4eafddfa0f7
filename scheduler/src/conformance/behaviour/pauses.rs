use super::triggers::jittered;
use super::{HOUR, Held, MINUTE, Quick, Rig, hour, hourly, hours, on_the_hour};
use crate::Outcome::Skipped;
use crate::inspect::TriggerState;
use crate::schedule::Schedule;
use crate::{Enqueue, Misfire, Pause, Scope, Trigger};

fn scopes() -> [Scope; 4] {
    [Scope::trigger("ops/job"), Scope::job("ops/job"), Scope::group("ops"), Scope::All]
}

pub(crate) async fn each_scope_covers_its_own_and_what_is_added_later(rig: Rig) {
    let client = rig.client();
    rig.add([hourly("ops/job", Quick), hourly("ops/other", Quick), hourly("free", Quick)]).await;
    let _node = rig.worker().await;
    let expected = ["free late ops/other", "free ops/other", "free", ""];
    for ((scope, expected), n) in scopes().into_iter().zip(expected).zip(1..) {
        client.pause(scope.clone(), Pause::new()).await.unwrap();
        rig.add([Trigger::for_job("late", "ops/job", on_the_hour())]).await;
        rig.reach(hour(n)).await;
        let seen = rig.seen().into_iter().filter(|seen| seen.at == hour(n));
        let mut fired: Vec<_> = seen.filter_map(|seen| seen.trigger).collect();
        fired.sort();
        assert_eq!(fired.join(" "), expected, "while {scope} is paused");
        client.delete_trigger("late").await.unwrap();
        assert!(client.resume(scope.clone()).await.unwrap());
        assert!(!client.resume(scope).await.unwrap());
    }
}

pub(crate) async fn resuming_makes_up_nothing(rig: Rig) {
    let _node = rig.declare([hourly("ops/job", Quick).misfire(Misfire::FireAll)]).await;
    for (scope, n) in scopes().into_iter().zip([0, 10, 20, 30]) {
        rig.client().pause(scope.clone(), Pause::new()).await.unwrap();
        rig.reach(hour(n + 9) + 30 * MINUTE).await;
        rig.client().resume(scope).await.unwrap();
        rig.reach(hour(n + 10)).await;
    }
    assert_eq!(rig.ran("ops/job"), hours([10, 20, 30, 40]));
    let dropped = [0, 10, 20, 30].map(|n| (Skipped, hour(n + 1), hour(n + 9)));
    assert_eq!(rig.dropped("ops/job").await, dropped);
}

pub(crate) async fn a_pause_ends_by_itself_at_its_expiry(rig: Rig) {
    let _node = rig.declare([hourly("ops/job", Quick).misfire(Misfire::FireAll)]).await;
    for (scope, n) in scopes().into_iter().zip([0, 2, 4, 6]) {
        rig.client().pause(scope, Pause::new().lasting(90 * MINUTE)).await.unwrap();
        rig.reach(hour(n + 1)).await;
        rig.reach(hour(n + 2)).await;
    }
    assert_eq!(rig.ran("ops/job"), hours([2, 4, 6, 8]));
}

pub(crate) async fn a_pause_that_no_node_saw_still_counts(rig: Rig) {
    rig.add([hourly("ops/job", Quick).misfire(Misfire::FireAll)]).await;
    rig.client().pause(Scope::group("ops"), Pause::new().until(hour(2) + MINUTE)).await.unwrap();
    rig.go_to(hour(4)).await;
    let _node = rig.worker().await;
    rig.settle().await;
    assert_eq!(rig.ran("ops/job"), hours(3..=4));
}

pub(crate) async fn one_shots_and_enqueued_jobs_that_fell_due_run_after_a_pause(rig: Rig) {
    let client = rig.client();
    let _node = rig.worker().await;
    client.pause(Scope::group("ops"), Pause::new()).await.unwrap();
    rig.add([Trigger::at("ops/once", hour(1), Quick).misfire(Misfire::Skip)]).await;
    let enqueued = client.enqueue(Enqueue::new(Quick).group("ops")).await.unwrap();
    rig.reach(hour(1)).await;
    rig.reach(hour(5)).await;
    assert!(rig.seen().is_empty());
    client.resume(Scope::group("ops")).await.unwrap();
    rig.settle().await;
    assert_eq!(rig.ran("ops/once"), hours([1]));
    assert_eq!(rig.ran(&enqueued.key).len(), 1);
}

pub(crate) async fn pauses_of_different_scopes_are_independent(rig: Rig) {
    let client = rig.client();
    let _node = rig.declare([hourly("ops/job", Quick)]).await;
    for scope in scopes() {
        client.pause(scope, Pause::new()).await.unwrap();
    }
    for (scope, n) in [3, 0, 2, 1].map(|index| scopes()[index].clone()).into_iter().zip(1..) {
        rig.reach(hour(n)).await;
        client.resume(scope).await.unwrap();
    }
    rig.reach(hour(5)).await;
    assert_eq!(rig.ran("ops/job"), hours([5]));
}

pub(crate) async fn a_pause_survives_restarts_and_edits_with_its_reason(rig: Rig) {
    let node = rig.declare([hourly("job", Quick)]).await;
    rig.client().pause(Scope::trigger("job"), Pause::new().reason("an audit")).await.unwrap();
    node.stop().await.unwrap();
    rig.declare([hourly("job", Quick)]).await.stop().await.unwrap();
    rig.go_to(hour(1)).await;
    let _node = rig.declare([Trigger::cron("job", "0 */2 * * *", Quick)]).await;
    rig.reach(hour(2)).await;
    assert_eq!(rig.trigger("job").await.state, TriggerState::Paused);
    assert_eq!(rig.trigger("job").await.pause.unwrap().reason.as_deref(), Some("an audit"));
    rig.client().resume(Scope::trigger("job")).await.unwrap();
    rig.reach(hour(4)).await;
    assert_eq!(rig.ran("job"), hours([4]));
}

pub(crate) async fn a_pause_leaves_a_run_alone_and_holds_its_retry(rig: Rig) {
    let _node = rig.declare([Trigger::at("job", hour(1), Held).retries(1)]).await;
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    rig.client().pause(Scope::trigger("job"), Pause::new()).await.unwrap();
    rig.settle().await;
    assert!(!call.cx.is_cancelled());
    call.fail("no");
    rig.settle().await;
    rig.reach(hour(2)).await;
    rig.assert_no_call();
    rig.client().resume(Scope::trigger("job")).await.unwrap();
    assert_eq!(rig.call().await.cx.attempt(), 2);
}

pub(crate) async fn a_fixed_delay_goes_on_after_a_pause(rig: Rig) {
    let trigger = Trigger::new("job", Schedule::after_run(HOUR), Quick).start(hour(1));
    let _node = rig.declare([trigger]).await;
    rig.client().pause(Scope::All, Pause::new()).await.unwrap();
    rig.reach(hour(3) + 30 * MINUTE).await;
    rig.client().resume(Scope::All).await.unwrap();
    rig.settle().await;
    let next = rig.next_fire("job").await.expect("it should fire again");
    rig.reach(next).await;
    assert_eq!(rig.ran("job"), [next]);
}

pub(crate) async fn a_pause_covers_a_jittered_fire_by_when_it_is_due(rig: Rig) {
    let (trigger, key, delay) = jittered(Quick);
    let _node = rig.declare([trigger.misfire(Misfire::FireAll)]).await;
    let pause = async |until| {
        rig.client().pause(Scope::trigger(&key), Pause::new().until(until)).await.unwrap();
    };
    // It ends between the second fire's instant and its due time.
    pause(hour(2) + 10 * MINUTE).await;
    assert!((hour(2)..hour(3)).contains(&rig.next_fire(&key).await.unwrap()));
    rig.reach(hour(2) + delay).await;
    assert_eq!(rig.ran(&key), hours([2]));

    // It begins between the third's.
    rig.reach(hour(3) + 10 * MINUTE).await;
    pause(hour(3) + 55 * MINUTE).await;
    rig.reach(hour(4) + delay).await;
    assert_eq!(rig.ran(&key), hours([2, 4]));
    assert_eq!(rig.dropped(&key).await, [1, 3].map(|n| (Skipped, hour(n), hour(n))));
}
