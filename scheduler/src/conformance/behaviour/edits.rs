use serde_json::json;

use super::{HOUR, Held, MINUTE, Quick, Rig, hour, hourly, hours, on_the_hour, until};
use crate::Outcome::{Cancelled, Succeeded};
use crate::schedule::{Schedule, Timing, Zone};
use crate::store::{Flags, Space};
use crate::{Error, JobDef, Misfire, Trigger};

fn daily_at(hour: u8) -> Timing {
    Timing::new(Schedule::cron(format!("0 {hour} * * *")).unwrap())
}

pub(crate) async fn a_taken_key_is_an_error_unless_replacing_is_asked_for(rig: Rig) {
    let client = rig.client();
    let version = |n| Trigger::with_job(JobDef::of_kind("job", "quick", n), on_the_hour());
    client.add(version(1)).await.unwrap();
    let refused = client.add_all([hourly("another", Quick), version(2)]).await;
    assert!(matches!(refused, Err(Error::Exists { .. })), "{refused:?}");
    client.add(version(3).replace()).await.unwrap();
    client.add_all([hourly("Job", Quick), hourly("job ", Quick)]).await.unwrap();
    assert_eq!(rig.keys(Space::JOB, Flags::TRIGGER).await, ["Job", "job", "job "]);

    let _node = rig.worker().await;
    rig.reach(hour(1)).await;
    assert_eq!(rig.seen().iter().find(|seen| seen.job == "job").unwrap().args, json!(3));
}

pub(crate) async fn a_changed_schedule_counts_from_now_and_keeps_what_was_due(rig: Rig) {
    let triggers = [hourly("once", Quick), hourly("all", Quick).misfire(Misfire::FireAll)];
    rig.add(triggers).await;
    rig.go_to(hour(3) + 30 * MINUTE).await;
    for key in ["once", "all"] {
        rig.client().reschedule(key, daily_at(2)).await.unwrap();
        assert_eq!(rig.next_fire(key).await, Some(hour(26)));
    }
    let _node = rig.worker().await;
    rig.settle().await;
    rig.reach(hour(26)).await;
    assert_eq!(rig.ran("once"), hours([3, 26]));
    assert_eq!(rig.ran("all"), hours([1, 2, 3, 26]));
}

pub(crate) async fn a_fire_that_waits_behind_a_run_survives_an_edit(rig: Rig) {
    rig.add([hourly("job", Held)]).await;
    let _node = rig.worker().await;
    rig.go_to(hour(1)).await;
    let first = rig.call().await;
    rig.reach(hour(2)).await;
    rig.client().reschedule("job", daily_at(9)).await.unwrap();
    rig.settle().await;
    rig.assert_no_call();
    first.succeed();
    assert_eq!(rig.call().await.cx.scheduled_at(), hour(2));
    rig.go_to(hour(9)).await;
    assert_eq!(rig.call().await.cx.scheduled_at(), hour(9));
}

pub(crate) async fn an_edit_repeats_no_instant_and_a_new_option_keeps_the_phase(rig: Rig) {
    rig.add([hourly("cron", Quick), Trigger::every("every", 5 * HOUR, Quick)]).await;
    let (_node, next) = (rig.worker().await, rig.next_fire("every").await);
    rig.reach(hour(1)).await;
    let from_then = Timing { start: Some(hour(1)), ..on_the_hour() };
    rig.client().reschedule("cron", from_then).await.unwrap();
    rig.add([Trigger::every("every", 5 * HOUR, Quick).priority(3).retries(1).replace()]).await;
    rig.settle().await;
    assert_eq!(rig.ran("cron"), hours([1]));
    assert_eq!(rig.next_fire("every").await, next);
}

pub(crate) async fn a_job_goes_with_its_trigger_unless_it_was_stored_for_itself(rig: Rig) {
    let client = rig.client();
    client.add_job(JobDef::new("durable", Quick)).await.unwrap();
    rig.add([hourly("brought", Quick), Trigger::for_job("own", "durable", on_the_hour())]).await;
    let _node = rig.worker().await;
    for key in ["brought", "own"] {
        client.delete_trigger(key).await.unwrap();
        assert!(matches!(client.delete_trigger(key).await, Err(Error::NotFound { .. })));
    }
    rig.reach(hour(1)).await;
    assert!(rig.seen().is_empty());
    assert_eq!(rig.keys(Space::JOB, Flags::empty()).await, ["durable"]);
}

pub(crate) async fn deleting_a_job_takes_its_triggers_and_waiting_starts_and_lets_its_run_end(
    rig: Rig,
) {
    let client = rig.client();
    rig.add([hourly("job", Held), Trigger::for_job("second", "job", on_the_hour())]).await;
    let _node = rig.worker().await;
    rig.go_to(hour(1)).await;
    let call = rig.call().await;
    client.run_now("job").await.unwrap();
    rig.settle().await;
    client.delete_job("job").await.unwrap();
    assert!(!call.cx.is_cancelled());
    call.succeed();
    rig.reach(hour(2)).await;
    rig.assert_no_call();
    let outcomes = rig.outcomes("job").await;
    assert!(outcomes.contains(&Succeeded) && outcomes.contains(&Cancelled), "{outcomes:?}");
    for space in [Space::JOB, Space::LINK, Space::REQUEST, Space::CLAIM] {
        assert_eq!(rig.keys(space, Flags::empty()).await, [""; 0], "{space:?}");
    }
}

pub(crate) async fn stored_next_fires_follow_newer_zone_data(rig: Rig) {
    rig.add([Trigger::cron("job", "0 12 * * *", Quick).zone("Europe/Berlin")]).await;
    rig.worker().await.stop().await.unwrap();
    // As if older data had put Dublin an hour further east.
    rig.tamper(Space::JOB, "job", "Europe/Berlin", "Europe/Dublin").await;
    rig.tamper(Space::SETTINGS, "settings", Zone::data_version(), "2001a").await;
    assert_eq!(rig.next_fire("job").await, Some(hour(11)));
    let _node = rig.worker().await;
    let moved = async || (rig.next_fire("job").await == Some(hour(12))).then_some(());
    until("the next fire to move", moved).await;
}

pub(crate) async fn an_unreadable_record_is_kept_delays_nothing_and_fires_once_mended(rig: Rig) {
    rig.add(["a", "b", "c"].map(|key| hourly(key, Quick))).await;
    let (sound, damaged) = ("\"timing\"", "\"from_a_later_release\":1,\"timing\"");
    rig.tamper(Space::JOB, "a", sound, damaged).await;
    let _node = rig.declare([hourly("a", Quick)]).await;
    rig.reach(hour(1)).await;
    assert_eq!([rig.ran("a"), rig.ran("b"), rig.ran("c")], [vec![], hours([1]), hours([1])]);
    assert_eq!(rig.keys(Space::JOB, Flags::UNREADABLE).await, ["a"]);
    let refused = rig.client().run_now("a").await;
    assert!(matches!(refused, Err(Error::Unreadable { .. })), "{refused:?}");

    rig.tamper(Space::JOB, "a", damaged, sound).await;
    rig.reach(hour(1) + 30 * MINUTE).await;
    assert_eq!(rig.ran("a"), hours([1]));
    assert_eq!(rig.keys(Space::JOB, Flags::UNREADABLE).await, [""; 0]);

    // What cannot be mended can be deleted, although a node declares it.
    rig.tamper(Space::JOB, "a", sound, damaged).await;
    rig.client().delete_trigger("a").await.unwrap();
    assert_eq!(rig.keys(Space::JOB, Flags::empty()).await, ["b", "c"]);
}
