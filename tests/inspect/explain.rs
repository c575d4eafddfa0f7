use campanile::inspect::*;
use campanile::schedule::Calendar;
use campanile::{Pause, Scope, Trigger};
use campanile_tests::eventually;

use super::*;

#[tokio::test]
async fn a_trigger_is_explained_in_sentences() {
    let client = Client::new(store_with_clock().0).as_operator("ops");
    client
        .set_calendar("holidays", Calendar::holiday(["2030-01-07".parse().unwrap()]))
        .await
        .unwrap();
    client
        .add(Trigger::cron("nightly", "0 2 * * *", Work::Succeed).calendar("holidays"))
        .await
        .unwrap();
    let pause = Pause::new().reason("audit").until(at("2030-01-08T12:00:30Z"));
    client.pause(Scope::trigger("nightly"), pause).await.unwrap();
    let explanation = client.explain("nightly", Some(at("2030-01-07T02:00:00Z"))).await.unwrap();
    assert_eq!(
        explanation.sentences[1..],
        [
            "It fires next at 2030-01-09T02:00:00Z (in 2d1h).",
            "It was paused by \"ops\" at 2030-01-07T00:00:30Z (0s ago), until 2030-01-08T12:00:30Z (in 1d12h): \"audit\".",
            "No live node takes work, so nothing starts.",
            "Calendar \"holidays\" excludes 2030-01-07T02:00:00Z, when it would otherwise fire.",
            "Calendar \"holidays\" excludes 2030-01-07T02:00:00Z.",
        ]
    );
}

#[tokio::test]
async fn each_instant_has_its_fate() {
    let (store, set_clock) = store_with_clock();
    let client = Client::new(store.clone());
    client.add(Trigger::cron("hourly", "0 * * * *", Work::Succeed)).await.unwrap();
    let fate = async |time: &str| {
        let explanation =
            client.explain("hourly", Some(at(&format!("2030-01-07T{time}:00Z")))).await;
        explanation.unwrap().occurrence.unwrap()
    };
    set_clock("2030-01-07T03:30:00Z");
    assert_eq!(fate("02:00").await.fate, Fate::Waiting);
    let scheduler = node(&store, "n").start().await.unwrap();
    eventually("it catches up", async || fate("03:00").await.fate == Fate::Ran).await;
    let missed = fate("01:00").await;
    assert_eq!((missed.fate, missed.runs[0].stretch.unwrap().count), (Fate::Dropped, Some(2)));
    assert_eq!(
        missed.reason.unwrap(),
        "later than the misfire threshold, as no node was up until 2030-01-07T03:30:00Z"
    );
    let between = fate("01:30").await;
    assert_eq!(
        (between.fate, between.previous),
        (Fate::NotScheduled, Some(at("2030-01-07T01:00:00Z")))
    );
    assert_eq!(fate("00:00").await.fate, Fate::BeforeSchedule);
    assert_eq!(fate("04:00").await.fate, Fate::Coming);
    scheduler.stop().await.unwrap();
}

#[tokio::test]
async fn what_no_node_can_run_says_what_is_lacking() {
    let (store, _) = store_with_clock();
    let client = Client::new(store.clone());
    client.add(Trigger::every("tagged", HOUR, Work::Succeed).requires_tag("gpu")).await.unwrap();
    client.add_job(campanile::JobDef::of_kind("alien", "unknown", ())).await.unwrap();
    let scheduler = node(&store, "n").start().await.unwrap();
    let holds = async |key| client.explain(key, None).await.unwrap().holds;
    assert!(matches!(&holds("tagged").await[..], [Hold::NoTag { tag, .. }] if tag == "gpu"));
    assert!(
        matches!(&holds("alien").await[..], [Hold::NoHandler { kind, .. }] if kind == "unknown")
    );
    assert_eq!(client.status().await.unwrap().concerns[0].kind, FindingKind::NoHandler);
    scheduler.stop().await.unwrap();
}

#[tokio::test]
async fn a_fire_within_a_pause_is_put_down_to_that_pause_before_and_after_it_is_recorded() {
    let (store, set_clock) = store_with_clock();
    let client = Client::new(store).as_operator("ops");
    client.add(Trigger::cron("hourly", "0 * * * *", Work::Succeed)).await.unwrap();
    client.pause(Scope::trigger("hourly"), Pause::new().reason("audit")).await.unwrap();
    set_clock("2030-01-07T03:30:00Z");
    for _ in 0..2 {
        let explained = client.explain("hourly", Some(at("2030-01-07T02:00:00Z"))).await.unwrap();
        let last = explained.sentences.last().unwrap();
        assert!(last.ends_with(r#": it was paused by "ops": "audit"."#), "{last}");
        client.resume(Scope::trigger("hourly")).await.unwrap();
    }
}
