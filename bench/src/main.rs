//! Measures campanile through its public API and its program, one JSON line per result.
//!
//! `rig/` holds what the workloads share, and `workloads/` has one file for each.

mod rig;
mod workloads;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use rig::{Bench, Options, Outcome};
use workloads::Workload;

#[derive(Parser)]
#[command(about = "Measures campanile, and prints one JSON line per result")]
struct Command {
    #[command(subcommand)]
    task: Task,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Task {
    #[command(flatten)]
    Measure(Workload),
    /// Runs a command with a throwaway server in DATABASE_URL
    WithServer {
        program: PathBuf,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    let Command { task, options } = Command::parse();
    match perform(task, &Bench::new(options)).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn perform(task: Task, bench: &Bench) -> Outcome {
    match task {
        Task::Measure(workload) => {
            let measured = tokio::select! {
                measured = workload.run(bench) => measured,
                _ = tokio::signal::ctrl_c() => Err("interrupted".into()),
            };
            measured.and(bench.stores.clear().await)
        }
        Task::WithServer { program, arguments } => {
            let mut command = tokio::process::Command::new(&program);
            command.args(arguments).env("DATABASE_URL", bench.stores.server().await?.as_str());
            let status = command.status().await?;
            if status.success() {
                Ok(())
            } else {
                Err(format!("{}: {status}", program.display()).into())
            }
        }
    }
}
