//! The signals that a node obeys.

use tokio::signal::unix::{Signal, SignalKind, signal};

pub(super) struct Signals {
    pub(super) stops: Stops,
    pub(super) hangups: Signal,
}

pub(super) struct Stops {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    /// From now on these signals wait to be read, and no longer end the process.
    pub(super) fn listen() -> std::io::Result<Self> {
        let (terminate, interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        Ok(Self { stops: Stops { terminate, interrupt }, hangups: signal(SignalKind::hangup())? })
    }
}

impl Stops {
    /// Waits for a request to stop, and names its signal.
    pub(super) async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.terminate.recv() => "SIGTERM",
            _ = self.interrupt.recv() => "SIGINT",
        }
    }
}
