//! Shell commands of a jobs file that fall due together in `campanile run`, timed from then until
//! the store has their results. Beside that, the same commands started with no scheduler.

use std::process::Stdio;
use std::time::Duration;

use campanile::Timestamp;
use campanile::store::{Access, Flags, JobStore, Scan, Space};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::process::Command;
use tokio::time::{Instant, sleep, timeout};

use crate::rig::stores::NAMESPACE;
use crate::rig::{Bench, Outcome, PATIENCE, rss_mb, seconds_since};

const COMMAND: &str = "true";
const POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args, Clone, Copy, serde::Serialize)]
pub struct Case {
    #[arg(long, default_value_t = 3000)]
    jobs: usize,

    #[arg(long, default_value_t = 100)]
    slots: usize,

    /// Seconds that the daemon has to load them
    #[arg(long, default_value_t = 2)]
    lead: u64,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let (program, folder) = (bench.program()?, tempfile::tempdir()?);
    let file = folder.path().join("jobs.toml");
    let mut report = bench.report("commands", case);
    for _ in 0..bench.runs {
        let place = bench.stores.empty().await?;
        let store = place.connect().await?;
        let lead = Duration::from_secs(case.lead);
        let due = Timestamp::from_millisecond((Timestamp::now() + lead).as_millisecond())?;
        let job = |n| format!("[jobs.job-{n}]\ncommand = '{COMMAND}'\nat = {due}\n\n");
        std::fs::write(&file, (0..case.jobs).map(job).collect::<String>())?;
        let mut daemon = program.run(&place, &file, &["--slots", &case.slots.to_string()])?;
        daemon.logs("ready").await?;
        if Timestamp::now() > due {
            return Err("the jobs fell due while they were loaded; raise --lead".into());
        }
        timeout(PATIENCE, all_succeed(&*store, case.jobs)).await??;
        let (rate, rss) = (case.jobs as f64 / seconds_since(due), rss_mb(daemon.pid)?);
        daemon.stop().await?;
        bench.stores.clear().await?;

        let bare = start_directly(case).await?;
        report.add(&[
            ("commands_per_s", rate),
            ("bare_per_s", bare),
            ("ratio", rate / bare),
            ("rss_mb", rss),
        ]);
    }
    report.finish();
    Ok(())
}

async fn all_succeed(store: &dyn JobStore, jobs: usize) -> Outcome {
    let ended = Scan { with: Flags::FINISHED, without: Flags::RUNNING, ..Scan::of(Space::JOB) };
    loop {
        let counts = store.begin(NAMESPACE, Access::Read).await?.count(&ended).await?;
        if counts.iter().any(|(flags, _)| flags.contains(Flags::FAILING)) {
            return Err("a command failed".into());
        }
        if counts.iter().map(|(_, count)| count).sum::<u64>() >= jobs as u64 {
            return Ok(());
        }
        sleep(POLL).await;
    }
}

/// Commands per second, with their output read as the daemon reads it.
async fn start_directly(case: Case) -> Outcome<f64> {
    let start = |_| {
        tokio::spawn(async {
            Command::new("/bin/sh").args(["-c", COMMAND]).stdin(Stdio::null()).output().await
        })
    };
    let began = Instant::now();
    let mut ended = stream::iter(0..case.jobs).map(start).buffer_unordered(case.slots);
    while let Some(output) = ended.try_next().await? {
        output?;
    }
    Ok(case.jobs as f64 / began.elapsed().as_secs_f64())
}
