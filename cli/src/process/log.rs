//! The daemon's log, on standard error: lines for people, or JSON.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use tracing::Level;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::log_format::{Format, Lines};

/// How many may wait for a slow reader. More are dropped, so that logging never holds up a job.
const WAITING_LINES: usize = 16_384;
const LAST_WORDS: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
pub(crate) struct LogArgs {
    /// How the log on standard error is written
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t, env = "CAMPANILE_LOG_FORMAT")]
    log_format: Format,

    /// The least that is logged: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info", env = "CAMPANILE_LOG_LEVEL")]
    log_level: Level,
}

impl LogArgs {
    /// Starts logging. Dropping the result waits a little for the last lines to be written.
    pub(crate) fn install(&self) -> Log {
        let dropped = Arc::new(OnceLock::new());
        let (queue, worker) = NonBlockingBuilder::default()
            .buffered_lines_limit(WAITING_LINES)
            .thread_name("log")
            .finish(Stderr { dropped: dropped.clone(), admitted: 0 });
        dropped.get_or_init(|| queue.error_counter());

        let colour = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        let lines = Lines { format: self.log_format, colour, queue };
        // Libraries may log requests and statements in full, secrets included.
        let targets = Targets::new().with_target("campanile", self.log_level);
        tracing_subscriber::registry().with(lines).with(targets).init();
        Log(Some(worker))
    }
}

pub(crate) struct Log(Option<WorkerGuard>);

impl Drop for Log {
    /// If the queue is full the guard complains on standard output, which may be the same stuck
    /// pipe. That must not keep the process from ending.
    fn drop(&mut self) {
        let (worker, (done, ended)) = (self.0.take(), mpsc::channel::<()>());
        let _ = std::thread::Builder::new().spawn(move || drop((worker, done)));
        let _ = ended.recv_timeout(LAST_WORDS);
    }
}

/// Standard error, which owns up to the lines that were dropped each time it has caught up.
struct Stderr {
    dropped: Arc<OnceLock<ErrorCounter>>,
    admitted: usize,
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        let dropped = self.dropped.get().map_or(0, ErrorCounter::dropped_lines);
        let lines = dropped - std::mem::replace(&mut self.admitted, dropped);
        if lines > 0 {
            tracing::warn!(lines, "the log's reader is too slow; lines were dropped");
        }
        Ok(())
    }
}
