//! The runtime of every command but `run`.

use crate::error::Result;

/// Runs a command that talks to the store, on the calling thread.
pub(crate) fn block_on(command: impl Future<Output = Result>) -> Result {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}
