//! What the workloads share.

pub mod distance;
pub mod histogram;
pub mod jobs;
pub mod large;
pub mod nodes;
mod outcome;
pub mod program;
pub mod report;
pub mod schedules;
pub mod stores;

use std::path::PathBuf;
use std::time::Duration;

use campanile::Timestamp;
use tokio::time::{Instant, sleep};

pub use self::outcome::{Outcome, PATIENCE};
use self::program::Program;
use self::report::Report;
use self::stores::{Engine, Stores};

pub const SECOND: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "Every workload")]
pub struct Options {
    /// memory, sqlite, a throwaway postgres or mysql, or the URL of a server on which databases
    /// may be created
    #[arg(long, global = true, env = "DATABASE_URL", hide_env_values = true)]
    #[arg(default_value = "postgres")]
    store: Engine,

    /// How often to measure. With 0 and --keep, the stores are only loaded
    #[arg(long, global = true, default_value_t = 3)]
    runs: usize,

    /// Leaves large stores on a PostgreSQL server, as campanile_bench_kept_*, and works on copies
    #[arg(long, global = true)]
    keep: bool,

    /// The program `campanile` [default: the one built with this one]
    #[arg(long, global = true)]
    program: Option<PathBuf>,
}

pub struct Bench {
    pub stores: Stores,
    pub runs: usize,
    program: Option<PathBuf>,
}

impl Bench {
    pub fn new(Options { store, runs, keep, program }: Options) -> Self {
        Self { stores: Stores::new(store, keep), runs, program }
    }

    pub fn program(&self) -> Outcome<Program> {
        // Cargo puts this program in `examples`, and the binary in the folder above.
        let built = std::env::current_exe()?.with_file_name("../campanile");
        Program::at(self.program.clone().unwrap_or(built))
    }

    /// The results of one case of a workload on the store.
    pub fn report(&self, workload: &str, case: impl serde::Serialize) -> Report {
        Report::new(workload, Some(self.stores.name()), case)
    }
}

/// Waits for a condition, to within a few milliseconds.
pub async fn until(what: &str, mut holds: impl FnMut() -> bool) -> Outcome {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        if Instant::now() > deadline {
            return Err(format!("gave up waiting for {what}").into());
        }
        sleep(Duration::from_millis(2)).await;
    }
    Ok(())
}

pub fn seconds_since(instant: Timestamp) -> f64 {
    Timestamp::now().duration_since(instant).as_secs_f64()
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

/// The resident memory of a process.
pub fn rss_mb(pid: u32) -> Outcome<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kilobytes = line.and_then(|line| line.split_whitespace().next()).ok_or("no VmRSS")?;
    Ok(kilobytes.parse::<f64>()? / 1024.0)
}
