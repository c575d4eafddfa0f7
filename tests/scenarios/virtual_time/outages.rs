//! A store that is slow, or out of reach.

use campanile::Outcome::{Interrupted, Succeeded};
use campanile::conformance::behaviour::{Held, MINUTE, Quick};
use campanile::{Error, Misfire};

use super::*;

#[tokio::test(start_paused = true)]
async fn delays_of_two_seconds_between_reading_and_claiming_start_each_occurrence_once() {
    let stage = Stage::new().await;
    let two_minutes = |n| secondly(n, Quick).end(start() + 119 * SECOND).misfire(Misfire::FireAll);
    stage.add((0..50).map(two_minutes)).await;
    // The memory store has one lock, behind which check-ins wait too.
    let host = || stage.host(2 * SECOND, |node| node.check_in_interval(30 * SECOND));
    let _hosts = [host().await, host().await, host().await];
    sleep(20 * MINUTE).await;
    for n in 0..50 {
        assert_eq!(stage.ran(&n.to_string()), Vec::from_iter(seconds(start(), 120)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_that_is_cut_off_cancels_its_run_within_the_lease_and_its_result_is_refused() {
    let stage = Stage::new().await;
    stage.add([Trigger::at("job", start(), Held)]).await;
    let a = stage.plain_host().await;
    let run = stage.call().await;
    let b = stage.plain_host().await;
    a.line.cut(true);
    let lease_ends = stage.checked_in(&a).await + LEASE;

    // Not having looked at its cancel, it has a success to report.
    stage.sleep_until(lease_ends - SECOND).await;
    let cx = run.cx.clone();
    run.succeed();
    sleep(millis(1)).await;
    assert!(cx.is_cancelled());
    stage.assert_no_call();
    let rerun = stage.call().await;
    assert!(rerun.cx.node_name() == b.node.name() && rerun.cx.started_at() >= lease_ends);

    a.line.cut(false);
    sleep(LEASE).await;
    assert_eq!(stage.outcomes("job").await, [Interrupted]);
    assert!(a.node.health().ready && a.node.health().running == 0);
    rerun.succeed();
    assert_eq!(stage.recorded("job", 2).await, [Interrupted, Succeeded]);
}

#[tokio::test(start_paused = true)]
async fn after_three_leases_of_outage_a_node_checks_in_first_and_waits_for_its_peer() {
    let stage = Stage::new().await;
    let tick = secondly("tick", Quick).misfire(Misfire::FireAll);
    stage.add([Trigger::at("long", start(), Held), tick]).await;
    let b = stage.plain_host().await;
    let run = stage.call().await;
    let a = stage.plain_host().await;
    sleep(LEASE).await;

    a.line.cut(true);
    b.line.cut(true);
    let (ticks, fenced) = (stage.ran("tick").len(), async move {
        run.cx.cancelled().await;
        drop(run)
    });
    tokio::join!(fenced, sleep(3 * LEASE));
    a.line.fail_work(false);
    sleep(2 * SECOND).await;
    assert_eq!(stage.ran("tick").len(), ticks, "it claimed before it had checked in");

    a.line.fail_check_ins(false);
    sleep(5 * SECOND).await;
    assert!(stage.ran("tick").len() > ticks);
    stage.assert_no_call();
    b.line.cut(false);
    let rerun = stage.call().await;
    assert_eq!(rerun.cx.attempt(), 2);

    stage.sleep_until(start() + millis(119_500)).await;
    stage.assert_no_call();
    assert_eq!(stage.ran("tick"), Vec::from_iter(seconds(start(), 120)));
}

#[tokio::test(start_paused = true)]
async fn a_stop_waits_out_a_stall_of_the_store_however_short_the_lease() {
    let stage = Stage::new().await;
    stage.add([Trigger::at("job", start(), Held).takeover_after(MINUTE)]).await;
    let host = stage.host(Duration::ZERO, |node| node.check_in_interval(millis(100))).await;
    let run = stage.call().await;
    host.line.clone().delaying(4 * SECOND, 4 * SECOND);
    run.succeed();
    host.node.stop().await.unwrap();
    assert_eq!(stage.outcomes("job").await, [Succeeded]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_gives_up_on_a_silent_store_when_its_time_is_up() {
    for (grace, waited) in [(None, 10), (Some(25 * SECOND), 10), (Some(SECOND), 5)] {
        let stage = Stage::new().await;
        let host = stage.host(Duration::ZERO, |node| node.grace(grace)).await;
        sleep(SECOND).await;
        host.line.clone().delaying(MINUTE, MINUTE);
        let began = Instant::now();
        assert!(matches!(host.node.stop().await, Err(Error::Stopped(_))));
        assert_eq!(began.elapsed().as_secs(), waited);
    }
}

#[tokio::test(start_paused = true)]
async fn a_trim_that_was_cut_short_is_tried_again_after_a_lease() {
    let stage = Stage::new().await;
    let job = stage.client().enqueue(Quick).await.unwrap();
    let host = stage.plain_host().await;
    stage.recorded(&job.key, 1).await;
    host.node.stop().await.unwrap();
    stage.go_to(hour(31 * 24)).await;

    // A node first trims when it has had a lease of contact.
    let host = stage.plain_host().await;
    host.line.fail_work(true);
    sleep(LEASE + 2 * SECOND).await;
    assert_eq!(stage.outcomes(&job.key).await, [Succeeded]);
    host.line.fail_work(false);
    sleep(LEASE).await;
    assert_eq!(stage.outcomes(&job.key).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_fixed_delay_goes_on_when_the_fire_that_it_would_catch_up_on_fell_in_a_pause() {
    let stage = Stage::new().await;
    let late = napping("job", Schedule::AfterRun(5 * SECOND), 0)
        .misfire(campanile::Misfire::FireAll)
        .misfire_threshold(8 * SECOND)
        .horizon(20 * SECOND);
    stage.add([late]).await;
    let first = stage.next_fire("job").await.unwrap();
    stage.sleep_until(first + 2 * SECOND).await;
    let pause = campanile::Pause::new().lasting(12 * SECOND);
    stage.client().pause(campanile::Scope::All, pause).await.unwrap();
    stage.sleep_until(first + 29 * SECOND).await;
    let _host = stage.plain_host().await;
    sleep(20 * SECOND).await;
    assert!(stage.outcomes("job").await.contains(&campanile::Outcome::Succeeded));
}
