//! Why a command or a request did not get under way.

use std::error::Error;
use std::fmt;
use std::io;
use std::time::Duration;

use campanile::JobError;
use rustix::io::Errno;

/// This process or the machine has no descriptor left, or no process.
const SHORTAGES: [Errno; 3] = [Errno::MFILE, Errno::NFILE, Errno::AGAIN];
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Obstacle {
    message: String,
    is_shortage: bool,
}

impl Obstacle {
    pub(super) fn new(message: String, cause: &(dyn Error + 'static)) -> Self {
        let is_shortage = std::iter::successors(Some(cause), |&error| error.source())
            .filter_map(|error| Errno::from_io_error(error.downcast_ref()?))
            .any(|errno| SHORTAGES.contains(&errno));
        Self { message, is_shortage }
    }

    pub(super) fn reword(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    /// A shortage is not the job's fault, so it only puts the run off. A snooze uses up neither a
    /// retry nor the timeout, and lets a peer take the run.
    pub(super) fn into_job_error(self) -> JobError {
        if self.is_shortage {
            tracing::warn!(reason = self.message, "short of descriptors or processes; put off");
            JobError::snooze(RETRY_AFTER)
        } else {
            JobError::msg(self.message)
        }
    }
}

impl From<String> for Obstacle {
    fn from(message: String) -> Self {
        Self { message, is_shortage: false }
    }
}

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        Self::new(error.to_string(), &error)
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
