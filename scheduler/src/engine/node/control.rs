use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::error::Result;

/// How a node is told to stop, and tells that it has.
#[derive(Clone, Default)]
pub(crate) struct Control {
    /// Starts the grace period.
    pub stop: CancellationToken,
    /// Ends it.
    pub abort: CancellationToken,
    pub outcome: watch::Sender<Option<Result<()>>>,
}

impl Control {
    pub fn conclude(&self, outcome: Result<()>) {
        self.outcome.send_if_modified(|known| known.is_none() && known.replace(outcome).is_none());
    }
}
