//! Features that meet one another, on the test kit.

use std::time::Duration;

use campanile::inspect::{DeadFilter, Fate};
use campanile::schedule::Calendar;
use campanile::testing::TestKit;
use campanile::{Context, Enqueue, Job, JobEnd, JobError, JobResult, Limit, Pause, Scope, Trigger};
use campanile_store_ram::RamStore;

const DAY: Duration = Duration::from_hours(24);

#[derive(serde::Serialize, serde::Deserialize)]
enum Step {
    Double(u32),
    FailOnce,
    SnoozeForGood,
}

impl Job for Step {
    const KIND: &str = "step";
}

async fn step(step: Step, cx: Context) -> JobResult<u32> {
    match step {
        Step::Double(number) => Ok(number * 2),
        Step::FailOnce if cx.attempt() == 1 => Err(JobError::give_up("no")),
        Step::FailOnce => Ok(0),
        Step::SnoozeForGood => Err(JobError::snooze(Duration::MAX)),
    }
}

/// It starts on a Monday.
async fn kit() -> TestKit {
    RamStore::test_kit("2027-03-01T00:00:00Z", (), |node| node.handle(step)).await.unwrap()
}

fn days(kit: &TestKit) -> Vec<String> {
    kit.runs().iter().map(|run| run.scheduled_at.to_string()[5..10].into()).collect()
}

#[tokio::test]
async fn a_backfill_makes_up_a_pause_but_not_what_a_calendar_excludes() {
    let kit = kit().await;
    let client = kit.client();
    client.set_calendar("weekends", Calendar::weekly("SAT,SUN".parse().unwrap())).await.unwrap();
    client.set_limit("g", Limit::cluster(1)).await.unwrap();
    let nightly = Trigger::cron("g/nightly", "0 2 * * *", Step::Double(1)).calendar("weekends");
    client.add(nightly).await.unwrap();
    kit.advance(4 * DAY).await;
    let pause = |until| client.pause(Scope::group("g"), Pause::new().until(until));
    assert!(pause("Tuesday").await.unwrap_err().to_string().contains("bad instant"));
    pause("2027-03-09T00:00:00Z").await.unwrap();
    kit.advance(5 * DAY).await;
    assert_eq!(days(&kit), ["03-01", "03-02", "03-03", "03-04", "03-09"]);

    let fate = async |day: &str| {
        let at = format!("2027-03-{day}T02:00:00Z").parse().ok();
        client.explain("g/nightly", at).await.unwrap().occurrence.unwrap().fate
    };
    assert_eq!([fate("05").await, fate("06").await], [Fate::Dropped, Fate::Excluded]);
    let backfill = |until| client.backfill("g/nightly", "2027-03-05T00:00:00Z", until);
    assert!(backfill("Tuesday").await.unwrap_err().to_string().contains("bad instant"));
    assert_eq!(backfill("2027-03-09T00:00:00Z").await.unwrap().count, Some(2));
    assert_eq!(fate("08").await, Fate::Waiting);
    kit.run_until_idle().await;
    assert_eq!(days(&kit)[5..], ["03-05", "03-08"]);
    assert_eq!([fate("05").await, fate("06").await], [Fate::Ran, Fate::Excluded]);
}

#[tokio::test]
async fn a_continuation_outlasts_the_dead_letter_of_the_job_that_it_follows() {
    let kit = kit().await;
    let client = kit.client();
    let first = client.enqueue(Step::FailOnce).await.unwrap();
    let second = client.enqueue(Enqueue::new(Step::Double(21)).after(&first)).await.unwrap();
    kit.advance(30 * DAY).await;
    assert_eq!(client.wait::<u32>(&first).await, Ok(JobEnd::Dead("no".into())));
    assert_eq!(client.retry_dead_matching(&DeadFilter::default()).await, Ok(1));
    kit.run_until_idle().await;
    assert_eq!(client.wait(&second).await, Ok(JobEnd::Succeeded(42)));
    assert!(client.wait::<String>(&second).await.is_err());
}

#[tokio::test]
async fn the_longest_delays_and_snoozes_can_be_explained_and_cancelled() {
    let kit = kit().await;
    let jobs = [Enqueue::new(Step::Double(1)).delay(Duration::MAX), Step::SnoozeForGood.into()];
    let jobs = kit.client().enqueue_all(jobs).await.unwrap();
    kit.advance(DAY).await;
    assert_eq!(kit.runs().len(), 1);
    for job in jobs {
        let said = kit.client().explain(&job.key, None).await.unwrap().sentences;
        assert!(said[1].starts_with("It is due at 9999-"), "{said:?}");
        assert_eq!(kit.client().cancel(job).await, Ok(1));
    }
}
