//! Jobs enqueued and triggers added through the command line and through the HTTP API of a daemon
//! that has no handler for them. A command is timed from the program's start to its exit.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::time::Instant;
use uuid::Uuid;

use crate::rig::jobs::CHUNK;
use crate::rig::report::percentile;
use crate::rig::{Bench, Outcome, millis};

const JOBS: &str = "[jobs.idle]\ncommand = 'true'\n";
const CRON: &str = "0 9 * * MON-FRI";
const ZONE: &str = "Europe/Rome";

#[derive(clap::Args)]
pub struct Case {
    /// How often a command is run
    #[arg(long, default_value_t = 30)]
    commands: usize,

    /// How often a request is sent; one that enqueues a job, by each caller
    #[arg(long, default_value_t = 1000)]
    requests: usize,

    /// How often 1,000 jobs are enqueued at once, either way
    #[arg(long, default_value_t = 20)]
    batches: usize,

    /// Requests that are under way at once
    #[arg(long, value_delimiter = ',', default_value = "1,8,32")]
    callers: Vec<usize>,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let (program, folder) = (bench.program()?, tempfile::tempdir()?);
    let (file, lines) = (folder.path().join("jobs.toml"), folder.path().join("orders.jsonl"));
    std::fs::write(&file, JOBS)?;
    std::fs::write(&lines, (0..CHUNK).map(|n| format!("{}\n", order(n))).collect::<String>())?;
    let place = bench.stores.empty().await?;
    let mut daemon = program.run(&place, &file, &["--listen", "127.0.0.1:0"])?;
    let http = daemon.http().await?;
    let key = || Uuid::new_v4().to_string();

    let calls = |call, calls, jobs_each| Calls { call, calls, jobs_each, callers: 1 };
    let enqueue = async |n| {
        program.time(&place, &["enqueue", "receipt", "--args", &order(n).to_string()]).await
    };
    calls("campanile enqueue", case.commands, 1).measure(bench, enqueue).await?;
    let enqueue_all = async |_| {
        program.time(&place, &["enqueue", "receipt", "--from", &lines.to_string_lossy()]).await
    };
    calls("campanile enqueue --from", case.batches, CHUNK).measure(bench, enqueue_all).await?;
    let add = async |_| {
        let add = ["triggers", "add", &key(), "--kind", "report", "--cron", CRON, "--zone", ZONE];
        program.time(&place, &add).await
    };
    calls("campanile triggers add", case.commands, 1).measure(bench, add).await?;

    for callers in case.callers {
        let calls = |call, calls, jobs_each| Calls { call, calls, jobs_each, callers };
        let job = |n| json!({ "kind": "receipt", "args": order(n) });
        let enqueue = async |n| http.post("api/enqueue", job(n)).await;
        calls("POST /api/enqueue", case.requests * callers, 1).measure(bench, enqueue).await?;
        let batch = json!({ "jobs": Vec::from_iter((0..CHUNK).map(job)) }).to_string();
        let enqueue_all = async |_| http.post("api/enqueue/batch", &batch).await;
        calls("POST /api/enqueue/batch", case.batches, CHUNK).measure(bench, enqueue_all).await?;
        let add = async |_| {
            let timing = json!({ "schedule": { "cron": CRON }, "zone": ZONE });
            http.post("api/triggers", json!({ "key": key(), "kind": "report", "timing": timing }))
                .await
        };
        calls("POST /api/triggers", case.requests, 1).measure(bench, add).await?;
    }
    daemon.stop().await
}

fn order(n: usize) -> Value {
    json!({ "order": n })
}

#[derive(serde::Serialize)]
struct Calls {
    call: &'static str,
    calls: usize,
    jobs_each: usize,
    callers: usize,
}

impl Calls {
    async fn measure(
        self,
        bench: &Bench,
        call: impl AsyncFn(usize) -> Outcome<Duration>,
    ) -> Outcome {
        let mut report = bench.report("submit", &self);
        for _ in 0..bench.runs {
            let began = Instant::now();
            let times = stream::iter(0..self.calls).map(|n| call(n)).buffer_unordered(self.callers);
            let mut times: Vec<_> = times.map_ok(millis).try_collect().await?;
            report.add(&[
                (
                    "jobs_per_s",
                    (self.calls * self.jobs_each) as f64 / began.elapsed().as_secs_f64(),
                ),
                ("p50_ms", percentile(&mut times, 50)),
                ("p99_ms", percentile(&mut times, 99)),
            ]);
        }
        report.finish();
        Ok(())
    }
}
