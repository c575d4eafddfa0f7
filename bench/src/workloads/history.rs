//! Two questions to a long history: a rare job's latest runs, and an hour's failures through SQL.
//!
//! A node writes a sample of ten thousand enqueued runs, and a month of a nightly job's. Copies of
//! the sample's pages are then spread over that month, which is far quicker than running them all.

use std::time::Duration;

use campanile::inspect::{Paging, RunFilter};
use campanile::store::{Access, Changes, JobStore, Page, PageId, PageQuery};
use campanile::{Enqueue, JobDef, Outcome as RunOutcome};
use sqlx::{Connection, MySqlConnection, PgConnection, SqliteConnection};
use tokio::time::{Instant, sleep};

use crate::rig::jobs::{self, Tick, Work};
use crate::rig::nodes::{Cluster, Node};
use crate::rig::stores::{NAMESPACE, Place, is_postgres};
use crate::rig::{Bench, Outcome, millis};

const SAMPLE: usize = 10_000;
const DAYS: u32 = 30;
const DAY: Duration = Duration::from_hours(24);
const RARE: &str = "nightly";

#[derive(clap::Args, serde::Serialize)]
pub struct Case {
    /// How many runs history holds
    #[arg(long, default_value_t = 10_000_000)]
    stored: usize,

    /// How many of each hundred have failed
    #[arg(long, default_value_t = 1)]
    failing_percent: usize,

    /// Those of the node that writes the sample, which decide how many runs share a page
    #[arg(long, default_value_t = 4000)]
    slots: usize,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let place = bench.stores.empty().await?;
    if matches!(place, Place::Memory(_)) {
        return Err("the views need an SQL store".into());
    }
    let store = place.connect().await?;
    write_rare_job(&place, &*store).await?;
    let sample = write_sample(&place, &*store, &case).await?;
    let copies = u32::try_from(case.stored / SAMPLE)?;
    for nth in (1..copies).rev() {
        let add_pages = sample.iter().map(|it| earlier(it, DAYS * DAY / copies * nth)).collect();
        commit(&*store, Changes { add_pages, ..Changes::default() }).await?;
    }
    if let Place::Served(url) = &place
        && is_postgres(url)
    {
        // As autovacuum would have, over a month.
        sqlx::raw_sql("ANALYZE").execute(&mut PgConnection::connect(url.as_str()).await?).await?;
    }

    let (client, mut report) = (place.client().await?, bench.report("history", &case));
    for _ in 0..bench.runs {
        let began = Instant::now();
        let latest = client.runs(&RunFilter::default().job(RARE), &Paging::default()).await?;
        let rare_job = began.elapsed();
        let (jobs, failures) = failures_by_job(&place).await?;
        if latest.items.len() != DAYS as usize || jobs < SAMPLE * case.failing_percent / 100 {
            return Err(format!("found {} runs and {jobs} failing jobs", latest.items.len()).into());
        }
        report.add(&[("rare_job_ms", millis(rare_job)), ("failures_ms", millis(failures))]);
    }
    report.finish();
    Ok(())
}

/// Runs it once for each day, and moves each run to its day.
async fn write_rare_job(place: &Place, store: &dyn JobStore) -> Outcome {
    let node = Node::start(place, |node| node).await?;
    let client = node.scheduler.client();
    client.add_job(JobDef::new(RARE, Tick)).await?;
    let ended = RunFilter::default().outcome(RunOutcome::Succeeded);
    for day in 0..DAYS as usize {
        client.run_now(RARE).await?;
        while client.runs(&ended, &Paging::default()).await?.items.len() == day {
            sleep(Duration::from_millis(2)).await;
        }
    }
    node.scheduler.stop().await?;
    let pages = pages(store, PageQuery::newest(usize::MAX)).await?;
    let add_pages = pages.iter().zip(0..).map(|(it, days)| earlier(it, DAY / 2 + days * DAY));
    let remove_pages = pages.iter().map(|page| page.id).collect();
    commit(store, Changes { remove_pages, add_pages: add_pages.collect(), ..Changes::default() })
        .await
}

async fn write_sample(place: &Place, store: &dyn JobStore, case: &Case) -> Outcome<Vec<Page>> {
    let mut written = PageQuery::oldest(usize::MAX);
    pages(store, PageQuery::newest(1)).await?.iter().for_each(|page| written.go_past(page.id));
    let cluster = Cluster::start(place, 1, case.slots).await?;
    let job = |n: usize| {
        let failures = (n % 100 < case.failing_percent).then_some(1);
        Enqueue::new(Work { failures, ..Work::default() }).retries(0)
    };
    jobs::enqueue(cluster.client(), SAMPLE, job).await?;
    cluster.burst(SAMPLE).await?;
    cluster.stop().await?;
    pages(store, written).await
}

/// A page's records count their instants from its own, so they move with it.
fn earlier(page: &Page, by: Duration) -> Page {
    let by = Duration::from_secs(by.as_secs());
    Page {
        id: PageId { at: page.id.at - by, ..page.id },
        covers_from: page.covers_from - by,
        covers_until: page.covers_until - by,
        ..page.clone()
    }
}

async fn pages(store: &dyn JobStore, query: PageQuery) -> Outcome<Vec<Page>> {
    Ok(store.begin(NAMESPACE, Access::Read).await?.pages(&query).await?)
}

async fn commit(store: &dyn JobStore, changes: Changes) -> Outcome {
    Ok(store.begin(NAMESPACE, Access::Write).await?.commit(&changes).await?)
}

/// How many jobs failed in the last hour, and how long the query took on a new connection.
async fn failures_by_job(place: &Place) -> Outcome<(usize, Duration)> {
    macro_rules! ask {
        ($connection:ty, $an_hour_ago:literal) => {{
            let mut connection = <$connection>::connect(&place.url()).await?;
            let query = sqlx::raw_sql(concat!(
                "SELECT job_key, count(*) FROM campanile_runs WHERE namespace = 'default' \
                 AND outcome = 'failed' AND ended_at >= ",
                $an_hour_ago,
                " GROUP BY job_key"
            ));
            let began = Instant::now();
            Ok((query.fetch_all(&mut connection).await?.len(), began.elapsed()))
        }};
    }
    match place {
        Place::Served(url) if is_postgres(url) => ask!(PgConnection, "now() - interval '1 hour'"),
        Place::Served(_) => ask!(MySqlConnection, "UTC_TIMESTAMP() - INTERVAL 1 HOUR"),
        _ => ask!(SqliteConnection, "datetime('now', '-1 hour')"),
    }
}
