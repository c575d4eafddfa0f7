//! Ending this node's runs in time when it cannot check in.

use std::time::Duration;

use tokio::time::sleep;

use crate::engine::node::lease::Lease;
use crate::engine::running::runs::Runs;
use crate::model::Stop;
use crate::rules::takeover;

/// Cancels, and then drops, each run that excludes others before peers may take it over.
pub(crate) async fn fence(lease: &Lease, runs: &Runs) {
    if lease.exact {
        return std::future::pending().await;
    }
    let (cancel, kill) =
        (takeover::cancel_margin(lease.length), takeover::kill_margin(lease.length));
    loop {
        let secure = lease.secure_for();
        if secure.is_zero() {
            for active in runs.all().iter().filter(|active| active.is_fenced()) {
                let left = lease.until_takeover(active.run()).unwrap_or(Duration::MAX);
                if left <= cancel {
                    active.stop(Stop::Fenced);
                }
                if left <= kill {
                    active.kill();
                }
            }
        }
        sleep(if secure.is_zero() { kill / 10 } else { secure.min(kill / 2) }).await;
    }
}
