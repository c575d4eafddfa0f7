//! How history is packed into pages.
//!
//! A large batch becomes one page, which is what makes history cheap under load. A small one
//! becomes a page for each job, on that job's shelf. Either way, finding one job's records reads
//! its own shelf and the marks of the mixed pages, which are few for what they hold.

use jiff::Timestamp;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::model::{HistoryRecord, Json, Moment, Outcome, binary, format1};
use crate::store::{Mark, Page, PageId};

const LEAST_MIXED: usize = 16;
const MOST_RECORDS: usize = 1000;
const MOST_BYTES: usize = 256 * 1024;

pub(crate) fn shelf(job: &str) -> i64 {
    xxh3_64(job.as_bytes()) as i64 | 1
}

pub(crate) fn job_mark(job: &str) -> Mark {
    mark(job.as_bytes(), 0)
}

pub(crate) fn node_mark(name: &str) -> Mark {
    mark(name.as_bytes(), 1)
}

pub(crate) fn outcome_mark(outcome: Outcome) -> Mark {
    mark(&[outcome as u8], 2)
}

fn mark(bytes: &[u8], seed: u64) -> Mark {
    (xxh3_64_with_seed(bytes, seed) as u32).to_le_bytes()
}

fn is_troubled(record: &HistoryRecord) -> bool {
    record.outcome != Outcome::Succeeded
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
    for troubled in [true, false] {
        let mut records: Vec<_> =
            history.iter().filter(|record| is_troubled(record) == troubled).collect();
        let mixed = records.len() >= LEAST_MIXED;
        if !mixed {
            records.sort_by_key(|record| &record.job.key);
        }
        for mut rest in records.chunk_by(|a, b| mixed || a.job.key == b.job.key) {
            while !rest.is_empty() {
                let mut bytes = 0;
                let fits = |record: &&&HistoryRecord| {
                    bytes += size(record);
                    bytes <= MOST_BYTES
                };
                let count = rest.iter().take(MOST_RECORDS).take_while(fits).count().max(1);
                serial += 1;
                pages.push(page(
                    PageId { at: at.into(), serial },
                    &rest[..count],
                    Timestamp::UNIX_EPOCH,
                ));
                rest = &rest[count..];
            }
        }
    }
    pages
}

/// `records` must not be empty.
pub(crate) fn page(id: PageId, records: &[&HistoryRecord], held_until: Timestamp) -> Page {
    let mut marks = Vec::with_capacity(records.len() + 2);
    let mut previous: Option<&HistoryRecord> = None;
    for record in records {
        if previous.is_none_or(|previous| previous.job.key != record.job.key) {
            marks.push(job_mark(&record.job.key));
        }
        if previous.is_none_or(|previous| previous.node != record.node) {
            marks.extend(record.node.as_deref().map(node_mark));
        }
        if previous.is_none_or(|previous| previous.outcome != record.outcome) {
            marks.push(outcome_mark(record.outcome));
        }
        previous = Some(record);
    }
    let (job, mut data) = (&records[0].job.key, Vec::new());
    binary::write(&records, &mut data);
    Page {
        id,
        shelf: if records.iter().all(|record| record.job.key == *job) {
            shelf(job)
        } else {
            Page::MIXED
        },
        troubled: records.iter().any(|record| is_troubled(record)),
        marks: marks.as_flattened().into(),
        runs: records.len() as u32,
        held_until,
        data: data.into(),
    }
}

/// A page's records, oldest first.
pub(crate) fn unpack(page: &Page) -> Result<Vec<HistoryRecord>, String> {
    binary::read::<_, format1::PageV1>(&page.data)
}
