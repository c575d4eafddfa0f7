//! What a relay and its connections share.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::trap::Traps;

pub(super) struct Shared {
    pub listeners: Mutex<Vec<(TcpListener, u16)>>,
    pub network: watch::Sender<Network>,
    pub traps: Mutex<Traps>,
}

/// Connections are numbered as they are accepted.
#[derive(Default)]
pub(super) struct Network {
    pub accepted: u64,
    pub cut_below: u64,
    pub swallowed_below: u64,
    pub stalled: bool,
    pub delay: Duration,
}
