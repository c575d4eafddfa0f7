//! Commands that print a log through `campanile run`, with their whole output kept and without,
//! timed until the store has their results.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use campanile::inspect::{Paging, RunFilter};
use campanile::store::{Access, Scan, Space};
use tokio::time::{Instant, sleep};

use crate::rig::stores::NAMESPACE;
use crate::rig::{Bench, Outcome, PATIENCE, rss_mb};

#[derive(clap::Args, Clone, Copy, serde::Serialize)]
pub struct Case {
    #[arg(long, default_value_t = 10)]
    jobs: usize,

    /// How much each prints
    #[arg(long, default_value_t = 10)]
    megabytes: usize,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let folder = tempfile::tempdir()?;
    let mut log = String::new();
    for line in 0u64.. {
        if log.len() >= case.megabytes * 1_000_000 {
            break;
        }
        let id = line.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        writeln!(log, "02:00:{line:09} INFO copied invoice {id:016x} of tenant {}", id % 5000)?;
    }
    std::fs::write(folder.path().join("log"), &log)?;

    let mut report = bench.report("output", case);
    for _ in 0..bench.runs {
        let [seconds, cpu, rss, stored] = print(bench, folder.path(), case, log.len()).await?;
        let [seconds_without, cpu_without, ..] = print(bench, folder.path(), case, 0).await?;
        report.add(&[
            ("seconds", seconds),
            ("seconds_without", seconds_without),
            ("cpu_s", cpu),
            ("cpu_s_without", cpu_without),
            ("rss_mb", rss),
            ("stored_mb", stored),
        ]);
    }
    report.finish();
    Ok(())
}

/// Seconds, the daemon's CPU seconds and megabytes, and the megabytes in the store.
async fn print(bench: &Bench, folder: &Path, case: Case, kept: usize) -> Outcome<[f64; 4]> {
    let (place, file) = (bench.stores.empty().await?, folder.join("jobs.toml"));
    let (store, client) = (place.connect().await?, place.client().await?);
    let jobs: String =
        (0..case.jobs).map(|n| format!("jobs.job-{n}.command = 'cat log'\n")).collect();
    std::fs::write(&file, format!("retention.output_per_run = '{kept}'\n{jobs}"))?;
    let mut daemon = bench.program()?.run(&place, &file, &[])?;
    daemon.logs("ready").await?;

    let (began, cpu_before) = (Instant::now(), cpu_seconds(daemon.pid)?);
    for n in 0..case.jobs {
        client.run_now(&format!("job-{n}")).await?;
    }
    loop {
        let runs = client.runs(&RunFilter::default(), &Paging::first(case.jobs)).await?.items;
        if runs.iter().filter(|run| run.outcome == campanile::Outcome::Succeeded).count()
            == case.jobs
        {
            break;
        } else if began.elapsed() > PATIENCE {
            return Err("gave up waiting for the commands".into());
        }
        sleep(Duration::from_millis(20)).await;
    }
    let (seconds, cpu) = (began.elapsed().as_secs_f64(), cpu_seconds(daemon.pid)? - cpu_before);
    let rss = rss_mb(daemon.pid)?;
    daemon.stop().await?;
    let chunks =
        store.begin(NAMESPACE, Access::Read).await?.scan(&Scan::of(Space::OUTPUT), 1 << 20).await?;
    let stored: usize = chunks.items.iter().map(|chunk| chunk.body.state().len()).sum();
    bench.stores.clear().await?;
    Ok([seconds, cpu, rss, stored as f64 / 1e6])
}

/// Linux counts it in hundredths of a second.
fn cpu_seconds(pid: u32) -> Outcome<f64> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    Ok(fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}
