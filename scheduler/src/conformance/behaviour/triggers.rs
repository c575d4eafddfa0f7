use std::time::Duration;

use jiff::civil::time;
use serde_json::json;

use super::{HOUR, Held, MINUTE, Quick, Rig, hour, hourly, hours, on_the_hour};
use crate::inspect::TriggerState;
use crate::schedule::{CalendarUnit, DailyWindow, Schedule, Timing};
use crate::{Cause, Job, JobDef, Misfire, Trigger};

pub(crate) async fn every_kind_of_schedule_fires_once_per_occurrence_on_two_nodes(rig: Rig) {
    let window = DailyWindow::new(time(2, 0, 0, 0), time(3, 0, 0, 0), HOUR);
    let daily = Schedule::calendar_interval(1, CalendarUnit::Day);
    let triggers = [
        hourly("cron", Quick),
        hourly("bounded", Quick).start(hour(2)).end(hour(3)),
        Trigger::cron("zoned", "0 0 12 * * ?", Quick).zone("Asia/Tokyo"),
        Trigger::at("once", hour(2), Quick),
        Trigger::every("every", 2 * HOUR, Quick).start(hour(1)),
        Trigger::new("twice", Schedule::repeating(HOUR, 1), Quick).start(hour(1)),
        Trigger::new("window", Schedule::DailyWindow(window.into()), Quick),
        Trigger::new("daily", daily, Quick).start(hour(4)),
    ];
    let _nodes = (rig.declare(triggers.clone()).await, rig.declare(triggers).await);
    for n in 1..=4 {
        rig.reach(hour(n)).await;
    }
    assert_eq!(rig.ran("cron"), hours(1..=4));
    assert_eq!(rig.ran("bounded"), hours(2..=3));
    assert_eq!(rig.ran("zoned"), hours([3]));
    assert_eq!(rig.ran("once"), hours([2]));
    assert_eq!(rig.ran("every"), hours([1, 3]));
    assert_eq!(rig.ran("twice"), hours(1..=2));
    assert_eq!(rig.ran("window"), hours(2..=3));
    assert_eq!(rig.ran("daily"), hours([4]));
    assert_eq!(rig.next_fire("daily").await, Some(hour(28)));
    assert_eq!(rig.trigger("bounded").await.state, TriggerState::Finished);
}

pub(crate) async fn a_fire_comes_by_itself_and_never_early(rig: Rig) {
    let _node = rig.worker().await;
    let often = Schedule::repeating(MINUTE / 2000, 4);
    rig.add([Trigger::new("often", often, Quick).misfire(Misfire::FireAll)]).await;
    let seen = rig.seen_at_least(5).await;
    assert!(seen.iter().all(|seen| seen.at <= seen.started), "{seen:?}");
    assert!(seen.windows(2).all(|pair| pair[0].at + MINUTE / 2000 == pair[1].at), "{seen:?}");
}

/// An hourly trigger whose fires are put off by 20 to 50 minutes, its key, and by how much.
pub(super) fn jittered(job: impl Job) -> (Trigger, String, Duration) {
    let timing = Timing { jitter: 50 * MINUTE, ..on_the_hour() };
    let due = |key: &str| timing.table(key, &Default::default()).unwrap().due(hour(1));
    let mut keys = (0..).map(|n| format!("job-{n}"));
    let key = keys.find(|key| due(key) > hour(1) + 20 * MINUTE).unwrap();
    let delay = due(&key).duration_since(hour(1)).unsigned_abs();
    (hourly(&key, job).jitter(timing.jitter).start(hour(1)), key, delay)
}

pub(crate) async fn jitter_puts_a_fire_off_and_leaves_its_instant(rig: Rig) {
    let (trigger, key, delay) = jittered(Quick);
    let _node = rig.declare([trigger]).await;
    rig.reach(hour(1) + delay - 10 * MINUTE).await;
    assert_eq!(rig.ran(&key), []);
    rig.reach(hour(1) + delay).await;
    assert_eq!(rig.ran(&key), hours([1]));
}

pub(crate) async fn a_triggers_arguments_are_laid_over_the_jobs(rig: Rig) {
    let job = JobDef::of_kind("report", "held", json!({"team": "ops", "long": false}));
    let trigger = Trigger::for_job("long", "report", on_the_hour()).args(json!({"long": true}));
    let _node = rig.start(rig.node().name("n").declare_job(job).declare(trigger)).await;
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    assert_eq!(call.args, json!({"team": "ops", "long": true}));
    let cx = &call.cx;
    assert_eq!((cx.job(), cx.trigger(), cx.node_name()), ("report", Some("long"), "n"));
    assert_eq!((cx.cause(), cx.attempt(), cx.scheduled_at()), (Cause::Schedule, 1, hour(1)));
}

pub(crate) async fn a_fixed_delay_counts_from_the_end_of_each_run(rig: Rig) {
    let trigger = || [Trigger::new("poll", Schedule::after_run(HOUR), Held).start(hour(1))];
    let node = rig.declare(trigger()).await;
    rig.go_to(hour(1)).await;
    let first = rig.call().await;
    rig.reach(hour(5)).await;
    first.fail("a failure counts too");
    rig.settle().await;
    rig.assert_no_call();
    node.stop().await.unwrap();

    let _node = rig.declare(trigger()).await;
    let next = rig.next_fire("poll").await.unwrap();
    assert!(hour(6) <= next && next < hour(6) + 10 * MINUTE, "{next}");
    rig.go_to(next).await;
    assert_eq!(rig.call().await.cx.scheduled_at(), next);
}

pub(crate) async fn a_fixed_delay_goes_on_after_a_fire_that_did_not_run(rig: Rig) {
    let trigger = Trigger::new("poll", Schedule::after_run(HOUR), Quick).start(hour(1));
    let _node = rig.declare([trigger.misfire(Misfire::Skip)]).await;
    rig.reach(hour(3) + 30 * MINUTE).await;
    assert_eq!(rig.ran("poll"), []);
    let next = rig.next_fire("poll").await.expect("it should fire again");
    rig.reach(next).await;
    assert_eq!(rig.ran("poll"), [next]);
}

pub(crate) async fn state_is_carried_to_the_next_run_also_after_a_failure_and_a_restart(rig: Rig) {
    let node = rig.declare([hourly("job", Held)]).await;
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    assert_eq!((call.cx.carried::<u32>().unwrap(), call.cx.last_success_at()), (None, None));
    call.cx.carry(&1).unwrap();
    call.succeed();
    rig.go_to(hour(2)).await;
    let call = rig.call().await;
    assert_eq!(call.cx.carried().unwrap(), Some(1));
    assert!(call.cx.last_success_at().is_some());
    call.cx.carry(&2).unwrap();
    call.fail("no");
    node.stop().await.unwrap();

    let _node = rig.declare([hourly("job", Held)]).await;
    rig.go_to(hour(3)).await;
    assert_eq!(rig.call().await.cx.carried().unwrap(), Some(2));
}

pub(crate) async fn a_handler_ends_its_own_trigger_until_that_gets_another_schedule(rig: Rig) {
    let node = |timing| {
        let ending = Trigger::for_job("ending", "job", timing);
        let other = Trigger::for_job("other", "job", on_the_hour()).start(hour(2));
        rig.node().declare_job(JobDef::new("job", Held)).declare(ending).declare(other)
    };
    let first = rig.start(node(on_the_hour())).await;
    rig.go_to(hour(1)).await;
    rig.call().await.cx.end_trigger();
    first.stop().await.unwrap();

    let second = rig.start(node(on_the_hour())).await;
    assert_eq!(rig.trigger("ending").await.state, TriggerState::Finished);
    rig.go_to(hour(2)).await;
    assert_eq!(rig.call().await.cx.trigger(), Some("other"));
    rig.settle().await;
    rig.assert_no_call();
    second.stop().await.unwrap();

    let mut later = on_the_hour();
    later.start = Some(hour(7));
    let _node = rig.start(node(later)).await;
    assert_eq!(rig.next_fire("ending").await, Some(hour(7)));
}

pub(crate) async fn an_every_node_trigger_runs_on_each_node_and_alone_on_each(rig: Rig) {
    let node = |name| rig.node().name(name).declare(hourly("clean", Held).every_node());
    let _nodes = (rig.start(node("a")).await, rig.start(node("b")).await);
    rig.go_to(hour(1)).await;
    let mut calls = rig.calls(2).await;
    calls.sort_by_key(|call| call.cx.node_name().to_string());
    assert_eq!([calls[0].cx.node_name(), calls[1].cx.node_name()], ["a", "b"]);
    assert_ne!(calls[0].cx.idempotency_key(), calls[1].cx.idempotency_key());

    rig.reach(hour(2)).await;
    rig.assert_no_call();
    for name in ["b", "a"] {
        calls.pop();
        let next = rig.call().await;
        assert_eq!((next.cx.node_name(), next.cx.scheduled_at()), (name, hour(2)));
    }
}

pub(crate) async fn an_every_node_occurrence_is_never_made_up_or_taken_over(rig: Rig) {
    let node = |name| rig.node().name(name).declare(hourly("clean", Held).every_node());
    let (a, _b) = (rig.start(node("a").grace(Duration::ZERO)).await, rig.start(node("b")).await);
    rig.reach(hour(1) + 30 * MINUTE).await;
    rig.assert_no_call();

    rig.go_to(hour(2)).await;
    let mut calls = rig.calls(2).await;
    calls.retain(|call| call.cx.node_name() == "a");
    let cut_off = async move { calls[0].cx.cancelled().await };
    tokio::join!(a.stop(), cut_off).0.unwrap();
    rig.settle().await;
    rig.assert_no_call();
}
