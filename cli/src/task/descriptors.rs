//! Shares out the file descriptors that the daemon may have open.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Linux's own ceiling, unless the machine is tuned.
const MOST: u64 = 1 << 20;
/// Kept from the runs, for the store's connections, the API's and the runtime.
const RESERVE: usize = 128;
/// What a command takes for the moment in which it starts: both ends of up to four pipes, and a
/// second handle on its output.
const PER_START: usize = 9;

#[derive(Clone, Copy)]
pub(crate) struct Descriptors {
    /// The limit with which the daemon was started.
    inherited: Rlimit,
    pub(crate) limit: usize,
    /// How many runs fit. Each holds one: its output's pipe, or its connection.
    pub(crate) runs: usize,
    /// How many commands may be starting at once.
    pub(super) starts: usize,
    /// How many pipes of runs that have ended may be kept, for what they left in the background.
    pub(super) leftovers: usize,
}

impl Descriptors {
    /// Raises the daemon's limit as far as it may.
    pub(crate) fn raise() -> Self {
        let inherited = getrlimit(Resource::Nofile);
        let capped = |limit: Option<u64>| limit.map_or(MOST, |limit| limit.min(MOST));
        let raised = Rlimit { current: Some(capped(inherited.maximum)), ..inherited };
        let in_force = setrlimit(Resource::Nofile, raised).map_or(inherited, |()| raised);

        let limit = capped(in_force.current) as usize;
        let spare = limit - RESERVE.min(limit / 2);
        let (starts, leftovers) = ((spare / 64).max(1), spare / 4);
        let runs = spare.saturating_sub(starts * PER_START + leftovers).max(1);
        Self { inherited, limit, runs, starts, leftovers }
    }

    /// For a node with a kind whose command holds a pipe for its input and one for its reply too.
    pub(crate) fn with_replies(self) -> Self {
        Self { runs: (self.runs / 3).max(1), ..self }
    }

    /// Gives a command the limit that the daemon was given, since a program that calls `select`
    /// breaks above 1,024. It makes one system call, so a forked child may call it.
    pub(super) fn restore(&self) -> io::Result<()> {
        Ok(setrlimit(Resource::Nofile, self.inherited)?)
    }
}
