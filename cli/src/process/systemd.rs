//! Tells systemd how the node is doing. Without `NOTIFY_SOCKET` nothing is sent.

use std::ffi::OsStr;
use std::io;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use sd_notify::NotifyState;

pub(crate) fn notify(states: &[NotifyState]) {
    let Some(socket) = std::env::var_os("NOTIFY_SOCKET") else { return };
    if let Err(error) = send(&socket, states) {
        tracing::warn!(%error, "cannot notify systemd");
    }
}

/// `sd_notify::notify` would take the name of an abstract socket for a path.
fn send(socket: &OsStr, states: &[NotifyState]) -> io::Result<()> {
    let address = match socket.as_encoded_bytes() {
        #[cfg(target_os = "linux")]
        [b'@', name @ ..] => SocketAddr::from_abstract_name(name)?,
        _ => SocketAddr::from_pathname(socket)?,
    };
    let message: String = states.iter().map(|state| format!("{state}\n")).collect();
    UnixDatagram::unbound()?.send_to_addr(message.as_bytes(), &address).map(drop)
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
