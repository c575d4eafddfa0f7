use super::triggers::jittered;
use super::{HOUR, Held, MINUTE, Quick, Rig, hour, hourly, hours, on_the_hour};
use crate::Outcome::{Missed, Skipped};
use crate::PauseChange::{Began, Extended, Kept, Replaced};
use crate::inspect::{Fate, TriggerState};
use crate::schedule::{Schedule, Timing};
use crate::{Enqueue, JobDef, JobError, Misfire, Pause, Scope, Trigger};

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

pub(crate) async fn a_second_pause_extends_the_first_and_replaces_it_only_when_asked(rig: Rig) {
    let _node = rig.declare([hourly("ops/job", Quick)]).await;
    for (scope, n) in scopes().into_iter().zip([0, 10, 20, 30]) {
        let end = |hours| hour(n + hours) + 30 * MINUTE;
        let pause = async |by: &str, terms: Pause| {
            let client = rig.client().as_operator(by);
            let paused = client.ensure_paused(scope.clone(), terms.reason(by)).await.unwrap();
            assert_eq!(paused.pause.by, paused.pause.reason);
            (paused.change, paused.pause.until, paused.pause.reason.unwrap())
        };
        let until = |hours| Pause::new().until(end(hours));
        assert_eq!(pause("ada", until(2)).await, (Began, Some(end(2)), "ada".into()));
        assert_eq!(pause("bob", until(0)).await, (Kept, Some(end(2)), "ada".into()));
        rig.reach(hour(n + 1)).await;
        assert_eq!(pause("bob", Pause::new()).await, (Extended, None, "ada".into()));
        assert_eq!(pause("bob", until(4)).await, (Kept, None, "ada".into()));
        rig.reach(hour(n + 5)).await;
        assert_eq!(pause("bob", until(9).replace()).await, (Replaced, Some(end(9)), "bob".into()));
        let past = rig.client().pause(scope, until(0).replace()).await.unwrap_err();
        assert!(past.to_string().ends_with("the pause would end in the past"), "{past}");
        rig.reach(hour(n + 10)).await;
    }
    assert_eq!(rig.ran("ops/job"), hours([10, 20, 30, 40]));
}

/// Pauses a scope from half past one hour until half past another.
async fn pause_between(rig: &Rig, scope: Scope, from: i64, until: i64) {
    rig.go_to(hour(from) + 30 * MINUTE).await;
    rig.client().pause(scope.clone(), Pause::new()).await.unwrap();
    rig.go_to(hour(until) + 30 * MINUTE).await;
    rig.client().resume(scope).await.unwrap();
}

pub(crate) async fn what_was_missed_before_a_pause_follows_its_misfire_policy(rig: Rig) {
    let trigger = |key, misfire| hourly(key, Quick).misfire(misfire);
    let recent = trigger("recent", Misfire::FireAll).horizon(2 * HOUR);
    let once = trigger("once", Misfire::FireOnce);
    rig.add([trigger("all", Misfire::FireAll), once, trigger("skip", Misfire::Skip), recent]).await;
    pause_between(&rig, Scope::All, 2, 5).await;
    for (n, fate) in [(2, Fate::Waiting), (3, Fate::Dropped)] {
        let explained = rig.client().explain("all", Some(hour(n))).await.unwrap();
        assert_eq!(explained.occurrence.unwrap().fate, fate);
    }
    let _node = rig.worker().await;
    rig.settle().await;

    assert_eq!((rig.ran("all"), rig.ran("once")), (hours(1..=2), hours([2])));
    assert_eq!((rig.ran("skip"), rig.ran("recent")), (vec![], vec![]));
    let (paused, missed) = ((Skipped, hour(3), hour(5)), |last| (Missed, hour(1), hour(last)));
    assert_eq!(rig.dropped("all").await, [paused]);
    assert_eq!(rig.dropped("once").await, [missed(1), paused]);
    assert_eq!(rig.dropped("skip").await, [missed(2), paused]);
}

pub(crate) async fn pauses_that_nobody_looked_at_drop_only_their_own_occurrences(rig: Rig) {
    rig.add([hourly("ops/job", Quick).misfire(Misfire::FireAll)]).await;
    // Each scope twice, over every other hour.
    for (scope, n) in [scopes(), scopes()].concat().into_iter().zip((1..).step_by(2)) {
        pause_between(&rig, scope, n, n + 1).await;
    }
    let _node = rig.worker().await;
    rig.settle().await;
    assert_eq!(rig.ran("ops/job"), hours((1..16).step_by(2)));
    let dropped = (2..=16).step_by(2).map(|n| (Skipped, hour(n), hour(n)));
    assert_eq!(rig.dropped("ops/job").await, Vec::from_iter(dropped));
}

pub(crate) async fn a_fire_that_waits_for_a_slot_outlasts_a_pause(rig: Rig) {
    let trigger = hourly("ops/job", Quick).misfire(Misfire::Skip).misfire_threshold(40 * MINUTE);
    let _node = rig.start(rig.node().slots(1).declare(trigger)).await;
    rig.client().enqueue(Held).await.unwrap();
    let in_the_way = rig.call().await;
    rig.go_to(hour(1) + 30 * MINUTE).await;
    let end = hour(3) + 30 * MINUTE;
    rig.client().pause(Scope::group("ops"), Pause::new().until(end)).await.unwrap();
    let coming = rig.client().trigger("ops/job", 2).await.unwrap().coming;
    let coming: Vec<_> = coming.iter().map(|fire| (fire.at, fire.due)).collect();
    assert_eq!(coming, [(hour(1), end), (hour(4), hour(4))]);

    // The time that it spends paused does not make it late.
    in_the_way.succeed();
    rig.reach(end).await;
    assert_eq!(rig.ran("ops/job"), hours([1]));
    assert_eq!(rig.dropped("ops/job").await, [(Skipped, hour(2), hour(3))]);
}

pub(crate) async fn an_edit_during_a_pause_keeps_what_was_due_before_it(rig: Rig) {
    let client = rig.client();
    rig.add([hourly("job", Quick).misfire(Misfire::FireAll)]).await;
    pause_between(&rig, Scope::All, 2, 4).await;
    rig.go_to(hour(6) + 30 * MINUTE).await;
    client.pause(Scope::trigger("job"), Pause::new()).await.unwrap();
    rig.go_to(hour(8) + 30 * MINUTE).await;
    client.reschedule("job", Timing::new(Schedule::cron("@daily").unwrap())).await.unwrap();
    let _node = rig.worker().await;
    rig.settle().await;
    assert_eq!(rig.ran("job"), []);

    client.resume(Scope::trigger("job")).await.unwrap();
    rig.settle().await;
    let mut ran = rig.ran("job");
    ran.sort();
    assert_eq!(ran, hours([1, 2, 5, 6]));
    assert_eq!(rig.dropped("job").await, [3, 7].map(|n| (Skipped, hour(n), hour(n + 1))));
}

pub(crate) async fn an_export_keeps_what_was_due_before_a_pause_and_no_more(rig: Rig) {
    rig.add([hourly("ops/job", Quick).misfire(Misfire::FireAll)]).await;
    pause_between(&rig, Scope::group("ops"), 1, 2).await;
    pause_between(&rig, Scope::All, 3, 4).await;
    let export = rig.client().export().await.unwrap();

    let elsewhere = Rig::new([rig.store(), rig.store()]);
    elsewhere.go_to(hour(5)).await;
    for pauses in [2, 0] {
        let imported = elsewhere.client().import(&export, &Default::default()).await.unwrap();
        assert_eq!(imported.pauses, pauses);
    }
    let _node = elsewhere.worker().await;
    elsewhere.settle().await;
    assert_eq!(elsewhere.ran("ops/job"), hours([1, 3, 5]));
}

pub(crate) async fn a_manual_start_obeys_a_pause_once_it_has_begun_or_the_pause_is_renewed(
    rig: Rig,
) {
    let client = rig.client();
    client.add_job(JobDef::new("job", Held)).await.unwrap();
    client.pause(Scope::job("job"), Pause::new()).await.unwrap();
    let _node = rig.worker().await;
    client.run_now("job").await.unwrap();
    let call = rig.call().await;
    client.run_now("job").await.unwrap();
    rig.go_to(hour(1)).await;
    client.pause(Scope::job("job"), Pause::new()).await.unwrap();
    let snoozed = call.cx.idempotency_key();
    call.end(Err(JobError::snooze(MINUTE)));
    rig.settle().await;
    rig.reach(hour(2)).await;
    rig.assert_no_call();

    client.resume(Scope::job("job")).await.unwrap();
    let mut keys = Vec::new();
    for _ in 0..2 {
        keys.push(rig.call().await.cx.idempotency_key());
    }
    assert!(keys.contains(&snoozed));
    rig.settle().await;
    let lateness = rig.history("job").await.into_iter().filter_map(|run| run.lateness);
    assert_eq!(lateness.count(), 2, "the run after a snooze is not a late start");
}
