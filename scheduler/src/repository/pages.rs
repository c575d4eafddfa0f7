//! How history is packed into pages.
//!
//! A large batch becomes a page for each source, which is what makes history cheap under load. A
//! small one becomes a page for each job. Finding one job's records reads its own pages and the
//! fingerprints of those that hold several jobs, which are few for what they hold. The largest
//! batches are first dealt into *buckets* by job, so most of their pages need no look at all.
//!
//! A *source* is a stored job, a kind of enqueued job, or the stored jobs of about one pace that
//! end together. So a nightly job shares no page with a flood, and is not trimmed with it.

use std::time::Duration;

use jiff::Timestamp;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::model::key::group_of;
use crate::model::{HistoryRecord, Json, Moment, Outcome, Space, packed};
use crate::store::{Fingerprint, Page, PageId};

/// Fewer records than this get a page for each job.
const LEAST_SHARING: usize = 16;
/// So many stored jobs of one source are dealt into buckets.
const LEAST_DEALT: usize = 400;
/// Stored pages depend on it. More would make a burst write more rows.
const BUCKETS: usize = 4;
const MOST_RECORDS: usize = 1000;
const MOST_BYTES: usize = 256 * 1024;
/// The gaps between a job's runs that part one pace from the next. No usual schedule is near one.
const PACES: [Duration; 3] =
    [Duration::from_secs(22), Duration::from_secs(450), Duration::from_secs(5 * 3600)];

pub(crate) fn job_hash(job: &str) -> i64 {
    xxh3_64(job.as_bytes()) as i64 | 1
}

/// The [`Page::job_hash`] of the pages that hold only jobs of this one's bucket. It is even, so that
/// it is no job's own.
pub(crate) fn bucket_hash(job: &str) -> i64 {
    2 * (1 + bucket(job) as i64)
}

fn bucket(job: &str) -> usize {
    usize::from((job_hash(job) >> 8) as u8) % BUCKETS
}

/// The narrowest hash that stands for all of these.
fn common_hash(records: &[&HistoryRecord]) -> i64 {
    let (job, mut others) = (&records[0].job.key, records.iter().map(|record| &record.job.key));
    let bucket = bucket_hash(job);
    if others.clone().all(|other| other == job) {
        job_hash(job)
    } else if others.all(|other| bucket_hash(other) == bucket) {
        bucket
    } else {
        Page::SEVERAL_JOBS
    }
}

/// What a page can be searched for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Name<'a> {
    Job(&'a str),
    Node(&'a str),
    Outcome(Outcome),
    Kind(&'a str),
    Group(&'a str),
}

impl Name<'_> {
    pub fn fingerprint(self) -> Fingerprint {
        let hash = match self {
            Self::Job(key) => xxh3_64_with_seed(key.as_bytes(), 0),
            Self::Node(name) => xxh3_64_with_seed(name.as_bytes(), 1),
            Self::Outcome(outcome) => xxh3_64_with_seed(&[outcome as u8], 2),
            Self::Kind(kind) => xxh3_64_with_seed(kind.as_bytes(), 3),
            Self::Group(group) => xxh3_64_with_seed(group.as_bytes(), 4),
        };
        (hash as u32).to_le_bytes()
    }
}

fn is_troubled(record: &HistoryRecord) -> bool {
    record.outcome != Outcome::Succeeded
}

/// The source of a record on a page that it shares with other jobs.
fn shared_source(record: &HistoryRecord) -> i64 {
    match record.job.space {
        Space::ENQUEUED => {
            xxh3_64_with_seed(record.kind.as_deref().unwrap_or_default().as_bytes(), 3) as i64
        }
        _ => PACES.partition_point(|&pace| pace < record.gap) as i64,
    }
}

/// Near enough, and never much too small.
fn size(record: &HistoryRecord) -> usize {
    let text = |json: &Option<Json>| json.as_ref().map_or(0, |json| json.text().len());
    let detail = record.detail.as_deref().map_or(0, |detail| {
        let output = detail.output.as_ref().map_or(0, |output| output.total().min(8192) as usize);
        text(&detail.args)
            + text(&detail.result)
            + detail.message.as_ref().map_or(0, String::len)
            + output
    });
    64 + record.job.key.len() + detail
}

pub(crate) fn pack(history: &[HistoryRecord], at: Moment, rng: &mut fastrand::Rng) -> Vec<Page> {
    let mut pages = Vec::new();
    let mut serial = rng.i64(..i64::MAX / 2);
    let mut add = |source: i64, records: &[&HistoryRecord]| {
        for records in filling_pages(records) {
            serial += 1;
            let id = PageId { at: at.into(), serial };
            pages.push(page(id, source, records, Timestamp::UNIX_EPOCH));
        }
    };
    for troubled in [true, false] {
        let records = history.iter().filter(|record| is_troubled(record) == troubled);
        let mut records = Vec::from_iter(records.map(|record| (shared_source(record), record)));
        let is_large = records.len() >= LEAST_SHARING;
        if is_large {
            records.sort_by_key(|&(source, _)| source);
        }
        for alike in records.chunk_by(|a, b| !is_large || a.0 == b.0) {
            let (source, first) = alike[0];
            let mut alike = Vec::from_iter(alike.iter().map(|&(_, record)| record));
            let is_enqueued = first.job.space == Space::ENQUEUED;
            if alike.len() >= LEAST_DEALT && !is_enqueued {
                dealt(alike).iter().for_each(|bucket| add(source, bucket));
            } else if alike.len() >= LEAST_SHARING || is_large && is_enqueued {
                add(source, &alike);
            } else {
                alike.sort_by_key(|record| &record.job.key);
                alike.chunk_by(|a, b| a.job == b.job).for_each(|own| add(own_source(own[0]), own));
            }
        }
    }
    pages
}

fn dealt(records: Vec<&HistoryRecord>) -> [Vec<&HistoryRecord>; BUCKETS] {
    let mut buckets: [_; BUCKETS] = std::array::from_fn(|_| Vec::new());
    for record in records {
        buckets[bucket(&record.job.key)].push(record);
    }
    buckets
}

/// The source of a record on a page that holds no other job.
fn own_source(record: &HistoryRecord) -> i64 {
    match record.job.space {
        Space::ENQUEUED => shared_source(record),
        _ => job_hash(&record.job.key),
    }
}

/// Cuts records into the stretches that make a page each. Runs that did not succeed share one only
/// if they ended at one instant, so that a database can find them by an index on that instant.
fn filling_pages<'a, 'r>(
    mut rest: &'a [&'r HistoryRecord],
) -> impl Iterator<Item = &'a [&'r HistoryRecord]> {
    std::iter::from_fn(move || {
        let (first, mut bytes) = (*rest.first()?, 0);
        let fits = |record: &&&HistoryRecord| {
            bytes += size(record);
            bytes <= MOST_BYTES && (!is_troubled(first) || record.ended == first.ended)
        };
        let count = rest.iter().take(MOST_RECORDS).take_while(fits).count().max(1);
        rest.split_off(..count)
    })
}

/// `records` must not be empty.
pub(crate) fn page(
    id: PageId,
    source: i64,
    records: &[&HistoryRecord],
    held_until: Timestamp,
) -> Page {
    let (summary, details) = packed::write(id.at.into(), records);
    let begins = records.iter().map(|record| record.earliest());
    Page {
        id,
        job_hash: common_hash(records),
        source,
        troubled: records.iter().any(|record| is_troubled(record)),
        covers_from: begins.min().unwrap_or_default().into(),
        covers_until: records.iter().map(|record| record.ended).max().unwrap_or_default().into(),
        fingerprints: fingerprints(records).as_flattened().into(),
        runs: records.len() as u32,
        held_until,
        summary: summary.into(),
        details: details.into(),
    }
}

/// A job is left out where the record before has it too. Other names are few, and come once each.
fn fingerprints(records: &[&HistoryRecord]) -> Vec<Fingerprint> {
    let (mut others, mut previous) = (Vec::new(), [None; 4]);
    for record in records {
        let names = [
            Some(Name::Group(group_of(&record.job.key))),
            record.kind.as_deref().map(Name::Kind),
            record.node.as_deref().map(Name::Node),
            Some(Name::Outcome(record.outcome)),
        ];
        let new = names.iter().zip(&previous).filter(|(name, previous)| name != previous);
        others.extend(new.filter_map(|(name, _)| name.map(Name::fingerprint)));
        previous = names;
    }
    others.sort_unstable();
    others.dedup();
    let jobs = records.chunk_by(|a, b| a.job.key == b.job.key);
    others.extend(jobs.map(|runs| Name::Job(&runs[0].job.key).fingerprint()));
    others
}

/// A page's records, oldest first.
pub(crate) fn unpack(page: &Page) -> Result<Vec<HistoryRecord>, String> {
    packed::read(page.id.at.into(), &page.summary, &page.details)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Cause, Detail, RecordId};

    const AT: i64 = 1_800_000_000_000_000;

    fn record(job: RecordId, outcome: Outcome, gap: u64) -> HistoryRecord {
        HistoryRecord {
            job,
            kind: Some("task".into()),
            number: AT - 9,
            position: 1,
            gap: Duration::from_secs(gap),
            cause: Cause::Schedule,
            trigger: None,
            scheduled: Moment::from_micros(AT - 20),
            started: Some(Moment::from_micros(AT - 9)),
            ended: Moment::from_micros(AT - 1),
            node: Some("alpha".into()),
            attempt: 1,
            outcome,
            detail: None,
        }
    }

    fn packed(history: &[HistoryRecord]) -> Vec<Page> {
        pack(history, Moment::from_micros(AT), &mut fastrand::Rng::with_seed(1))
    }

    #[test]
    fn records_that_differ_in_every_field_come_back_as_they_were() {
        let plain = record(RecordId::job("plain"), Outcome::Failed, 0);
        let detail = Detail { message: Some("nul \0 \"é\"".into()), ..Detail::default() };
        let odd = HistoryRecord {
            kind: None,
            number: i64::MIN,
            cause: Cause::Backfill,
            trigger: Some("other".into()),
            scheduled: Moment::MAX,
            started: None,
            node: None,
            attempt: 7,
            detail: Some(Box::new(detail)),
            ..record(RecordId::enqueued("a/\"odd\""), Outcome::Missed, 0)
        };
        for records in [[&plain, &odd], [&odd, &plain]] {
            let id = PageId { at: Moment::from_micros(AT).into(), serial: 0 };
            let read = unpack(&page(id, 0, &records, Timestamp::UNIX_EPOCH)).unwrap();
            assert_eq!(format!("{read:?}"), format!("{records:?}"));
        }
    }

    #[test]
    fn a_nightly_job_shares_neither_page_nor_source_with_a_flood() {
        let success = |job, gap| record(job, Outcome::Succeeded, gap);
        let mut history = vec![success(RecordId::job("nightly"), 86_400)];
        history.extend((0..50).map(|n| success(RecordId::job(format!("tick-{n}")), 1)));
        history.extend((0..3).map(|n| success(RecordId::enqueued(format!("task/{n}")), 0)));
        let mut pages = packed(&history);
        pages.sort_by_key(|page| page.runs);
        let [nightly, enqueued, ticks] = &pages[..] else { panic!("{pages:?}") };
        assert_eq!((nightly.job_hash, enqueued.runs, ticks.runs), (job_hash("nightly"), 3, 50));
        assert!(nightly.source != ticks.source && ticks.source != enqueued.source);
    }

    #[test]
    fn a_large_batch_is_dealt_into_buckets_that_never_change() {
        let tick = |n| record(RecordId::job(format!("tick-{n}")), Outcome::Succeeded, 1);
        let pages = packed(&Vec::from_iter((0..1000).map(tick)));
        assert_eq!(Vec::from_iter(pages.iter().map(|page| page.job_hash)), [2, 4, 6, 8]);
        assert_eq!(pages.iter().map(|page| page.runs).sum::<u32>(), 1000);
        assert_eq!(["a", "b", "c", "d", "e"].map(bucket_hash), [6, 2, 2, 8, 6]);
    }

    #[test]
    fn the_runs_of_a_troubled_page_ended_at_one_instant() {
        let failure = |n: i64| HistoryRecord {
            ended: Moment::from_micros(AT - n / 10),
            ..record(RecordId::enqueued(format!("task/{n}")), Outcome::Failed, 0)
        };
        let pages = packed(&Vec::from_iter((0..30).map(failure)));
        assert_eq!(pages.len(), 3);
        for page in pages {
            assert!(unpack(&page).unwrap().iter().all(|it| it.ended == page.covers_until.into()));
        }
    }
}
