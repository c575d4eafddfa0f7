use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use campanile::{Context, JobDef, JobError, JobResult, Scheduler, Trigger};
use campanile_store_ram::RamStore;
use rustix::process::{Signal, getpid, kill_process};
use tokio::time::{sleep, timeout};

use crate::support::*;

async fn hang(_: Work, _: Context) -> JobResult {
    std::future::pending().await
}

#[tokio::test(start_paused = true)]
async fn a_node_without_its_store_is_live_but_not_ready() {
    let line = Line::to(&store());
    let node = Scheduler::builder(line.clone(), ()).seeded(1).start().await.unwrap();
    assert!(node.health().is_well());
    line.cut.store(true, SeqCst);
    until("the lease to lapse", || !node.health().ready).await;
    assert_eq!(node.health().reason.unwrap(), "it cannot check in with the store");
    assert!(node.health().live);
    line.cut.store(false, SeqCst);
    until("a check-in", || node.health().ready).await;
}

#[tokio::test(start_paused = true)]
async fn a_node_whose_loop_died_is_not_live() {
    static BROKEN: AtomicBool = AtomicBool::new(false);
    let store = RamStore::new().with_clock(|| {
        assert!(!BROKEN.swap(false, SeqCst), "the clock broke");
        campanile::Timestamp::now()
    });
    let node = Scheduler::builder(store, ()).start().await.unwrap();
    BROKEN.store(true, SeqCst);
    node.stopping().await;
    assert!(!node.health().live);
    assert!(node.stopped().await.unwrap_err().to_string().contains("the clock broke"));
}

#[tokio::test]
async fn a_signal_ends_readiness_and_a_second_cuts_runs_off() {
    let node = Scheduler::builder(RamStore::new(), ()).handle(hang).grace(None);
    let node = node.start().await.unwrap();
    let stopping = node.stop_on_signal().unwrap();
    node.client().enqueue(Work(0)).await.unwrap();
    until("the run", || node.health().running == 1).await;

    // As one request that is delivered twice. The kernel could merge two of one sort.
    kill_process(getpid(), Signal::TERM).unwrap();
    kill_process(getpid(), Signal::INT).unwrap();
    stopping.await;
    assert!(timeout(2 * campanile::SIGNAL_ECHO, node.stopped()).await.is_err());
    let health = node.health();
    assert_eq!((health.live, health.ready, health.running), (true, false, 1));

    until("a further signal to count", || {
        kill_process(getpid(), Signal::INT).unwrap();
        node.health().running == 0
    })
    .await;
    node.stopped().await.unwrap();
    assert!(!node.health().live);
}

#[tokio::test]
async fn a_trigger_that_no_node_claims_is_overdue() {
    let kit = kit(|node| node).await;
    kit.client().add(Trigger::every("lonely", HOUR, Work(0))).await.unwrap();
    kit.advance(HOUR + 59 * SECOND).await;
    let health = kit.scheduler().health();
    assert_eq!((health.is_well(), health.overdue_triggers), (false, vec![]));
    assert_eq!(health.concerns[0].kind, campanile::inspect::FindingKind::NoHandler);
    kit.advance(SECOND).await;
    let health = serde_json::to_value(kit.scheduler().health()).unwrap();
    let overdue = serde_json::json!([{ "key": "lonely", "since": "2027-03-01T01:00:00Z" }]);
    assert_eq!((&health["overdue_triggers"], &health["ready"]), (&overdue, &true.into()));
}

#[tokio::test]
async fn a_job_is_overdue_until_it_succeeds_again() {
    let fails_on_two_nights = async |_: Work, cx: Context| {
        let day = cx.scheduled_at().to_string()[8..10].to_owned();
        if day == "02" || day == "03" { Err(JobError::msg("no")) } else { Ok(()) }
    };
    let trigger = Trigger::cron("backup", "0 2 * * *", Work(0)).must_succeed_within(26 * HOUR);
    let kit = kit(|node| node.handle(fails_on_two_nights).declare(trigger)).await;
    let overdue = || kit.scheduler().health().overdue_jobs;
    kit.advance(28 * HOUR - SECOND).await;
    assert_eq!(overdue(), []);
    kit.advance(SECOND).await;
    assert_eq!((&*overdue()[0].key, overdue()[0].since), ("backup", kit.now()));
    kit.advance(45 * HOUR).await;
    assert_eq!(overdue().len(), 1);
    kit.advance(HOUR).await;
    assert_eq!(overdue(), []);
}

#[tokio::test(start_paused = true)]
async fn check_ins_alone_find_what_is_overdue() {
    let watched = JobDef::new("backup", Work(0)).must_succeed_within(MINUTE);
    let node = Scheduler::builder(store(), ()).handle(succeed).declare_job(watched);
    let node = node.start().await.unwrap();
    until("the report", || !node.health().overdue_jobs.is_empty()).await;
}

#[tokio::test(start_paused = true)]
async fn an_idle_node_asks_nothing_for_its_health_or_for_metrics() {
    let line = Line::to(&store());
    let nightly = Trigger::cron("backup", "0 2 * * *", Work(0)).must_succeed_within(26 * HOUR);
    let node = Scheduler::builder(line.clone(), ()).seeded(1).handle(succeed).declare(nightly);
    let node = node.start().await.unwrap();
    sleep(MINUTE).await;
    let before = line.transactions.load(SeqCst);
    sleep(2 * MINUTE).await;
    assert!(node.health().is_well());
    assert_eq!(line.transactions.load(SeqCst), before);
}
