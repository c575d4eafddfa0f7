//! Reads a run's output, and carries it to the log, line by line and at a bounded rate.

use std::time::{Duration, Instant};

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::process::log_format::OUTPUT;

const READ_BYTES: usize = 16 << 10;
/// A longer line is logged in pieces.
const MAX_LINE_BYTES: usize = 8 << 10;
/// How much log one run may fill each second. What the store keeps does not depend on it.
const BYTES_PER_SECOND: usize = 1 << 20;
/// About what a log line takes beside its text.
const LINE_OVERHEAD: usize = 100;

pub(super) struct OutputLog {
    job: String,
    /// The run's number, as the engine's own log lines have it.
    run: i64,
    line: Vec<u8>,
    second: Instant,
    spent: usize,
    left_out: u64,
}

impl OutputLog {
    pub(super) fn new(cx: &campanile::Context) -> Self {
        let (job, run) = (cx.job().to_string(), cx.fencing_token());
        Self { job, run, line: Vec::new(), second: Instant::now(), spent: 0, left_out: 0 }
    }

    pub(super) fn write(&mut self, mut bytes: &[u8]) {
        if self.second.elapsed() >= Duration::from_secs(1) {
            self.admit_loss();
            (self.second, self.spent) = (Instant::now(), 0);
        }
        let began = Instant::now();
        while !bytes.is_empty() && self.spent < BYTES_PER_SECOND {
            let room = bytes.len().min(MAX_LINE_BYTES - self.line.len());
            let newline = bytes[..room].iter().position(|byte| *byte == b'\n');
            self.line.extend(&bytes[..newline.unwrap_or(room)]);
            bytes = &bytes[newline.map_or(room, |at| at + 1)..];
            if newline.is_some() || self.line.len() == MAX_LINE_BYTES {
                self.end_line();
            }
        }
        self.left_out += bytes.len() as u64;
        // Or a machine too slow to reach the limit would log it all, and hold the command up.
        self.second += began.elapsed();
    }

    fn end_line(&mut self) {
        let text = String::from_utf8_lossy(self.line.strip_suffix(b"\r").unwrap_or(&self.line));
        tracing::info!(target: OUTPUT, parent: None, job = self.job, run = self.run, "{text}");
        self.spent += self.line.len() + LINE_OVERHEAD;
        self.line.clear();
    }

    fn admit_loss(&mut self) {
        let bytes = std::mem::take(&mut self.left_out);
        if bytes > 0 {
            tracing::warn!(parent: None, job = self.job, run = self.run, bytes, "output too fast to log");
        }
    }
}

impl Drop for OutputLog {
    fn drop(&mut self) {
        if !self.line.is_empty() {
            self.end_line();
        }
        self.admit_loss();
    }
}

/// Records what comes through the pipe, until its last writer has closed it. If that is the
/// output of a run, a command that writes faster than the store takes it is made to wait.
pub(super) async fn copy(
    output: &mut pipe::Receiver,
    of: Option<&campanile::Context>,
    mut record: impl FnMut(&[u8]),
) {
    let mut buffer = vec![0; READ_BYTES];
    while let Ok(read @ 1..) = output.read(&mut buffer).await {
        record(&buffer[..read]);
        if let Some(run) = of {
            run.pace_output().await;
        }
        tokio::task::yield_now().await;
    }
}

/// Records what is in the pipe now, and not what a background process may go on writing.
pub(super) fn drain(output: &pipe::Receiver, mut record: impl FnMut(&[u8])) {
    let mut rest = vec![0; rustix::io::ioctl_fionread(output).unwrap_or(0) as usize];
    if let Ok(read @ 1..) = rustix::io::read(output, &mut rest[..]) {
        record(&rest[..read]);
    }
}
