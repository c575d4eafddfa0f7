//! A large jobs file: checked, loaded into an empty store, reloaded as it is, reloaded with every
//! schedule changed, and loaded again by a restart. Then the memory of a daemon with ten jobs.

use std::path::Path;

use rustix::process::Signal;
use tokio::time::{Instant, sleep};

use crate::rig::program::{Daemon, Program};
use crate::rig::stores::Place;
use crate::rig::{Bench, Outcome, SECOND, millis, rss_mb};

const FEW_JOBS: usize = 10;

#[derive(clap::Args, serde::Serialize)]
pub struct Case {
    #[arg(long, default_value_t = 10_000)]
    jobs: usize,

    /// How long the small daemon idles before its memory is read
    #[arg(long, default_value_t = 10)]
    idle_seconds: u32,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let (program, folder) = (bench.program()?, tempfile::tempdir()?);
    let file = folder.path().join("jobs.toml");
    let mut report = bench.report("jobs-file", &case);
    for _ in 0..bench.runs {
        let place = bench.stores.empty().await?;
        write(&file, case.jobs, 1)?;
        let check = program.time(&place, &["check", &file.to_string_lossy()]).await?;
        let (mut daemon, load_ms) = start(&program, &place, &file).await?;
        let reload_ms = reload(&mut daemon).await?;
        write(&file, case.jobs, 2)?;
        let reload_changed_ms = reload(&mut daemon).await?;
        let loaded_rss_mb = rss_mb(daemon.pid)?;
        daemon.stop().await?;
        let (daemon, restart_ms) = start(&program, &place, &file).await?;
        daemon.stop().await?;

        write(&file, FEW_JOBS, 1)?;
        let place = bench.stores.empty().await?;
        let (daemon, _) = start(&program, &place, &file).await?;
        sleep(SECOND * case.idle_seconds).await;
        report.add(&[
            ("check_ms", millis(check)),
            ("load_ms", load_ms),
            ("reload_ms", reload_ms),
            ("reload_changed_ms", reload_changed_ms),
            ("restart_ms", restart_ms),
            ("loaded_rss_mb", loaded_rss_mb),
            ("idle_rss_mb", rss_mb(daemon.pid)?),
        ]);
        daemon.stop().await?;
    }
    report.finish();
    Ok(())
}

/// Jobs with many different expressions, which fire on a day of February.
fn write(file: &Path, jobs: usize, day: u8) -> Outcome {
    let job = |n: usize| {
        let cron = format!("{} {} {day} 2 *", n % 60, n / 60 % 24);
        format!("[jobs.job-{n}]\ncommand = 'true {n}'\ncron = '{cron}'\nzone = 'Europe/Rome'\n\n")
    };
    Ok(std::fs::write(file, (0..jobs).map(job).collect::<String>())?)
}

async fn start(program: &Program, place: &Place, file: &Path) -> Outcome<(Daemon, f64)> {
    let began = Instant::now();
    let mut daemon = program.run(place, file, &[])?;
    daemon.logs("ready").await?;
    Ok((daemon, millis(began.elapsed())))
}

async fn reload(daemon: &mut Daemon) -> Outcome<f64> {
    let began = Instant::now();
    daemon.signal(Signal::HUP)?;
    daemon.logs("reloaded").await?;
    Ok(millis(began.elapsed()))
}
