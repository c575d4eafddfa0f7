//! The pages of `campanile run --listen` on a large store, and the lateness of that same process's
//! commands with no dashboard open and with many.

use std::path::Path;
use std::time::Duration;

use campanile::inspect::{Paging, RunFilter};
use campanile::{Batch, Enqueue, Error, Timestamp};
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::rig::jobs::{Fire, Work};
use crate::rig::large::Large;
use crate::rig::program::Http;
use crate::rig::report::percentile;
use crate::rig::{Bench, Outcome, SECOND, millis};

/// As often as an open page asks.
const REFRESH: Duration = Duration::from_secs(3);
const PAGES: &[&str] = &[
    "",
    "triggers",
    "trigger?key=KEY",
    "jobs",
    "job?key=KEY",
    "batches",
    "batch?name=wide",
    "pipelines",
    "timeline",
    "runs",
    "run?id=RUN",
    "dead-letters",
    "nodes",
    "calendars",
    "actions",
];
/// Searches, questions and other pages that are timed too, and that nobody leaves open.
const ERRANDS: &[&str] = &[
    "triggers?search=JOB-00000",
    "triggers?search=no+such+words",
    "triggers?state=failing",
    "jobs?search=no+such+words",
    "trend?job=KEY",
    "timeline?minutes=1440",
    "timeline?job=KEY",
    "timeline?group=team-01&outcome=failures",
    "timeline?at=2020-01-01T00:00:00Z",
    "runs?job=KEY",
    "runs?job=no+such+job",
    "runs?node=no+such+node",
    "runs?outcome=failures",
    "trigger?key=KEY&at=2020-01-01T00:00:00Z",
    "dead-letters?search=no+such+words",
    "do/pause?group=team-01",
    "do/pause?kind=no+such+kind",
    "do/pause?all=true",
    "do/resume?group=team-01",
    "do/run?key=KEY",
    "do/discard?search=team&until=2100-01-01T00:00:00Z",
    "do/backfill?trigger=KEY",
    "do/reschedule?trigger=KEY",
    "do/add",
];
/// A command that notes when it was due and when it started.
const JOBS: &str = r#"
[jobs.probe]
command = "echo $CAMPANILE_SCHEDULED_AT $(date -u +%FT%T.%NZ) >> fires"
every = "100ms"
overlap = "allow"
"#;

#[derive(clap::Args)]
pub struct Case {
    #[command(flatten)]
    large: Large,

    /// How many dashboards are open, spread over the pages
    #[arg(long, default_value_t = 20)]
    open: u32,

    /// How long lateness is measured in each run, with them and without
    #[arg(long, default_value_t = 15)]
    seconds: u64,
}

pub async fn run(bench: &Bench, Case { large, open, seconds }: Case) -> Outcome {
    let (program, folder) = (bench.program()?, tempfile::tempdir()?);
    let (place, node) = large.open(bench).await?;
    let file = folder.path().join("jobs.toml");
    std::fs::write(&file, JOBS)?;
    let mut daemon = program.run(&place, &file, &["--listen", "127.0.0.1:0"])?;
    let http = daemon.http().await?;
    let runs = node.scheduler.client().runs(&RunFilter::default(), &Paging::default()).await?;
    let run = runs.items.last().ok_or("the store has no runs")?.id.to_string();
    // Its members are due next week, so that it is still in progress on a kept store.
    let later = |_| Enqueue::new(Work::default()).delay(Duration::from_hours(7 * 24));
    let wide = Batch::new("wide").jobs((0..10_000).map(later)).on_success(Work::default());
    match node.scheduler.client().enqueue_batch(wide).await {
        Ok(_) | Err(Error::Exists { .. }) => {}
        Err(error) => return Err(error.into()),
    }
    let browser = Browser { http, key: large.some_key(), run };

    let report =
        |page| bench.report("dashboard", json!({ "page": format!("/{page}"), "size": large }));
    let pages = [PAGES, ERRANDS].concat();
    let mut reports = Vec::from_iter(pages.iter().map(report));
    for _ in 0..bench.runs {
        for (page, report) in pages.iter().zip(&mut reports) {
            report.add(&[("ms", browser.get(page).await?)]);
        }
        // Some answers are kept for a second.
        sleep(SECOND).await;
    }
    reports.into_iter().for_each(|report| report.finish());

    let label = |open| json!({ "open": open, "seconds": seconds, "size": large });
    let mut reports = [0, open].map(|open| (open, bench.report("dashboard", label(open))));
    for _ in 0..bench.runs {
        for (open, report) in &mut reports {
            let began = Timestamp::now();
            browser.keep_open(*open, Duration::from_secs(seconds)).await?;
            let mut lateness = lateness_since(&folder.path().join("fires"), began)?;
            report.add(&[
                ("fires", lateness.len() as f64),
                ("p50_ms", percentile(&mut lateness, 50)),
                ("p99_ms", percentile(&mut lateness, 99)),
            ]);
        }
    }
    reports.into_iter().for_each(|(_, report)| report.finish());
    daemon.stop().await?;
    Ok(node.scheduler.stop().await?)
}

struct Browser {
    http: Http,
    key: String,
    run: String,
}

impl Browser {
    /// Milliseconds until a page's last byte.
    async fn get(&self, page: &str) -> Outcome<f64> {
        let path = page.replace("RUN", &self.run).replace("KEY", &self.key);
        Ok(millis(self.http.get(&path).await?))
    }

    async fn keep_open(&self, tabs: u32, length: Duration) -> Outcome {
        let tab = async |n: u32| -> Outcome {
            sleep(REFRESH * n / tabs).await;
            loop {
                self.get(PAGES[n as usize % PAGES.len()]).await?;
                sleep(REFRESH).await;
            }
        };
        let all = async {
            try_join_all((0..tabs).map(tab)).await?;
            std::future::pending().await
        };
        timeout(length, all).await.unwrap_or(Ok(()))
    }
}

fn lateness_since(file: &Path, began: Timestamp) -> Outcome<Vec<f64>> {
    let mut lateness = Vec::new();
    for line in std::fs::read_to_string(file)?.lines() {
        let (due, started) = line.split_once(' ').ok_or("a fire was noted wrongly")?;
        let fire = Fire { due: due.parse()?, started: started.parse()? };
        if fire.due >= began {
            lateness.push(fire.lateness_ms());
        }
    }
    Ok(lateness)
}
