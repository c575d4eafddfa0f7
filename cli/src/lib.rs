//! The `campanile` command: the daemon, and the commands that operate a cluster.
//!
//! The library exists so that tests can build the same program under another name.

mod error;
mod store;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::error::{Error, Result};
use crate::store::StoreArgs;

/// A clustered cron scheduler: each job runs once, on one of your machines.
#[derive(Parser)]
#[command(name = "campanile", bin_name = "campanile", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Command {}

/// Runs the command that the process's arguments name, and returns its exit status.
pub fn main() -> ExitCode {
    let Cli { command, store } = Cli::parse();
    let done: Result = match command {};
    done.map_or_else(Error::report, |()| ExitCode::SUCCESS)
}

/// Runs a command that talks to the store, on the calling thread.
fn block_on(command: impl Future<Output = Result>) -> Result {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}
