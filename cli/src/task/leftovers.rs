//! Keeps reading the output of what a command left in the background, which would die of a closed
//! pipe.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::net::unix::pipe;
use tokio::sync::Semaphore;

use super::children::{Children, helper};
use super::output::{OutputLog, copy};

/// The hidden subcommand that runs [`discard`].
pub(crate) const SUBCOMMAND: &str = "discard-input";

pub(super) struct Leftovers {
    /// A permit for each pipe that the daemon can afford to keep.
    room: Arc<Semaphore>,
    children: Children,
}

impl Leftovers {
    pub(super) fn new(most: usize, children: Children) -> Self {
        Self { room: Arc::new(Semaphore::new(most)), children }
    }

    /// Logs what still comes through the pipe. Such processes may never end, so once there are too
    /// many the pipe goes to a process of its own, and costs the daemon no descriptor.
    pub(super) async fn adopt(&self, mut output: pipe::Receiver, mut log: OutputLog) {
        let permit = self.room.clone().try_acquire_owned();
        if permit.is_err() && self.hand_over(&output).await.is_ok() {
            tracing::warn!("too many runs have left processes behind; these are no longer logged");
            return;
        }
        tokio::spawn(async move {
            copy(&mut output, None, |bytes| log.write(bytes)).await;
            drop(permit);
        });
    }

    async fn hand_over(&self, output: &pipe::Receiver) -> io::Result<()> {
        let command = helper(SUBCOMMAND, output.as_fd().try_clone_to_owned()?)?;
        self.children.spawn(command).await.map(drop)
    }
}

/// Whether any process can still write into the pipe.
pub(super) fn has_writers(output: &pipe::Receiver) -> bool {
    let mut pipes = [PollFd::new(output, PollFlags::IN)];
    poll(&mut pipes, Some(&Timespec::default())).is_err()
        || !pipes[0].revents().contains(PollFlags::HUP)
}

/// The process that reads a pipe to its end.
pub(crate) fn discard() -> io::Result<()> {
    let mut input = io::stdin().lock();
    rustix::io::ioctl_fionbio(&input, false)?;
    io::copy(&mut input, &mut io::sink()).map(drop)
}
