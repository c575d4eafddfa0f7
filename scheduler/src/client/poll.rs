//! Waiting for something that a client can learn of only by looking again.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(2);
const LONGEST: Duration = Duration::from_millis(250);

/// The pauses between looks, which grow so that a long wait costs the store little.
pub(crate) struct Poll(Duration);

impl Poll {
    pub fn new() -> Self {
        Self(SHORTEST)
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = LONGEST.min(self.0 * 3 / 2);
    }
}
