use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::error::Result;

/// How a node is told to stop, and tells that it has.
#[derive(Clone, Default)]
pub(crate) struct Control {
    /// How long a node goes on working, unready, after it is asked to stop.
    pub unready_for: Duration,
    /// It has been asked to stop.
    pub asked: CancellationToken,
    /// Starts the grace period.
    pub stop: CancellationToken,
    /// Ends it.
    pub abort: CancellationToken,
    pub outcome: watch::Sender<Option<Result<()>>>,
}

impl Control {
    /// Begins a stop once the node has been unready for its time, or is `stopping` anyway.
    pub fn ask_to_stop(&self, stopping: &CancellationToken) {
        self.asked.cancel();
        let (wait, stop, stopping) = (self.unready_for, self.stop.clone(), stopping.clone());
        let begin = move |stopping: CancellationToken| {
            stop.cancel();
            stopping.cancel();
        };
        if wait.is_zero() {
            return begin(stopping);
        }
        tokio::spawn(async move {
            stopping.run_until_cancelled(sleep(wait)).await;
            begin(stopping);
        });
    }

    pub fn conclude(&self, outcome: Result<()>) {
        self.outcome.send_if_modified(|known| known.is_none() && known.replace(outcome).is_none());
    }
}
