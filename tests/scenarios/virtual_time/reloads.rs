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
