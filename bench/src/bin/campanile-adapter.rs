//! Speaks the benchmark driver's line protocol, through campanile's public API alone.
//!
//! It works on the database in `DATABASE_URL`, or in memory without one. With `profile=tuned` it
//! raises the number of slots, and changes nothing else. `slots=N` sets that number.

use std::sync::Arc;
use std::time::{Duration, Instant};

use campanile::store::JobStore;
use campanile::{Client, Context, Enqueue, Job, JobResult, Scheduler, Timestamp, Trigger};
use campanile_store_ram::RamStore;
use campanile_store_sql::SqlStore;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const TUNED_SLOTS: usize = 4000;
/// True while a one-shot waits in a queue, or a claim has runs whose results are not written.
const UNFINISHED: &str = "select (select min(queue) from campanile_records \
    where queue >= 'default:rs' and queue < 'default:rt') is not null \
    or (select min(id) from campanile_records where id >= 'default:c:' and id < 'default:c;') is not null";

/// The due time and the start time of each run, in microseconds.
static FIRES: Mutex<Vec<[i64; 2]>> = Mutex::new(Vec::new());

#[derive(Serialize, Deserialize)]
struct Tick;

impl Job for Tick {
    const KIND: &str = "tick";
}

#[derive(Serialize, Deserialize)]
struct Hang;

impl Job for Hang {
    const KIND: &str = "hang";
}

fn note(cx: &Context) {
    let fire = [cx.scheduled_at().as_microsecond(), Timestamp::now().as_microsecond()];
    FIRES.lock().push(fire);
}

async fn tick(_: Tick, cx: Context) -> JobResult {
    note(&cx);
    Ok(())
}

async fn hang(_: Hang, cx: Context) -> JobResult {
    note(&cx);
    if cx.attempt() == 1 {
        tokio::time::sleep(Duration::from_secs(3600)).await;
    }
    Ok(())
}

/// Enqueues one job after another until `end`, and returns how many.
async fn call_until(client: Client, end: Instant) -> Outcome<usize> {
    let mut calls = 0;
    while Instant::now() < end {
        client.enqueue(Tick).await?;
        calls += 1;
    }
    Ok(calls)
}

/// The value of a `name=value` argument of this process.
fn option(name: &str) -> Option<String> {
    std::env::args().find_map(|it| Some(it.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
}

struct Adapter {
    store: Arc<dyn JobStore>,
    client: Client,
    scheduler: Option<Scheduler>,
}

impl Adapter {
    async fn answer(&mut self, words: &[&str]) -> Outcome<String> {
        match *words {
            ["init"] => return Ok(UNFINISHED.into()),
            ["count"] => return Ok(FIRES.lock().len().to_string()),
            ["standby" | "heap"] => {}
            ["start"] => self.start().await?,
            ["once", prefix, count, due, chunk] => {
                let due = Timestamp::from_microsecond(due.parse()?)?;
                let one_shot = |n| Trigger::at(format!("{prefix}{n}"), due, Tick);
                self.load(count.parse()?, chunk.parse()?, one_shot).await?;
            }
            ["every", count, first] => {
                let first = Timestamp::from_microsecond(first.parse()?)?;
                let every =
                    |n| Trigger::cron(format!("every{n}"), "* * * * * ?", Tick).start(first);
                self.load(count.parse()?, 1000, every).await?;
            }
            ["keyed", count, keys] => {
                let (count, keys): (usize, usize) = (count.parse()?, keys.parse()?);
                let job = |n| Enqueue::new(Tick).exclusive_key(&format!("key{}", n % keys));
                for from in (0..count).step_by(1000) {
                    self.client.enqueue_all((from..count.min(from + 1000)).map(job)).await?;
                }
            }
            ["callers", callers, seconds] => {
                let end = Instant::now() + Duration::from_secs(seconds.parse()?);
                let caller = |_| tokio::spawn(call_until(self.client.clone(), end));
                let mut calls = 0;
                for caller in Vec::from_iter((0..callers.parse::<usize>()?).map(caller)) {
                    calls += caller.await??;
                }
                return Ok(calls.to_string());
            }
            ["hang"] => drop(self.client.enqueue(Hang).await?),
            ["dump", ..] => {
                let fires = std::mem::take(&mut *FIRES.lock());
                let bytes: Vec<_> =
                    fires.into_iter().flatten().flat_map(i64::to_ne_bytes).collect();
                std::fs::write(words[1..].join(" "), bytes)?;
            }
            _ => return Err(format!("unknown command: {words:?}").into()),
        }
        Ok(String::new())
    }

    async fn start(&mut self) -> Outcome<()> {
        if self.scheduler.is_none() {
            let mut builder = Scheduler::builder(self.store.clone(), ()).handle(tick).handle(hang);
            if let Some(slots) = option("slots") {
                builder = builder.slots(slots.parse()?);
            } else if option("profile").as_deref() == Some("tuned") {
                builder = builder.slots(TUNED_SLOTS);
            }
            self.scheduler = Some(builder.start().await?);
        }
        Ok(())
    }

    async fn load(
        &self,
        count: usize,
        chunk: usize,
        make: impl Fn(usize) -> Trigger,
    ) -> Outcome<()> {
        for from in (0..count).step_by(chunk) {
            self.client.add_all((from..count.min(from + chunk)).map(&make)).await?;
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Outcome<()> {
    let store: Arc<dyn JobStore> = match std::env::var("DATABASE_URL") {
        Ok(url) => Arc::new(SqlStore::connect(&url).await?),
        Err(_) => Arc::new(RamStore::new()),
    };
    let mut adapter = Adapter { client: Client::new(store.clone()), store, scheduler: None };
    for line in std::io::stdin().lines() {
        // On the runtime's own threads, where a service's calls would be.
        let task = tokio::spawn(async move {
            let answer = adapter.answer(&line?.split(' ').collect::<Vec<_>>()).await?;
            Outcome::Ok((adapter, answer))
        });
        let answer;
        (adapter, answer) = task.await??;
        println!("ok {answer}");
    }
    Ok(())
}
