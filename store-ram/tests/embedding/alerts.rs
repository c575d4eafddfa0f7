use std::sync::Arc;
use std::time::Duration;

use campanile::testing::TestKit;
use campanile::{Alert, AlertKind, Context, Ending, Enqueue, JobDef, JobError, Timestamp};
use campanile_store_ram::RamStore;
use parking_lot::Mutex;

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// The minute at which each alert was told, its event and its count.
type Told = Arc<Mutex<Vec<(i64, AlertKind, u64)>>>;

fn minute(at: Timestamp) -> i64 {
    at.duration_since(START).as_mins()
}

/// A job of the kind `work` fails at the minutes that its arguments list as ranges.
async fn kit(told: &Told) -> TestKit {
    let work = async |bad: Vec<(i64, i64)>, cx: Context<Told>| {
        cx.write_output(&[b'.'; 5000]);
        cx.write_output(b"the end");
        let fails = bad.iter().any(|&(from, to)| (from..to).contains(&minute(cx.scheduled_at())));
        if fails { Err(JobError::give_up("no")) } else { Ok(()) }
    };
    let tell = async |alert: Alert, cx: Context<Told>| {
        let output = alert.output.unwrap();
        assert!(output.len() == 2000 && output.ends_with(".the end"), "{output}");
        cx.state().lock().push((minute(cx.started_at()), alert.event, alert.count));
        Ok(())
    };
    let kit = RamStore::test_kit(START, told.clone(), |node| {
        node.handle_kind("work", Ending::Dropped, work)
            .handle_kind("tell", Ending::Dropped, tell)
            .declare_job(JobDef::of_kind("hook", "tell", ()).space_alerts(true))
    });
    kit.await.unwrap()
}

#[tokio::test]
async fn a_job_that_keeps_failing_is_told_of_at_growing_intervals_until_it_recovers() {
    let told = Told::default();
    let kit = kit(&told).await;
    let job = JobDef::of_kind("job", "work", [(1, 120), (130, 131)]);
    kit.client().add_job(job.on_failure("hook").on_recovery("hook")).await.unwrap();
    for _ in 0..140 {
        kit.advance(Duration::from_secs(60)).await;
        kit.client().run_now("job").await.unwrap();
        kit.advance(Duration::ZERO).await;
    }
    kit.advance(Duration::from_hours(24)).await;
    use AlertKind::{Failure, Recovery};
    let expected = [
        (1, Failure, 1),
        (6, Failure, 4),
        (26, Failure, 20),
        (106, Failure, 80),
        (120, Recovery, 119),
        (130, Failure, 1),
        (131, Recovery, 1),
    ];
    assert_eq!(*told.lock(), expected);
}

#[tokio::test]
async fn the_dead_letters_of_one_kind_are_told_of_together() {
    let told = Told::default();
    let kit = kit(&told).await;
    let doomed = || Enqueue::of_kind("work", [(0, i64::MAX)]).on_failure("hook");
    for (count, rest) in [(1, 1), (50, 600), (1, 1)] {
        kit.client().enqueue_all((0..count).map(|_| doomed())).await.unwrap();
        kit.advance(Duration::from_mins(rest)).await;
    }
    let dead = AlertKind::DeadLetter;
    assert_eq!(*told.lock(), [(0, dead, 1), (5, dead, 50), (601, dead, 1)]);
}
