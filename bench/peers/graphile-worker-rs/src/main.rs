//! Adapter for graphile_worker_rs. Options: concurrency, queue (local queue size), queues (how many
//! of them), delay (completion batching, ms), poll (ms), keys (0 schedules without job keys),
//! pool (connections), ping (0 skips sqlx's test of each connection taken from the pool), sqlx (0
//! uses tokio-postgres).
use chrono::DateTime;
use graphile_worker::tokio_postgres::TokioPostgresDatabase;
use graphile_worker::{Database, IntoTaskHandlerResult, JobSpec, LocalQueueConfig};
use graphile_worker::{TaskHandler, WorkerContext, WorkerOptions, WorkerUtils};
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgPoolOptions;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use tokio::sync::mpsc::{unbounded_channel, UnboundedSender};

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const SECOND: i64 = 1_000_000;
/// The crate's default.
const CONNECTIONS: usize = 20;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
static FIRES: Mutex<Vec<[i64; 2]>> = Mutex::new(Vec::new());
/// Due times of the successors of recurring jobs, waiting to be inserted.
static SUCCESSORS: OnceLock<UnboundedSender<i64>> = OnceLock::new();

fn option(name: &str) -> Option<usize> {
    std::env::args().find_map(|a| a.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
}

fn record(due: i64) -> i64 {
    let started = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros() as i64;
    FIRES.lock().unwrap().push([due, started]);
    started
}

#[derive(Clone, Serialize, Deserialize)]
struct Once(i64);

impl TaskHandler for Once {
    const IDENTIFIER: &'static str = "once";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        record(self.0);
    }
}

/// The built-in cron stops at minutes, so each run queues its successor for the next second.
#[derive(Clone, Serialize, Deserialize)]
struct Every(i64);

impl TaskHandler for Every {
    const IDENTIFIER: &'static str = "every";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        let started = record(self.0);
        SUCCESSORS.get().unwrap().send(started - started % SECOND + SECOND).unwrap();
    }
}

fn spec(due: i64, job_key: Option<String>) -> JobSpec {
    JobSpec { run_at: DateTime::from_timestamp_micros(due), job_key, ..JobSpec::default() }
}

async fn add<T: TaskHandler + Clone>(
    utils: &WorkerUtils,
    mut jobs: Vec<(T, JobSpec)>,
) -> Outcome<()> {
    if jobs.len() == 1 {
        let (job, spec) = jobs.remove(0);
        utils.add_job(job, spec).await?;
    } else {
        let jobs: Vec<_> = jobs.iter().map(|(job, spec)| (job.clone(), spec)).collect();
        utils.add_jobs(&jobs).await?;
    }
    Ok(())
}

async fn add_recurring(utils: &WorkerUtils, dues: &[i64]) -> Outcome<()> {
    add(utils, dues.iter().map(|&due| (Every(due), spec(due, None))).collect()).await
}

/// Adds one job after another until `end`, and returns how many.
async fn call_until(utils: WorkerUtils, end: Instant) -> Outcome<usize> {
    let mut calls = 0;
    while Instant::now() < end {
        utils.add_job(Once(0), JobSpec::default()).await?;
        calls += 1;
    }
    Ok(calls)
}

async fn connect(url: &str) -> Outcome<Database> {
    let connections = option("pool").unwrap_or(CONNECTIONS);
    if option("sqlx") == Some(0) {
        return Ok(TokioPostgresDatabase::from_url(url, connections)?.into());
    }
    let pool = PgPoolOptions::new().max_connections(connections as u32);
    Ok(pool.test_before_acquire(option("ping") != Some(0)).connect(url).await?.into())
}

async fn start(database: Database) -> Outcome<()> {
    let millis = |ms| Duration::from_millis(ms as u64);
    let mut options = WorkerOptions::default().database(database).listen_os_shutdown_signals(false);
    if let Some(concurrency) = option("concurrency") {
        options = options.concurrency(concurrency);
    }
    if let Some(size) = option("queue") {
        let queue = LocalQueueConfig::default().with_size(size);
        options = options.local_queue(queue.with_queue_count(option("queues").unwrap_or(1)));
    }
    if let Some(delay) = option("delay").map(millis) {
        options = options.complete_job_batch_delay(delay).fail_job_batch_delay(delay);
    }
    if let Some(poll) = option("poll").map(millis) {
        options = options.poll_interval(poll);
    }
    let worker = options.define_job::<Once>().define_job::<Every>().init().await?;
    tokio::spawn(async move { worker.run().await.expect("worker stopped") });
    Ok(())
}

async fn answer(database: Database, utils: WorkerUtils, line: String) -> Outcome<String> {
    static RUNNING: OnceLock<()> = OnceLock::new();
    let words: Vec<_> = line.split(' ').collect();
    match words[..] {
        ["init"] => {
            utils.migrate().await?;
            return Ok("select exists (select from graphile_worker._private_jobs)".into());
        }
        ["count"] => return Ok(FIRES.lock().unwrap().len().to_string()),
        ["start"] if RUNNING.set(()).is_ok() => start(database).await?,
        ["start" | "standby" | "heap"] => {}
        ["once", prefix, count, due, chunk] => {
            let (count, due, chunk): (usize, i64, usize) =
                (count.parse()?, due.parse()?, chunk.parse()?);
            let keyed = option("keys") != Some(0);
            let job = |n| (Once(due), spec(due, keyed.then(|| format!("{prefix}{n}"))));
            for from in (0..count).step_by(chunk) {
                add(&utils, (from..count.min(from + chunk)).map(job).collect()).await?;
            }
        }
        ["every", count, first] => {
            for dues in vec![first.parse()?; count.parse()?].chunks(1000) {
                add_recurring(&utils, dues).await?;
            }
        }
        ["keyed", count, keys] => {
            let (count, keys): (usize, usize) = (count.parse()?, keys.parse()?);
            let queue = |n| Some(format!("key{}", n % keys));
            let job = |n| (Once(0), JobSpec { queue_name: queue(n), ..JobSpec::default() });
            for from in (0..count).step_by(1000) {
                add(&utils, (from..count.min(from + 1000)).map(job).collect()).await?;
            }
        }
        ["callers", callers, seconds] => {
            let end = Instant::now() + Duration::from_secs(seconds.parse()?);
            let caller = |_| tokio::spawn(call_until(utils.clone(), end));
            let mut calls = 0;
            for caller in Vec::from_iter((0..callers.parse::<usize>()?).map(caller)) {
                calls += caller.await??;
            }
            return Ok(calls.to_string());
        }
        ["dump", ..] => {
            let fires = std::mem::take(&mut *FIRES.lock().unwrap());
            let bytes: Vec<_> = fires.into_iter().flatten().flat_map(i64::to_ne_bytes).collect();
            std::fs::write(words[1..].join(" "), bytes)?;
        }
        _ => return Err(format!("unsupported command: {line}").into()),
    }
    Ok(String::new())
}

#[tokio::main]
async fn main() -> Outcome<()> {
    let database = connect(&std::env::var("DATABASE_URL")?).await?;
    let utils = WorkerUtils::new(database.clone(), "graphile_worker");
    let (sender, mut receiver) = unbounded_channel();
    SUCCESSORS.set(sender).unwrap();
    let writer = utils.clone();
    tokio::spawn(async move {
        let mut dues = Vec::new();
        while receiver.recv_many(&mut dues, 5000).await > 0 {
            add_recurring(&writer, &dues).await.expect("inserting successors");
            dues.clear();
        }
    });
    for line in std::io::stdin().lines() {
        // On the runtime's own threads, as campanile's adapter does.
        let task = tokio::spawn(answer(database.clone(), utils.clone(), line?));
        println!("ok {}", task.await??);
    }
    Ok(())
}
