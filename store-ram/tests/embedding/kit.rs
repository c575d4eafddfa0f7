use campanile::schedule::Schedule;
use campanile::{Context, Enqueue, Job, JobError, JobResult, Outcome, Trigger};
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Serialize, Deserialize)]
struct FanOut(u32);

impl Job for FanOut {
    const KIND: &str = "fan-out";
}

async fn fan_out(FanOut(count): FanOut, cx: Context) -> JobResult<u32> {
    for number in 0..count {
        cx.client().enqueue(Work(number)).await?;
    }
    Ok(count)
}

#[tokio::test]
async fn a_month_of_nightly_runs_comes_at_the_exact_instants() {
    let nightly = Trigger::cron("nightly", "0 2 * * *", Work(0)).zone("America/New_York");
    let kit = kit(|node| node.handle(succeed).declare(nightly)).await;
    kit.advance(31 * DAY).await;
    let runs = kit.runs();
    assert_eq!(runs.len(), 31);
    assert!(runs.iter().all(|run| [run.started_at, run.ended_at] == [run.scheduled_at; 2]));
    assert_eq!(runs[0].scheduled_at.to_string(), "2027-03-01T07:00:00Z");
    assert_eq!(runs[30].scheduled_at.to_string(), "2027-03-31T06:00:00Z");
    assert_eq!(kit.now().to_string(), "2027-04-01T00:00:00Z");
}

#[tokio::test(flavor = "multi_thread")]
async fn running_until_idle_follows_jobs_that_jobs_enqueue() {
    let kit = kit(|node| node.handle(succeed).handle(fan_out)).await;
    kit.client().enqueue(Enqueue::new(Work(99)).delay(SECOND)).await.unwrap();
    for round in 1..=20 {
        kit.client().enqueue(FanOut(5)).await.unwrap();
        kit.run_until_idle().await;
        assert_eq!(kit.runs().len(), round * 6);
    }
    kit.advance(SECOND).await;
    assert_eq!(kit.runs().len(), 121);
}

#[tokio::test(start_paused = true)]
async fn a_handler_is_called_alone() {
    let kit = kit(|node| node.handle(succeed).handle(fan_out)).await;
    assert_eq!(kit.call::<u32>(FanOut(3)).await.unwrap(), 3);
    tokio::time::sleep(MINUTE).await;
    assert_eq!(kit.enqueued::<Work>().await, [Work(0), Work(1), Work(2)]);
    assert_eq!(kit.runs(), []);
}

#[tokio::test]
async fn retries_play_out_until_the_dead_letter() {
    let fail = async |_: Work, _| JobResult::<()>::Err(JobError::msg("no"));
    let kit = kit(|node| node.handle(fail)).await;
    kit.client().enqueue(Work(0)).await.unwrap();
    kit.advance(DAY).await;
    assert_eq!(outcomes(&kit), [Outcome::Failed; 11]);
    assert!(kit.runs()[10].dead_letter);
}

#[tokio::test(start_paused = true)]
async fn a_run_takes_no_time_on_the_kits_clock() {
    let slow = async |_: Work, _| {
        tokio::time::sleep(20 * SECOND).await;
        Ok(())
    };
    let trigger = Trigger::new("poll", Schedule::after_run(HOUR), Work(0));
    let kit = kit(|node| node.handle(slow).declare(trigger)).await;
    kit.advance(3 * HOUR).await;
    assert_eq!(kit.runs().len(), 3);
}
