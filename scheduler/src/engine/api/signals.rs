//! Stopping when the process is asked to.

use std::io;
use std::time::Duration;

use super::scheduler::Scheduler;

/// Signals this soon after the first are one request to stop. GNU `timeout` signals a process and
/// then its group, and a wrapper may pass on the Ctrl-C that the terminal has sent to both.
#[doc(hidden)]
pub const SIGNAL_ECHO: Duration = Duration::from_millis(500);

impl Scheduler {
    /// From now on SIGTERM or Ctrl-C begins a [stop](Self::stop), and a second one
    /// [aborts](Self::abort). Neither ends the process any more: return from `main` for that.
    /// Signals within half a second of the first count as that one, since some tools send it twice.
    ///
    /// The returned future ends when a stop begins, for whatever reason, which is what axum's
    /// `with_graceful_shutdown` takes. Dropping it changes nothing.
    ///
    /// ```no_run
    /// # async fn example(scheduler: campanile::Scheduler) -> Result<(), Box<dyn std::error::Error>> {
    /// scheduler.stop_on_signal()?.await;
    /// scheduler.stopped().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn stop_on_signal(&self) -> io::Result<impl Future<Output = ()> + Send + use<>> {
        let (mut signals, control) = (Signals::listen()?, self.0.control.clone());
        let stopping = self.0.host.stopping.clone();
        let begun = stopping.clone().cancelled_owned();
        tokio::spawn(async move {
            let obey = async {
                signals.next().await;
                tracing::info!("stopping; a second signal cuts the runs off");
                control.ask_to_stop(&stopping);
                let echoes = async {
                    loop {
                        signals.next().await;
                    }
                };
                let _ = tokio::time::timeout(SIGNAL_ECHO, echoes).await;
                signals.next().await;
                control.abort.cancel();
                stopping.cancel();
            };
            let mut outcome = control.outcome.subscribe();
            tokio::select! {
                () = obey => {}
                _ = outcome.wait_for(Option::is_some) => {}
            }
        });
        Ok(begun)
    }
}

#[cfg(unix)]
struct Signals(tokio::signal::unix::Signal, tokio::signal::unix::Signal);

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlShutdown, tokio::signal::windows::CtrlC);

impl Signals {
    #[cfg(unix)]
    fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self(signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?))
    }

    #[cfg(windows)]
    fn listen() -> io::Result<Self> {
        Ok(Self(tokio::signal::windows::ctrl_shutdown()?, tokio::signal::windows::ctrl_c()?))
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
