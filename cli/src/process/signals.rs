//! The signals that a node obeys.

use tokio::signal::unix::{Signal, SignalKind, signal};

pub(crate) struct Signals {
    pub(crate) stops: Stops,
    pub(crate) hangups: Signal,
}

pub(crate) struct Stops {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    /// From now on these signals wait to be read, and no longer end the process.
    pub(crate) fn listen() -> std::io::Result<Self> {
        let (terminate, interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        Ok(Self { stops: Stops { terminate, interrupt }, hangups: signal(SignalKind::hangup())? })
    }
}

impl Stops {
    /// Waits for a request to stop, and names its signal.
    pub(crate) async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.terminate.recv() => "SIGTERM",
            _ = self.interrupt.recv() => "SIGINT",
        }
    }
}
