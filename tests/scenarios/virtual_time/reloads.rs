//! Reloads that the store does not see to their end.

use campanile::store::{Access, Changes, Record, Scan, Space};
use campanile::{DEFAULT_NAMESPACE, Declarations};

use super::*;

/// Many jobs, whose arguments and schedules both tell the release.
fn release(number: u32) -> Declarations {
    (0..300)
        .map(|key| napping(key, Schedule::every(number * 1000 * SECOND), number.into()))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_reload_that_is_cut_off_at_any_point_is_whole_or_nothing() {
    let mut outcomes = Vec::new();
    for cut_after in (0..=400).step_by(50) {
        let stage = Stage::new().await;
        let host = stage.host(Duration::ZERO, |node| node.declare_all(release(1))).await;
        let line = host.line.clone().delaying(millis(120), millis(120));
        let cut = async {
            sleep(millis(cut_after)).await;
            line.cut(true);
        };
        let (reloaded, ()) = tokio::join!(host.node.redeclare(release(2)), cut);
        let number = if reloaded.is_ok() { 2 } else { 1 };
        for key in ["0", "150", "299"] {
            let args = stage.client().job(key).await.unwrap().job.args;
            assert_eq!(serde_json::to_value(args).unwrap(), number);
            let schedule = stage.trigger(key).await.timing.unwrap().schedule;
            assert_eq!(schedule, Schedule::every(number * 1000 * SECOND));
        }
        outcomes.push(number);
    }
    outcomes.dedup();
    assert_eq!(outcomes, [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_reload_whose_commit_goes_unanswered_is_completed_after_a_long_outage() {
    let stage = Stage::new().await;
    let host = stage.host(Duration::ZERO, |node| node.declare_all(release(1))).await;
    let _peer = stage.plain_host().await;
    sleep(SECOND).await;
    host.line.cut_after_commit();
    let outage = async {
        sleep(4 * LEASE).await;
        host.line.cut(false);
    };
    let (reloaded, ()) = tokio::join!(host.node.redeclare(release(2)), outage);
    reloaded.unwrap();
    sleep(LEASE).await;
    let stored = stage.trigger("0").await;
    assert_eq!(stored.timing.unwrap().schedule, Schedule::every(2000 * SECOND));
    stage.client().run_now("0").await.unwrap();
    stage.recorded("0", 1).await;
}

/// All that a reload writes.
async fn declared_records(stage: &Stage) -> Vec<Record> {
    let mut txn = stage.store().begin(DEFAULT_NAMESPACE, Access::Read).await.unwrap();
    let mut all = Vec::new();
    for space in [Space::JOB, Space::MANIFEST, Space::NODE, Space::CHORE, Space::SETTINGS] {
        all.extend(txn.scan(&Scan::of(space), 1000).await.unwrap().items);
    }
    all
}

#[tokio::test(start_paused = true)]
async fn a_reload_that_is_forgotten_before_the_node_has_checked_it_is_restored_whole() {
    let stage = Stage::new().await;
    let hourly = |key| napping(key, Schedule::every(3600 * SECOND), 1);
    let host = stage.host(Duration::ZERO, |node| node.declare(hourly("removed"))).await;
    sleep(SECOND).await;
    let insert = declared_records(&stage).await;
    host.node.redeclare(Declarations::from_iter([hourly("added")])).await.unwrap();
    host.line.fail_work(true);

    let delete = declared_records(&stage).await.into_iter().map(|it| (it.id, it.version)).collect();
    for changes in
        [Changes { delete, ..Changes::default() }, Changes { insert, ..Changes::default() }]
    {
        let txn = stage.store().begin(DEFAULT_NAMESPACE, Access::Write).await.unwrap();
        txn.commit(&changes).await.unwrap();
    }
    sleep(millis(10)).await;
    host.line.fail_work(false);

    sleep(2 * LEASE).await;
    assert_eq!((stage.history("added").await.len(), stage.history("removed").await.len()), (1, 0));
}
