//! Reloads that the store does not see to their end.

use campanile::Declarations;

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
