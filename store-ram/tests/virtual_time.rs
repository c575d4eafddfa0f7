//! The engine's defaults that are lengths of time, on tokio's paused clock.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use campanile::inspect::{Paging, RunFilter};
use campanile::store::StoreError;
use campanile::{
    Builder, Client, Context, Enqueue, Error, Job, JobEnd, JobError, JobResult, Outcome, Overlap,
    Scheduler, Timestamp, Trigger,
};
use campanile_store_ram::RamStore;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
enum Work {
    Succeed,
    Fail,
    UntilCancelled,
    Forever,
}

impl Job for Work {
    const KIND: &str = "work";
}

async fn work(job: Work, cx: Context) -> JobResult {
    match job {
        Work::Succeed => {}
        Work::Fail => return Err(JobError::msg("no")),
        Work::UntilCancelled => cx.cancelled().await,
        Work::Forever => pending().await,
    }
    Ok(())
}

/// A store that follows tokio's clock, and the seconds by which it is ahead of that.
fn store() -> (RamStore, Arc<AtomicU64>) {
    let (began, ahead) = (Instant::now(), Arc::new(AtomicU64::new(0)));
    let (origin, offset) = (Timestamp::constant(1_900_000_000, 0), ahead.clone());
    let clock = move || origin + began.elapsed() + Duration::from_secs(offset.load(SeqCst));
    (RamStore::new().with_clock(clock), ahead)
}

fn node(store: RamStore) -> Builder<()> {
    Scheduler::builder(store, ()).handle(work)
}

/// Newest first.
async fn outcomes(client: &Client) -> Vec<Outcome> {
    let listing = client.runs(&RunFilter::default(), &Paging::first(1000)).await.unwrap();
    listing.items.iter().map(|run| run.outcome).collect()
}

#[tokio::test(start_paused = true)]
async fn at_capacity_enqueue_waits_try_enqueue_refuses_and_triggers_still_fit() {
    let store = store().0.with_capacity(2);
    let client = Client::new(store.clone());
    client.enqueue_all([Work::Succeed, Work::Succeed]).await.unwrap();
    let full = Err(Error::Store(StoreError::Full { capacity: 2 }));
    assert_eq!(client.try_enqueue(Work::Succeed).await.map(drop), full);
    assert_eq!(client.enqueue_all((0..3).map(|_| Work::Succeed)).await.map(drop), full);
    client.add(Trigger::every("job", HOUR, Work::Succeed)).await.unwrap();

    let mut waiting = std::pin::pin!(client.enqueue(Work::Succeed));
    assert!(timeout(60 * SECOND, &mut waiting).await.is_err());
    let _node = node(store).start().await.unwrap();
    assert_eq!(client.wait(waiting.await.unwrap()).await.unwrap(), JobEnd::Succeeded(()));
}

#[tokio::test(start_paused = true)]
async fn an_enqueued_job_is_retried_ten_times_with_doubling_waits_and_jitter() {
    let (store, ahead) = store();
    let node = node(store).start().await.unwrap();
    let client = node.client();
    let job = client.enqueue(Work::Fail).await.unwrap();
    for _ in 0..11 {
        sleep(10 * SECOND).await;
        ahead.fetch_add(6 * 3600, SeqCst);
    }
    assert_eq!(client.wait::<()>(&job).await.unwrap(), JobEnd::Dead("no".into()));
    let runs = client.runs(&RunFilter::default(), &Paging::default()).await.unwrap().items;
    assert_eq!(runs.len(), 11);
    let shares = runs.iter().skip(1).map(|run| {
        let wait = run.retry_at.unwrap().duration_since(run.ended_at.unwrap());
        wait.as_secs_f64() / f64::from(5 << run.attempt)
    });
    let shares: Vec<_> = shares.collect();
    assert!(shares.iter().all(|share| (0.749..1.001).contains(share)), "{shares:?}");
    assert!(shares.iter().any(|&share| share < 0.99), "{shares:?}");
}

#[tokio::test(start_paused = true)]
async fn a_node_runs_a_hundred_jobs_at_once() {
    let node = node(store().0).start().await.unwrap();
    node.client().enqueue_all((0..150).map(|_| Work::Forever)).await.unwrap();
    sleep(10 * SECOND).await;
    assert_eq!(outcomes(node.client()).await, [Outcome::Running; 100]);
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_ignores_its_timeout_is_dropped_ten_seconds_later() {
    let node = node(store().0).start().await.unwrap();
    let job = Enqueue::new(Work::Forever).timeout(5 * SECOND).retries(0);
    node.client().enqueue(job).await.unwrap();
    sleep(14 * SECOND).await;
    assert_eq!(outcomes(node.client()).await, [Outcome::Running]);
    sleep(2 * SECOND).await;
    assert_eq!(outcomes(node.client()).await, [Outcome::TimedOut]);
}

#[tokio::test(start_paused = true)]
async fn a_replacing_fire_and_a_cancel_reach_a_run_within_a_second() {
    let trigger = Trigger::every("job", 100 * SECOND, Work::UntilCancelled);
    let node = node(store().0).declare(trigger.overlap(Overlap::Replace)).start().await.unwrap();
    sleep(201 * SECOND).await;
    assert_eq!(outcomes(node.client()).await, [Outcome::Running, Outcome::Cancelled]);
    node.client().cancel("job").await.unwrap();
    sleep(SECOND).await;
    assert_eq!(outcomes(node.client()).await, [Outcome::Cancelled; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_cancels_after_25_seconds_and_is_over_within_30() {
    let node = node(store().0).start().await.unwrap();
    node.client().enqueue_all([Work::UntilCancelled, Work::Forever]).await.unwrap();
    sleep(SECOND).await;
    assert!(timeout(24 * SECOND, node.stop()).await.is_err());
    assert_eq!(outcomes(node.client()).await, [Outcome::Running; 2]);
    timeout(6 * SECOND, node.stopped()).await.unwrap().unwrap();
    assert_eq!(outcomes(node.client()).await, [Outcome::Interrupted; 2]);
}

#[tokio::test(start_paused = true)]
async fn after_a_suspension_the_misfire_policy_acts_within_seconds() {
    let (store, ahead) = store();
    let node = node(store).declare(Trigger::every("job", HOUR, Work::Succeed));
    let node = node.start().await.unwrap();
    sleep(SECOND).await;
    ahead.store(2 * 3600, SeqCst);
    sleep(8 * SECOND).await;
    assert_eq!(outcomes(node.client()).await.len(), 2, "one missed and one run");
}

#[tokio::test(start_paused = true)]
async fn a_running_node_keeps_history_for_thirty_days() {
    let (store, ahead) = store();
    let node = node(store).start().await.unwrap();
    node.client().enqueue(Work::Succeed).await.unwrap();
    sleep(SECOND).await;
    for (hours, kept) in [(30 * 24 - 1, 1), (30 * 24, 0)] {
        ahead.store(hours * 3600, SeqCst);
        sleep(700 * SECOND).await;
        assert_eq!(outcomes(node.client()).await.len(), kept);
    }
}
