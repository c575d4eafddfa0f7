//! The `campanile` command: the daemon, and the commands that operate a cluster.
//!
//! This crate has no API: any release may change its library, which exists for its own tests.
//! To embed the scheduler, use `campanile`.

mod check;
mod cron;
mod daemon;
mod error;
mod graph;
mod operate;
mod plan;
mod process;
mod serve;
mod size;
mod store;
mod task;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::error::Error;
#[cfg(any(test, fuzzing))]
pub use crate::plan::fuzzing;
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
enum Command {
    /// Be a node: run the jobs of a jobs file or a crontab
    Run(Box<daemon::RunArgs>),
    /// Serve the HTTP API and the dashboard, and run no jobs
    Serve(serve::ServeArgs),
    /// Validate a jobs file or a crontab, and list its triggers with their next fires
    Check(check::CheckArgs),
    /// Print a crontab as a jobs file
    Convert(plan::crontab::ConvertArgs),
    /// Try out cron expressions, and convert those of other tools
    #[command(subcommand)]
    Cron(cron::CronCommand),
    #[command(flatten)]
    Operate(Box<operate::Command>),
    #[command(name = task::watchdog::SUBCOMMAND, hide = true)]
    Watchdog,
    #[command(name = task::leftovers::SUBCOMMAND, hide = true)]
    DiscardInput,
}

/// Runs the command that the process's arguments name, and returns its exit status.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let Cli { command, store } = Cli::parse();
    if let Err(error) = campanile::schedule::Zone::check_data() {
        return Error::invalid(error).report();
    }
    let done = match command {
        Command::Run(run) => run.execute(&store),
        Command::Serve(serve) => serve.execute(&store),
        Command::Check(check) => check.execute(),
        Command::Convert(convert) => convert.execute(),
        Command::Cron(cron) => cron.execute(),
        Command::Operate(operate) => operate.execute(&store, Cli::command),
        Command::DiscardInput => task::leftovers::discard().map_err(Error::failed),
        Command::Watchdog => task::watchdog::serve().map_err(Error::failed),
    };
    done.map_or_else(Error::report, |()| ExitCode::SUCCESS)
}
