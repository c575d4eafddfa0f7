//! Jobs and hooks that hang, beside a job that must not notice.

use campanile::conformance::behaviour::{MINUTE, Quick};
use campanile::inspect::Hold;
use campanile::{Alert, JobError, Overlap};
use parking_lot::Mutex;

use super::*;

type Alerts = Arc<Mutex<Vec<Alert>>>;

/// A node with four slots, jobs that fail, and a hook that takes so long over each alert.
async fn host(stage: &Stage, hook_takes: Duration) -> (Host, Alerts) {
    let alerts = Alerts::default();
    let told = alerts.clone();
    let hook = move |alert: Alert, _: Context| {
        told.lock().push(alert);
        async move {
            sleep(hook_takes).await;
            Ok(())
        }
    };
    let fail = |(): (), _: Context| async { Err::<(), _>(JobError::msg("broken")) };
    let set_up = |node: Builder<()>| {
        let node = node.slots(4).handle_kind("hook", Ending::Dropped, hook);
        node.handle_kind("fail", Ending::Dropped, fail)
    };
    (stage.host(Duration::ZERO, set_up).await, alerts)
}

async fn add_hook(stage: &Stage, folds: bool) {
    let mut all = campanile::Declarations::new();
    all.job(JobDef::of_kind("hook", "hook", ()).overlap(Overlap::Allow).fold_alerts(folds));
    stage.client().store(all).await.unwrap();
}

fn failing(key: impl ToString) -> Trigger {
    let job = JobDef::of_kind(key.to_string(), "fail", ()).on_failure("hook");
    Trigger::with_job(job, Timing::new(Schedule::every(10 * SECOND))).start(start())
}

#[tokio::test(start_paused = true)]
async fn hooks_that_hang_take_no_slot_from_other_jobs_and_each_failure_gets_its_own() {
    let stage = Stage::new().await;
    add_hook(&stage, false).await;
    stage
        .add(
            (0..30).map(|n| failing(n).end(start() + 15 * SECOND)).chain([secondly("tick", Quick)]),
        )
        .await;
    let (_host, alerts) = host(&stage, MINUTE).await;
    stage.sleep_until(start() + 49 * SECOND + millis(500)).await;
    stage.assert_on_time("tick", start(), 50);
    assert_eq!(alerts.lock().len(), 10);
    sleep(6 * MINUTE).await;
    assert_eq!(alerts.lock().len(), 60);
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_folds_has_one_alert_of_a_job_on_its_way_and_counts_the_rest() {
    let stage = Stage::new().await;
    add_hook(&stage, true).await;
    stage.add([failing("job").end(start() + 55 * SECOND)]).await;
    let (_host, alerts) = host(&stage, 45 * SECOND).await;
    sleep(5 * MINUTE).await;
    assert_eq!(Vec::from_iter(alerts.lock().iter().map(|alert| alert.count)), [1, 4, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_hangs_holds_half_the_slots_and_its_overdue_alert_is_sent() {
    let stage = Stage::new().await;
    add_hook(&stage, true).await;
    let hog = JobDef::of_kind("hog", "nap", 3_600_000).overlap(Overlap::Allow);
    let hog = hog.must_succeed_within(30 * SECOND).on_failure("hook");
    let hog = Trigger::with_job(hog, Timing::new(Schedule::every(SECOND))).start(start());
    stage.add([hog, secondly("tick", Quick)]).await;
    let (host, alerts) = host(&stage, SECOND).await;
    stage.sleep_until(start() + 59 * SECOND + millis(500)).await;
    stage.assert_on_time("tick", start(), 60);
    assert_eq!(host.node.health().running, 2);
    assert_eq!(alerts.lock()[0].job, "hog");
    let holds = stage.client().explain("hog", None).await.unwrap().holds;
    assert!(matches!(holds[..], [Hold::MaxSlots { .. }]), "{holds:?}");
}

#[tokio::test(start_paused = true)]
async fn an_alert_of_another_hook_goes_before_those_that_pile_up_at_one_that_hangs() {
    let stage = Stage::new().await;
    add_hook(&stage, true).await;
    let mut pager = campanile::Declarations::new();
    pager.job(JobDef::of_kind("pager", "hook", ()));
    stage.client().store(pager).await.unwrap();
    let backup = JobDef::of_kind("backup", "fail", ()).on_failure("pager");
    let backup = Trigger::with_job(backup, Timing::new(Schedule::every(60 * MINUTE)));
    stage.add((0..50).map(failing).chain([backup.start(start() + 5 * SECOND)])).await;
    let (_host, alerts) = host(&stage, MINUTE).await;
    stage.sleep_until(start() + 30 * SECOND).await;
    let holds = stage.client().explain("pager", None).await.unwrap().holds;
    assert!(matches!(holds[..], [Hold::NoSlot { .. }]), "{holds:?}");
    stage.sleep_until(start() + MINUTE + SECOND).await;
    assert!(alerts.lock().iter().any(|alert| alert.job == "backup"));
}
