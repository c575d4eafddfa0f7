//! Values for cases to store.

use jiff::Timestamp;

use crate::store::{
    Body, Changes, Flags, Page, PageId, Place, Queue, QueueRange, Record, RecordId, Space, Update,
    Version,
};

pub const MIB: usize = 1 << 20;

/// Names that collations, patterns, quoting or separators are apt to confuse.
pub const AWKWARD_NAMES: &[&str] = &[
    "report",
    "Report",
    "REPORT",
    "répört",
    "re\u{301}port",
    "report ",
    "report  ",
    " report",
    "report\t",
    "report\n",
    "report\x01",
    "report\x1f",
    "report\x1fdaily",
    "report\x7f",
    "report/daily",
    "reports",
    "reporu",
    "rep%",
    "rep%rt",
    "rep_",
    "rep_rt",
    "rep\\",
    "rep\\%",
    "rep\\x41",
    "rep*",
    "rep?",
    "rep[o]",
    "rep'--",
    "rep\"",
    "{a,b}",
    "NULL",
    "$1",
    "1",
    "01",
    "1.0",
    "ß",
    "ss",
    "報告",
    "\u{ffff}",
    "🔔",
    "🔕",
    "\u{10ffff}",
    "\u{10ffff}z",
];

/// An instant that is so many microseconds into a fixed second.
pub fn at(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(1_800_000_000_000_000 + microseconds).expect("an instant in range")
}

pub fn earliest() -> Timestamp {
    Timestamp::constant(Timestamp::MIN.as_second(), 0)
}

pub fn latest() -> Timestamp {
    Timestamp::constant(Timestamp::MAX.as_second(), 0)
}

/// Bytes that neither compress nor make sense as a body.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0xff; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes[length.min(12)..]);
    bytes
}

pub fn body(spec: &[u8], state: &[u8]) -> Body {
    Body::decode(Space::JOB, spec, state)
}

pub fn id(key: &str) -> RecordId {
    RecordId::new(Space::JOB, key)
}

pub fn ids(records: &[Record]) -> Vec<RecordId> {
    let mut ids: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
    ids.sort();
    ids
}

pub fn keys(records: &[Record]) -> Vec<&str> {
    records.iter().map(|record| &*record.id.key).collect()
}

pub fn record(key: &str) -> Record {
    record_in(Space::JOB, key)
}

pub fn record_in(space: Space, key: &str) -> Record {
    Record {
        id: RecordId::new(space, key),
        version: Version(1),
        place: None,
        flags: Flags::empty(),
        body: Body::decode(space, format!("spec of {key}").as_bytes(), &noise(16)),
    }
}

pub fn place(queue: &str, microseconds: i64) -> Place {
    Place { queue: Queue(queue.into()), at: at(microseconds) }
}

pub fn queued(key: &str, queue: &str, microseconds: i64) -> Record {
    Record { place: Some(place(queue, microseconds)), ..record(key) }
}

/// The record at its next version, with a new state and the same spec.
pub fn next(record: &Record) -> Record {
    let version = record.version.0.wrapping_add(1);
    let state = [noise(12), version.to_be_bytes().into()].concat();
    let body = Body::decode(record.id.space, &record.body.spec(), &state);
    Record { version: Version(version), body, ..record.clone() }
}

pub fn update(from: &Record, to: &Record) -> Update {
    let respecified = from.body.spec() != to.body.spec();
    Update { from: from.version, record: to.clone(), respecified }
}

pub fn inserting(records: &[Record]) -> Changes {
    let mut insert = records.to_vec();
    insert.sort_by(|a, b| a.id.cmp(&b.id));
    Changes { insert, ..Changes::default() }
}

/// Replaces each record with what `change` makes of it.
pub fn updating(records: &[Record], change: impl Fn(&Record) -> Record) -> Changes {
    let mut update: Vec<_> = records.iter().map(|old| update(old, &change(old))).collect();
    update.sort_by(|a, b| a.record.id.cmp(&b.record.id));
    Changes { update, ..Changes::default() }
}

pub fn deleting(records: &[Record]) -> Changes {
    let mut delete: Vec<_> = records.iter().map(|it| (it.id.clone(), it.version)).collect();
    delete.sort_by(|a, b| a.0.cmp(&b.0));
    Changes { delete, ..Changes::default() }
}

pub fn adding(pages: &[Page]) -> Changes {
    Changes { add_pages: pages.to_vec(), ..Changes::default() }
}

pub fn removing(pages: &[Page]) -> Changes {
    Changes { remove_pages: pages.iter().map(|page| page.id).collect(), ..Changes::default() }
}

pub fn whole(queue: &str) -> QueueRange {
    QueueRange { queue: Queue(queue.into()), from: earliest(), until: latest(), limit: 100_000 }
}

pub fn page(microseconds: i64, serial: i64) -> Page {
    Page {
        id: PageId { at: at(microseconds), serial },
        job_hash: Page::SEVERAL_JOBS,
        source: 0,
        troubled: false,
        covers_from: at(microseconds),
        covers_until: at(microseconds),
        fingerprints: [].into(),
        runs: 1,
        held_until: Timestamp::UNIX_EPOCH,
        summary: [].into(),
        details: format!("page {microseconds}/{serial}").into_bytes().into(),
    }
}

/// Compares records in order and in every field, without printing megabytes.
#[track_caller]
pub fn assert_same(found: &[Record], expected: &[Record]) {
    assert_eq!(keys(found), keys(expected));
    for (found, expected) in found.iter().zip(expected) {
        let outline = |it: &Record| (it.id.clone(), it.version, it.place.clone(), it.flags);
        assert_eq!(outline(found), outline(expected));
        assert!(found.body.spec() == expected.body.spec(), "wrong spec in {:?}", found.id);
        assert!(found.body.state() == expected.body.state(), "wrong state in {:?}", found.id);
    }
}
