//! Noticing that a run or a service has fallen silent.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// Returns once the `last` sign of life is `limit` old. Without a limit, it never does.
pub(crate) async fn silence(limit: Option<Duration>, last: impl Fn() -> Option<Instant>) {
    let Some(limit) = limit else { return std::future::pending().await };
    while let Some(left) = last().and_then(|last| limit.checked_sub(last.elapsed()))
        && !left.is_zero()
    {
        sleep(left).await;
    }
}
