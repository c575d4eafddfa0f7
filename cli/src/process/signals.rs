//! The signals that a node obeys.

use tokio::signal::unix::{Signal, SignalKind, signal};

pub(crate) struct Signals {
    pub(crate) stops: Stops,
    pub(crate) hangups: Reloads,
}

pub(crate) struct Stops {
    terminate: Signal,
    interrupt: Signal,
    quit: Signal,
}

pub(crate) struct Reloads {
    hangup: Signal,
    /// Supercronic's signal, which the scripts around it go on sending.
    user: Signal,
}

impl Signals {
    /// From now on these signals wait to be read, and no longer end the process.
    pub(crate) fn listen() -> std::io::Result<Self> {
        let (terminate, interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let (hangup, user) = (signal(SignalKind::hangup())?, signal(SignalKind::user_defined2())?);
        let stops = Stops { terminate, interrupt, quit: signal(SignalKind::quit())? };
        Ok(Self { stops, hangups: Reloads { hangup, user } })
    }
}

impl Reloads {
    /// Waits for a request to reload.
    pub(crate) async fn recv(&mut self) -> Option<()> {
        tokio::select! {
            received = self.hangup.recv() => received,
            received = self.user.recv() => received,
        }
    }
}

impl Stops {
    /// Waits for a request to stop, and names its signal.
    pub(crate) async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.terminate.recv() => "SIGTERM",
            _ = self.interrupt.recv() => "SIGINT",
            _ = self.quit.recv() => "SIGQUIT",
        }
    }

    /// Waits for a further request to stop, which the same one delivered twice is not.
    pub(crate) async fn another(&mut self) -> &'static str {
        let echoes = async {
            loop {
                self.next().await;
            }
        };
        let _ = tokio::time::timeout(campanile::SIGNAL_ECHO, echoes).await;
        self.next().await
    }
}
