//! More work than there is time for.

use std::collections::BTreeSet;

use campanile::conformance::behaviour::{HOUR, Held, MINUTE, Quick};
use campanile::inspect::{Paging, RunFilter};
use campanile::store::{Access, Flags, Space};
use campanile::{Enqueue, Misfire, Outcome, Retention};

use super::*;

#[tokio::test(start_paused = true)]
async fn a_year_of_missed_seconds_is_settled_before_the_next_one() {
    let stage = Stage::new().await;
    stage.add([secondly("once", Quick), secondly("skip", Quick).misfire(Misfire::Skip)]).await;
    let now = hour(365 * 24);
    stage.go_to(now).await;
    let _host = stage.host(millis(20), |node| node).await;
    stage.sleep_until(now + millis(900)).await;
    assert_eq!((stage.ran("once"), stage.ran("skip")), (vec![now], vec![]));
    assert_eq!(stage.dropped("once").await, [(Outcome::Missed, start(), now - SECOND)]);
    assert_eq!(stage.dropped("skip").await, [(Outcome::Missed, start(), now)]);
}

#[tokio::test(start_paused = true)]
async fn two_weeks_of_catch_up_leave_another_trigger_on_time() {
    let stage = Stage::new().await;
    let (step, from) = (5 * SECOND, hour(14 * 24));
    let behind = Trigger::every("behind", step, Quick).start(start()).misfire(Misfire::FireAll);
    stage.add([behind, secondly("timely", Quick).start(from)]).await;
    stage.go_to(from - SECOND).await;
    let _host = stage.host(millis(20), |node| node.slots(2)).await;
    stage.sleep_until(from + millis(9500)).await;
    stage.assert_on_time("timely", from, 10);
    let ran = stage.ran("behind");
    assert!(ran.len() > 100 && ran.iter().zip(0..).all(|(&at, n)| at == start() + n * step));
}

#[tokio::test(start_paused = true)]
async fn two_hundred_fires_behind_one_run_leave_another_job_on_time() {
    let stage = Stage::new().await;
    stage.client().add_job(JobDef::new("busy", Held)).await.unwrap();
    let once = |n: u32| Trigger::for_job(n.to_string(), "busy", Timing::new(Schedule::At(start())));
    stage.add((0..200).map(|n| once(n).priority(1)).chain([secondly("other", Quick)])).await;
    let _host = stage.host(millis(10), |node| node.slots(4)).await;
    for n in 0..20 {
        let _run = stage.call().await;
        stage.sleep_until(start() + n * SECOND + millis(500)).await;
    }
    stage.assert_on_time("other", start(), 20);
}

#[tokio::test(start_paused = true)]
async fn of_five_thousand_fires_for_ten_slots_each_runs_or_is_dropped_with_its_reason() {
    let stage = Stage::new().await;
    let hourly = |key| napping(key, Schedule::every(HOUR), 200);
    let skipping =
        (0..1000).map(|n| hourly(format!("skip/{n}")).misfire(Misfire::Skip).priority(-1));
    stage.add((0..4000).map(|n| hourly(n.to_string())).chain(skipping)).await;
    let _host = stage.host(Duration::ZERO, |node| node.slots(10)).await;
    sleep(3 * MINUTE).await;

    let (mut paging, mut jobs) = (Paging::first(Paging::MOST), BTreeSet::new());
    loop {
        let page = stage.client().runs(&RunFilter::default(), &paging).await.unwrap();
        for run in page.items {
            let expected = match run.job.starts_with("skip/") {
                true => (Outcome::Missed, Some("later than the misfire threshold")),
                false => (Outcome::Succeeded, None),
            };
            assert_eq!((run.outcome, run.error.as_deref()), expected, "{run:?}");
            assert!(jobs.insert(run.job));
        }
        paging.cursor = page.next;
        if paging.cursor.is_none() {
            break;
        }
    }
    assert_eq!(jobs.len(), 5000);
}

#[tokio::test(start_paused = true)]
async fn a_hundred_thousand_runs_leave_no_more_history_than_its_cap() {
    let (stage, runs) = (Stage::new().await, Arc::new(AtomicU64::new(0)));
    let (retention, counted) = (Retention::default().records(5000), runs.clone());
    let count = move |(): (), _: Context| {
        counted.fetch_add(1, Relaxed);
        async { Ok(()) }
    };
    let host = stage.host(Duration::ZERO, |node| {
        node.slots(1000).retention(retention).handle_kind("count", Ending::Dropped, count)
    });
    let _host = host.await;
    sleep(LEASE).await;
    for _ in 0..100 {
        let jobs = (0..1000).map(|_| Enqueue::of_kind("count", ()));
        stage.client().enqueue_all(jobs).await.unwrap();
        sleep(2 * SECOND).await;
        let reader = stage.store().begin(stage.client().namespace(), Access::Read).await;
        assert!(reader.unwrap().history_len(hour(1)).await.unwrap() <= 5000);
    }
    assert_eq!(runs.load(Relaxed), 100_000);
    assert!(stage.keys(Space::ENQUEUED, Flags::empty()).await.len() <= 5000);
}
