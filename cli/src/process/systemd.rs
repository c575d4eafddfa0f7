//! Tells systemd how the node is doing. Without `NOTIFY_SOCKET` nothing is sent.

use sd_notify::NotifyState;

pub(crate) fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!(%error, "cannot notify systemd");
    }
}

/// To be followed by [`NotifyState::Ready`], whether or not the reload succeeds.
pub(crate) fn reloading() {
    let now = NotifyState::monotonic_usec_now();
    notify(&Vec::from_iter([NotifyState::Reloading].into_iter().chain(now)));
}

/// Answers `WatchdogSec=` for as long as tasks get to run.
///
/// An unreachable store is no reason to fall silent: a restart would not bring it back, and would
/// kill the commands that can outlast the outage.
pub(crate) async fn keep_alive() {
    let Some(patience) = sd_notify::watchdog_enabled() else { return };
    loop {
        notify(&[NotifyState::Watchdog]);
        tokio::time::sleep(patience / 3).await;
    }
}
