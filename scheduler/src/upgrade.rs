//! For stores: bringing what release 0.1.0 wrote up to format 2.
//!
//! Records and history of format 1 can be read as they are, but SQL views cannot see into them, and
//! filters by kind, group and covered time pass such history over.

use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use uuid::Uuid;

use crate::model::{Body, Entry, HistoryRecord, Moment, Node, Record, RecordId, Settings, Space};
use crate::repository::pages;
use crate::repository::retention::keeping_all;
use crate::store::{
    Access, Changes, JobStore, Lock, Page, PageQuery, Scan, StoreError, StoreResult, Transaction,
    Update,
};

/// The most records, or pages, that are in memory at once.
const BATCH: usize = 250;
/// About the most runs that one transaction converts.
const RUNS: u32 = 5000;
/// The records that can have a [summary](Record::write_summary).
const SUMMARIZED: [Space; 4] = [Space::DEAD, Space::ENQUEUED, Space::JOB, Space::SETTINGS];

/// How far the conversion of a namespace has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The namespace.
    pub namespace: &'a str,
    /// How many of its records and runs have been dealt with.
    pub done: u64,
    /// How many there are.
    pub total: u64,
}

/// What a node's record says, if the node has neither stopped nor been declared dead.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckIn {
    /// Its id.
    pub node: Uuid,
    /// Its name.
    pub name: String,
    /// When it last checked in.
    pub at: Timestamp,
    /// How long a check-in lasts.
    pub lease: Duration,
}

impl CheckIn {
    /// Reads the [`Body::spec`] of a record in [`Space::NODE`].
    pub fn of(spec: &[u8]) -> Option<Self> {
        let body = Body::decode(Space::NODE, spec, &[]);
        let Node { id, name, checked_in, lease, .. } =
            body.get::<Node>().filter(|node| node.gone.is_none())?;
        Some(Self { node: *id, name: name.to_string(), at: (*checked_in).into(), lease: *lease })
    }
}

/// Converts a namespace in many small transactions. It may be cut off at any point and called
/// again, also by several processes at once. What cannot be read is left as it is.
pub async fn convert(
    store: &dyn JobStore,
    namespace: &str,
    report: &(dyn Fn(Progress) + Sync),
) -> StoreResult<()> {
    let progress = Progress { namespace, done: 0, total: 0 };
    let mut conversion = Conversion { store, report, progress };
    let mut reader = conversion.begin(Access::Read).await?;
    conversion.progress.total = reader.history_len(Moment::MAX.into()).await?;
    for space in SUMMARIZED {
        let counts = reader.count(&Scan::of(space)).await?;
        conversion.progress.total += counts.iter().map(|(_, count)| count).sum::<u64>();
    }
    drop(reader);
    conversion.advance(0);
    for space in SUMMARIZED {
        conversion.summarize(space).await?;
    }
    conversion.repack().await?;
    conversion.keep_what_was_kept().await
}

struct Conversion<'a> {
    store: &'a dyn JobStore,
    report: &'a (dyn Fn(Progress) + Sync),
    progress: Progress<'a>,
}

impl Conversion<'_> {
    async fn begin(&self, access: Access) -> StoreResult<Box<dyn Transaction>> {
        self.store.begin(self.progress.namespace, access).await
    }

    fn advance(&mut self, by: u64) {
        self.progress.done = (self.progress.done + by).min(self.progress.total);
        (self.report)(self.progress);
    }

    /// Says whether it was written. If not, another process has been converting the same rows.
    async fn commit(&self, changes: Changes) -> StoreResult<bool> {
        if changes.update.is_empty() && changes.remove_pages.is_empty() {
            return Ok(true);
        }
        match self.begin(Access::Write).await?.commit(&changes).await {
            Err(StoreError::Conflict) => Ok(false),
            done => done.map(|()| true),
        }
    }

    /// Writes again, unchanged, the records that have a summary, for the store to keep that too.
    async fn summarize(&mut self, space: Space) -> StoreResult<()> {
        let mut scan = Scan::of(space);
        loop {
            let records = self.begin(Access::Read).await?.scan(&scan, BATCH).await?.items;
            let Some(last) = records.last().map(|record| record.id.key.clone()) else {
                return Ok(());
            };
            let count = records.len() as u64;
            let update = records.into_iter().filter(has_summary);
            let update =
                update.map(|it| Update { from: it.version, record: it, respecified: false });
            if self.commit(Changes { update: update.collect(), ..Changes::default() }).await? {
                scan.after = Some(last);
                self.advance(count);
            }
        }
    }

    async fn repack(&mut self) -> StoreResult<()> {
        let (mut query, mut rng) = (PageQuery::oldest(4), fastrand::Rng::new());
        loop {
            let mut reader = self.begin(Access::Read).await?;
            let mut found = reader.pages(&query).await?;
            let mut runs = 0;
            found.retain(|page| {
                let fits = runs < RUNS;
                runs = runs.saturating_add(if fits { page.runs } else { 0 });
                fits
            });
            let Some(last) = found.last().map(|page| page.id) else { return Ok(()) };
            query.limit = (2 * found.len()).min(BATCH);

            let old = found.iter().filter(|page| page.summary.is_empty());
            let mut old = Vec::from_iter(old.filter_map(|it| Some((it, pages::unpack(it).ok()?))));
            add_kinds(&mut *reader, old.iter_mut().flat_map(|(_, records)| records).collect())
                .await?;
            drop(reader);
            let changes = Changes {
                remove_pages: old.iter().map(|(page, _)| page.id).collect(),
                add_pages: old.iter().flat_map(|(it, runs)| repacked(it, runs, &mut rng)).collect(),
                ..Changes::default()
            };
            if self.commit(changes).await? {
                query.go_past(last);
                self.advance(runs.into());
            }
        }
    }

    /// Format 1 did not store the retention. History that is well past the default shows that the
    /// nodes had a larger one, so one that keeps it is stored until somebody states another.
    async fn keep_what_was_kept(&self) -> StoreResult<()> {
        let Some(retention) = keeping_all(&mut *self.begin(Access::Read).await?).await? else {
            return Ok(());
        };
        loop {
            let id = [RecordId::settings()];
            let found = self.begin(Access::Read).await?.get(&id, Lock::None).await?.items.pop();
            let Some(record) = found else { break };
            let unset = record.body.get::<Settings>().filter(|it| it.retention.is_none());
            let Some(settings) = unset.cloned() else { break };
            let body = Body::of(Settings { retention: Some(retention), ..settings });
            let update = Update {
                from: record.version,
                record: Record { body, ..record },
                respecified: true,
            };
            if self.commit(Changes { update: vec![update], ..Changes::default() }).await? {
                let namespace = self.progress.namespace;
                tracing::info!(namespace, ?retention, "stored a retention that keeps all history");
                break;
            }
        }
        Ok(())
    }
}

fn has_summary(record: &Record) -> bool {
    let mut summary = Vec::new();
    record.write_summary(&mut summary);
    !summary.is_empty()
}

/// Format 1 did not keep a run's kind, so it is taken from the job, if that is still there.
async fn add_kinds(reader: &mut dyn Transaction, runs: Vec<&mut HistoryRecord>) -> StoreResult<()> {
    let mut ids = Vec::from_iter(runs.iter().map(|run| run.job.clone()));
    ids.sort_unstable();
    ids.dedup();
    let mut kinds = HashMap::default();
    for ids in ids.chunks(BATCH) {
        for Record { id, body, .. } in reader.get(ids, Lock::None).await?.items {
            let job = body.get::<Entry>().and_then(|entry| entry.job.as_ref());
            kinds.extend(job.map(|job| (id, job.spec.kind.clone())));
        }
    }
    runs.into_iter().for_each(|run| run.kind = kinds.get(&run.job).cloned());
    Ok(())
}

fn repacked(old: &Page, records: &[HistoryRecord], rng: &mut fastrand::Rng) -> Vec<Page> {
    let mut new = pages::pack(records, old.id.at.into(), rng);
    new.iter_mut().for_each(|page| page.held_until = old.held_until);
    if let [only] = &mut new[..] {
        only.id = old.id;
    }
    new
}
