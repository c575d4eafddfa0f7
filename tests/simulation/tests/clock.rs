//! What the seeds meet only now and then: a store's clock that is set back at an awkward moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use campanile::inspect::{Paging, RunFilter};
use campanile::schedule::{Schedule, Timing};
use campanile::{Client, Context, Ending, Enqueue, JobDef, Overlap, Pause, Scheduler, Scope};
use campanile::{Misfire, Outcome, Timestamp, Trigger};
use campanile_store_ram::RamStore;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

const ORIGIN: i64 = 1_893_456_000;
const DAY: i64 = 86_400;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A node in virtual time, whose runs take 5 s.
struct Rig {
    scheduler: Scheduler,
    ahead: Arc<AtomicI64>,
    tokens: Arc<Mutex<Vec<i64>>>,
}

impl Rig {
    async fn new(ahead: i64) -> Self {
        let (ahead, began) = (Arc::new(AtomicI64::new(ahead)), Instant::now());
        let (offset, tokens) = (ahead.clone(), Arc::<Mutex<Vec<i64>>>::default());
        let store = RamStore::new().with_clock(move || {
            Timestamp::constant(ORIGIN + offset.load(Relaxed), 0) + began.elapsed()
        });
        let work = |(): (), cx: Context<Arc<Mutex<Vec<i64>>>>| async move {
            assert!(cx.scheduled_at() <= cx.started_at(), "it started early");
            cx.state().lock().push(cx.fencing_token());
            sleep(seconds(5)).await;
            Ok(())
        };
        let builder = Scheduler::builder(store, tokens.clone()).seeded(1);
        let scheduler = builder.handle_kind("work", Ending::Dropped, work).start().await.unwrap();
        Self { scheduler, ahead, tokens }
    }

    fn client(&self) -> &Client {
        self.scheduler.client()
    }

    async fn set_right(&self) {
        self.ahead.store(0, Relaxed);
        self.client().reanchor(false).await.unwrap();
    }

    async fn runs_within(&self, wait: u64) -> usize {
        let before = self.tokens.lock().len();
        sleep(seconds(wait)).await;
        self.tokens.lock().len() - before
    }
}

fn work() -> Enqueue {
    Enqueue::of_kind("work", ())
}

fn trigger(schedule: Schedule) -> Trigger {
    Trigger::with_job(JobDef::of_kind("job", "work", ()), Timing::new(schedule))
}

#[tokio::test(start_paused = true)]
async fn the_tokens_of_an_exclusive_key_grow_while_the_clock_goes_back() {
    let rig = Rig::new(60).await;
    rig.client().enqueue(work().exclusive_key("key")).await.unwrap();
    assert_eq!(rig.runs_within(10).await, 1);
    rig.set_right().await;
    rig.client().enqueue(work().exclusive_key("key")).await.unwrap();
    assert_eq!(rig.runs_within(10).await, 1);
    assert!(rig.tokens.lock().is_sorted_by(|earlier, later| earlier < later));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_spans_the_reanchoring_holds_no_later_fire_back() {
    let fixed_delay = trigger(Schedule::AfterRun(seconds(10)));
    for trigger in [fixed_delay, trigger(Schedule::every(seconds(10))).overlap(Overlap::Skip)] {
        let rig = Rig::new(DAY).await;
        rig.client().add(trigger).await.unwrap();
        assert_eq!(rig.runs_within(12).await, 1);
        rig.set_right().await;
        assert_eq!(rig.runs_within(16).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_delay_counts_afresh_and_a_named_instant_stays() {
    let rig = Rig::new(DAY).await;
    rig.client().enqueue(work().delay(seconds(20))).await.unwrap();
    rig.client().enqueue(work().at(Timestamp::constant(ORIGIN + DAY + 40, 0))).await.unwrap();
    rig.set_right().await;
    assert_eq!(rig.runs_within(19).await, 0);
    assert_eq!(rig.runs_within(100).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_pause_lasts_as_long_as_was_asked() {
    for scope in [Scope::All, Scope::job("job"), Scope::trigger("job")] {
        let rig = Rig::new(DAY).await;
        rig.client().add(trigger(Schedule::every(seconds(10)))).await.unwrap();
        rig.client().pause(scope, Pause::new().lasting(seconds(25))).await.unwrap();
        rig.set_right().await;
        assert_eq!(rig.runs_within(25).await, 0);
        assert_eq!(rig.runs_within(10).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_still_follows_one_that_ends_after_the_reanchoring() {
    let rig = Rig::new(DAY).await;
    let parent = rig.client().enqueue(work()).await.unwrap();
    rig.client().enqueue(work().after(parent).delay(seconds(20))).await.unwrap();
    sleep(seconds(1)).await;
    rig.set_right().await;
    assert_eq!(rig.runs_within(30).await, 1);
}

#[tokio::test(start_paused = true)]
async fn what_an_edit_left_over_in_the_future_does_not_run() {
    let rig = Rig::new(0).await;
    let every = |interval| Timing::new(Schedule::every(seconds(interval)));
    let node = rig.scheduler.id().to_string();
    rig.client().standby(&node).await.unwrap();
    rig.client().add(trigger(every(10).schedule).misfire(Misfire::FireAll)).await.unwrap();
    rig.ahead.store(DAY, Relaxed);
    rig.client().reschedule("job", every(100)).await.unwrap();
    rig.set_right().await;
    rig.client().activate(&node).await.unwrap();
    assert_eq!(rig.runs_within(99).await, 0);
    assert_eq!(rig.client().cancel("job").await.unwrap(), 0, "nothing waits but the trigger");
    assert_eq!(rig.runs_within(10).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_trigger_that_was_catching_up_goes_on_after_the_last_instant_that_it_ran() {
    let rig = Rig::new(0).await;
    let every = |interval| Timing::new(Schedule::every(seconds(interval)));
    rig.client().add(trigger(every(10).schedule).misfire(Misfire::FireAll)).await.unwrap();
    rig.ahead.store(DAY, Relaxed);
    assert_eq!(rig.runs_within(12).await, 3);
    rig.client().reschedule("job", every(5)).await.unwrap();
    rig.set_right().await;
    assert_eq!(rig.runs_within(29).await, 0);
    assert_eq!(rig.runs_within(3).await, 1);
    let skipped = RunFilter::default().outcome(Outcome::Skipped);
    let skipped = rig.client().runs(&skipped, &Paging::default()).await.unwrap().items;
    assert_eq!(Vec::from_iter(skipped.iter().map(|it| it.scheduled_at.as_second() - ORIGIN)), [40]);
}
