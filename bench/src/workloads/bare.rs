//! A burst of one-shot triggers, beside a bare loop of the store's own statements.
//!
//! The loop goes through [`JobStore`], so its SQL, connections and durability are a node's. It locks
//! a batch of due rows and marks them as running, then marks them as finished and adds a page of
//! history. It decides and runs nothing: its rows hold filler, as long as a node's rows are.

use std::sync::Arc;

use campanile::store::{
    Access, Body, Changes, Flags, JobStore, Lock, Page, PageId, PageQuery, QueueRange, Record,
    RecordId, Scan, Space, StoreError, StoreResult, Update,
};
use campanile::{Job, Timestamp, Trigger};
use tokio::task::JoinSet;
use tokio::time::Instant;
use uuid::Uuid;

use crate::rig::jobs::{self, CHUNK, Hang, Work};
use crate::rig::nodes::Cluster;
use crate::rig::stores::{NAMESPACE, Place};
use crate::rig::{Bench, Outcome, until};

#[derive(clap::Args, Clone, Copy, serde::Serialize)]
pub struct Case {
    #[arg(long, default_value_t = 50_000)]
    jobs: usize,

    #[arg(long, default_value_t = 4000)]
    slots: usize,

    /// Rows in each of the loop's transactions; a node claims at most 1,000
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(1..))]
    batch: u16,

    /// The loop's transactions at once; a node has two claims and one batch of results
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    connections: u8,
}

pub async fn run(bench: &Bench, case: Case) -> Outcome {
    let rows = Arc::new(Rows::sample(bench, case.batch.into()).await?);
    let mut report = bench.report("bare", case);
    for _ in 0..bench.runs {
        let (_place, cluster) = loaded(bench, case.jobs, case.slots, Work::default()).await?;
        let campanile = cluster.burst(case.jobs).await?;
        cluster.stop().await?;
        bench.stores.clear().await?;

        let place = bench.stores.empty().await?;
        let bare = drain(place.connect().await?, &rows, case).await?;
        bench.stores.clear().await?;
        report.add(&[
            ("campanile_per_s", campanile),
            ("loop_per_s", bare),
            ("ratio", campanile / bare),
        ]);
    }
    report.finish();
    Ok(())
}

fn key(n: usize) -> String {
    format!("burst/{n}")
}

/// Loads the rows, and returns how many the loop finishes per second.
async fn drain(store: Arc<dyn JobStore>, rows: &Arc<Rows>, case: Case) -> Outcome<f64> {
    for from in (0..case.jobs).step_by(CHUNK) {
        let row = |n| Record { id: RecordId::new(Space::JOB, key(n)), ..rows.due.clone() };
        let mut insert: Vec<_> = (from..case.jobs.min(from + CHUNK)).map(row).collect();
        insert.sort_by(|a, b| a.id.cmp(&b.id));
        commit(&*store, &Changes { insert, ..Changes::default() }).await?;
    }
    let due = rows.due.place.clone().ok_or("a due trigger stands in no queue")?;
    let range =
        QueueRange { queue: due.queue, from: due.at, until: due.at, limit: case.batch.into() };

    let (began, mut loops) = (Instant::now(), JoinSet::new());
    for _ in 0..case.connections {
        loops.spawn(claim_and_finish(store.clone(), rows.clone(), range.clone()));
    }
    let finished = loops.join_all().await.into_iter().sum::<StoreResult<usize>>()?;
    if finished != case.jobs {
        return Err(format!("the loop finished {finished} rows, not {}", case.jobs).into());
    }
    Ok(finished as f64 / began.elapsed().as_secs_f64())
}

async fn claim_and_finish(
    store: Arc<dyn JobStore>,
    rows: Arc<Rows>,
    range: QueueRange,
) -> StoreResult<usize> {
    let mut finished = 0;
    loop {
        let claim = async {
            let mut transaction = store.begin(NAMESPACE, Access::Write).await?;
            let due = transaction.queue(&range, Lock::Skip).await?.items;
            if due.is_empty() {
                return Ok(None);
            }
            let claim = rows.claim(due);
            transaction.commit(&claim).await.map(|()| Some(claim))
        };
        match claim.await {
            Ok(Some(claim)) => {
                commit(&*store, &rows.finish(&claim)).await?;
                finished += claim.update.len();
            }
            Ok(None) => return Ok(finished),
            Err(StoreError::Conflict) => {}
            Err(error) => return Err(error),
        }
    }
}

/// A deadlock is reported as a conflict, and is worth a few more tries.
async fn commit(store: &dyn JobStore, changes: &Changes) -> StoreResult<()> {
    for _ in 0..10 {
        match store.begin(NAMESPACE, Access::Write).await?.commit(changes).await {
            Err(StoreError::Conflict) => {}
            other => return other,
        }
    }
    Err(StoreError::Conflict)
}

/// What a node writes for a batch, with filler for content.
struct Rows {
    due: Record,
    running: Record,
    finished: Record,
    /// Lists the runs of one claim.
    listing: Record,
    history: Page,
}

impl Rows {
    /// Watches a node with a batch of jobs that hang, and one with a batch that end.
    async fn sample(bench: &Bench, batch: usize) -> Outcome<Self> {
        let (place, cluster) = loaded(bench, batch, 4 * batch, Hang).await?;
        let store = place.connect().await?;
        cluster.activate().await?;
        let node = &cluster.nodes[0];
        until("a job to start", || node.seen.first_hang.get().is_some()).await?;
        let running = first(&*store, Space::JOB, Flags::RUNNING).await?;
        let listing = first(&*store, Space::CLAIM, Flags::empty()).await?;
        cluster.stop().await?;

        let (place, cluster) = loaded(bench, batch, 4 * batch, Work::default()).await?;
        let store = place.connect().await?;
        let due = first(&*store, Space::JOB, Flags::empty()).await?;
        cluster.burst(batch).await?;
        let finished = first(&*store, Space::JOB, Flags::empty()).await?;
        let mut read = store.begin(NAMESPACE, Access::Read).await?;
        let pages = read.pages(&PageQuery::newest(batch)).await?;
        drop(read);
        let joined = |part: fn(&Page) -> &[u8]| pages.iter().flat_map(part).copied().collect();
        let history = Page {
            job_hash: Page::SEVERAL_JOBS,
            runs: batch.try_into()?,
            summary: joined(|page| &page.summary),
            fingerprints: joined(|page| &page.fingerprints),
            details: joined(|page| &page.details),
            ..pages.first().ok_or("the node wrote no history")?.clone()
        };
        cluster.stop().await?;
        bench.stores.clear().await?;
        Ok(Self { due, running, finished, listing, history })
    }

    fn claim(&self, mut due: Vec<Record>) -> Changes {
        due.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        let id = RecordId::new(Space::CLAIM, Uuid::new_v4().to_string());
        let insert = vec![Record { id, ..self.listing.clone() }];
        Changes { insert, ..rewrite(&due, &self.running) }
    }

    fn finish(&self, claim: &Changes) -> Changes {
        let delete = claim.insert.iter().map(|listing| (listing.id.clone(), listing.version));
        let id = PageId { at: Timestamp::now(), serial: Uuid::new_v4().as_u128() as i64 };
        Changes {
            delete: delete.collect(),
            add_pages: vec![Page { id, ..self.history.clone() }],
            ..rewrite(claim.update.iter().map(|update| &update.record), &self.finished)
        }
    }
}

/// Makes records like `model`. As in a node's commits, one more is checked to be as expected.
fn rewrite<'a>(records: impl IntoIterator<Item = &'a Record>, model: &Record) -> Changes {
    let update = |old: &Record| Update {
        from: old.version,
        record: Record { id: old.id.clone(), ..model.clone() },
        respecified: false,
    };
    Changes {
        expect: vec![(RecordId::new(Space::SETTINGS, ""), None)],
        update: records.into_iter().map(update).collect(),
        ..Changes::default()
    }
}

/// A node on standby, with one-shot triggers that are due.
async fn loaded(
    bench: &Bench,
    count: usize,
    slots: usize,
    job: impl Job + Clone,
) -> Outcome<(Place, Cluster)> {
    let place = bench.stores.empty().await?;
    let (cluster, now) = (Cluster::start(&place, 1, slots).await?, Timestamp::now());
    jobs::add(cluster.client(), count, |n| Trigger::at(key(n), now, job.clone())).await?;
    Ok((place, cluster))
}

/// The first record with these flags, its content replaced by bytes that take no time to decode.
async fn first(store: &dyn JobStore, space: Space, with: Flags) -> Outcome<Record> {
    let mut read = store.begin(NAMESPACE, Access::Read).await?;
    let record = read.scan(&Scan { with, ..Scan::of(space) }, 1).await?.items.pop();
    let record = record.ok_or("a node's record was not found")?;
    let [spec, state] =
        [record.body.spec(), record.body.state()].map(|part| vec![b'x'; part.len()]);
    Ok(Record { body: Body::decode(space, &spec, &state), ..record })
}
