use std::time::Duration;

use super::{HOUR, Held, MINUTE, Quick, Rig, hour, hourly, hours};
use crate::Outcome::{Missed, Skipped, Succeeded};
use crate::inspect::TriggerState;
use crate::schedule::Schedule;
use crate::{Misfire, Trigger};

fn one_of_each() -> [Trigger; 4] {
    [
        hourly("once", Quick),
        hourly("skip", Quick).misfire(Misfire::Skip),
        hourly("all", Quick).misfire(Misfire::FireAll),
        hourly("recent", Quick).misfire(Misfire::FireAll).horizon(2 * HOUR),
    ]
}

async fn assert_five_were_missed(rig: &Rig) {
    assert_eq!(rig.ran("once"), hours([5]));
    assert_eq!(rig.ran("skip"), []);
    assert_eq!(rig.ran("all"), hours(1..=5));
    assert_eq!(rig.ran("recent"), hours(4..=5));
    assert_eq!(rig.outcomes("once").await, [Missed, Succeeded]);
    assert_eq!(rig.dropped("once").await, [(Missed, hour(1), hour(4))]);
    assert_eq!(rig.dropped("skip").await, [(Missed, hour(1), hour(5))]);
    assert_eq!(rig.dropped("all").await, []);
    assert_eq!(rig.dropped("recent").await, [(Missed, hour(1), hour(3))]);

    rig.reach(hour(6)).await;
    for job in ["once", "skip", "all", "recent"] {
        assert_eq!(rig.ran(job).last(), Some(&hour(6)), "{job} should keep its phase");
    }
}

pub(crate) async fn each_policy_does_its_own_thing_after_downtime(rig: Rig) {
    rig.declare(one_of_each()).await.stop().await.unwrap();
    rig.go_to(hour(5) + 30 * MINUTE).await;
    let _node = rig.declare(one_of_each()).await;
    rig.settle().await;
    assert_five_were_missed(&rig).await;
}

pub(crate) async fn each_policy_does_its_own_thing_in_service(rig: Rig) {
    let _node = rig.declare(one_of_each()).await;
    rig.reach(hour(5) + 30 * MINUTE).await;
    assert_five_were_missed(&rig).await;
}

pub(crate) async fn within_the_threshold_the_latest_runs_unless_each_counts(rig: Rig) {
    let patient = |trigger: Trigger| trigger.misfire_threshold(3 * HOUR);
    let counted = Trigger::new("counted", Schedule::repeating(HOUR, 3), Quick).start(hour(1));
    let _node = rig
        .declare([
            patient(hourly("skip", Quick).misfire(Misfire::Skip)),
            patient(hourly("all", Quick).misfire(Misfire::FireAll)),
            patient(counted),
        ])
        .await;
    rig.reach(hour(3) + 30 * MINUTE).await;
    assert_eq!(rig.ran("skip"), hours([3]));
    assert_eq!(rig.dropped("skip").await, [(Skipped, hour(1), hour(2))]);
    assert_eq!(rig.ran("all"), hours(1..=3));
    assert_eq!(rig.ran("counted"), hours(1..=3));

    // The oldest occurrence decides, although the latest is on time.
    rig.reach(hour(8)).await;
    assert_eq!(rig.ran("skip"), hours([3]));
}

pub(crate) async fn time_behind_the_jobs_own_run_is_not_lateness(rig: Rig) {
    let _node = rig.declare([hourly("slow", Held).misfire(Misfire::Skip)]).await;
    rig.go_to(hour(1)).await;
    let first = rig.call().await;
    rig.reach(hour(3) + 30 * MINUTE).await;
    first.succeed();
    assert_eq!(rig.call().await.cx.scheduled_at(), hour(3));
    assert_eq!(rig.dropped("slow").await, [(Skipped, hour(2), hour(2))]);
}

pub(crate) async fn an_interval_may_restart_from_now_as_in_quartz(rig: Rig) {
    let four_times = |key, misfire| {
        Trigger::new(key, Schedule::repeating(HOUR, 3), Quick).start(hour(1)).misfire(misfire)
    };
    let _node = rig
        .declare([
            four_times("existing", Misfire::RestartWithExistingCount),
            four_times("remaining", Misfire::RestartWithRemainingCount),
            four_times("smart", Misfire::Smart),
        ])
        .await;
    let late = hour(3) + 30 * MINUTE;
    rig.reach(late).await;
    let next = rig.next_fire("existing").await.unwrap();
    assert!(late + HOUR <= next && next < hour(5), "it should count from now, not {next}");
    for step in 1..=4 {
        rig.reach(next + (step - 1) * HOUR + Duration::from_secs(5)).await;
    }
    assert_eq!(["existing", "remaining", "smart"].map(|job| rig.ran(job).len()), [4, 2, 4]);
    assert_eq!(rig.next_fire("existing").await, None);
}

pub(crate) async fn a_one_shot_long_past_runs_if_added_and_not_if_declared(rig: Rig) {
    let declared = || [Trigger::at("declared", hour(-2), Quick)];
    rig.add([Trigger::at("added", hour(-2), Quick)]).await;
    rig.declare(declared()).await.stop().await.unwrap();
    let _node = rig.declare(declared()).await;
    rig.settle().await;
    assert_eq!(rig.ran("added"), hours([-2]));
    assert_eq!(rig.outcomes("declared").await, [Missed]);
    assert_eq!(rig.trigger("declared").await.state, TriggerState::Finished);
}
