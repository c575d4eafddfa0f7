//! Scans and counts, compared with a plain filter over the same records.

use std::collections::BTreeMap;

use super::Fixture;
use super::fixture::by_id;
use super::samples::*;
use crate::store::{Flags, Record, Scan, Space};

const MIXES: [Flags; 5] = [
    Flags::empty(),
    Flags::JOB,
    Flags::JOB.union(Flags::PAUSED),
    Flags::PAUSED.union(Flags::FAILING),
    Flags::JOB.union(Flags::from_bits_retain(1 << 14)),
];

/// Pieces of the awkward names, and some that are in none.
const FRAGMENTS: &[&str] = &[
    "", "r", "rep", "port", "PORT", "%", "_", "\\", " ", "\x1f", "é", "e", "'", "*", "?", "[",
    "nowhere",
];

/// Stores awkward keys with mixed flags, between two spaces that hold some of the same keys.
async fn populate(store: &Fixture) -> Vec<Record> {
    let flagged = |(key, flags): (&&str, &Flags)| Record { flags: *flags, ..queued(key, "r", 1) };
    let records: Vec<_> = AWKWARD_NAMES.iter().zip(MIXES.iter().cycle()).map(flagged).collect();
    let neighbours = ['i', 'k'].map(|letter| Space::from_letter(letter).unwrap());
    store
        .insert(neighbours.map(|space| ["", "report"].map(|key| record_in(space, key))).concat())
        .await;
    by_id(store.insert(records).await)
}

async fn check(store: &Fixture, records: &[Record], scan: Scan) {
    let matches = |record: &&Record| {
        let key = &record.id.key;
        key.starts_with(&scan.prefix)
            && scan.after.as_ref().is_none_or(|after| key > after)
            && key.contains(&scan.containing)
            && record.flags.contains(scan.with)
            && !record.flags.intersects(scan.without)
    };
    let expected: Vec<_> = records.iter().filter(matches).cloned().collect();
    let found = store.scan(&scan, 1_000).await;
    assert_eq!(keys(&found), keys(&expected), "{scan:?}");
    assert_same(&found, &expected);
    assert_same(&store.scan(&scan, 2).await, &expected[..expected.len().min(2)]);

    let mut tally = BTreeMap::new();
    for record in expected {
        *tally.entry(record.flags.bits()).or_insert(0) += 1;
    }
    let counts = store.reader().await.count(&scan).await.unwrap();
    let mut counts: Vec<_> =
        counts.into_iter().map(|(flags, count)| (flags.bits(), count)).collect();
    counts.sort();
    assert_eq!(counts, Vec::from_iter(tally), "count of {scan:?}");
}

fn jobs() -> Scan {
    Scan::of(Space::JOB)
}

pub async fn keys_come_in_byte_order_up_to_the_limit(store: Fixture) {
    check(&store, &[], jobs()).await;
    let mut records = populate(&store).await;
    records.splice(0..0, store.insert([record("")]).await);
    check(&store, &records, jobs()).await;
    assert_same(&store.scan(&jobs(), 0).await, &[]);
    assert_same(&store.scan(&jobs(), usize::MAX).await, &records);
}

pub async fn a_prefix_is_literal(store: Fixture) {
    let records = populate(&store).await;
    for prefix in AWKWARD_NAMES.iter().chain(FRAGMENTS) {
        check(&store, &records, Scan { prefix: prefix.to_string(), ..jobs() }).await;
    }
}

pub async fn containing_is_literal(store: Fixture) {
    let records = populate(&store).await;
    // No key holds the letter of its space, which a store may have put before it.
    for containing in AWKWARD_NAMES.iter().chain(FRAGMENTS).chain(&["j", "jr"]) {
        check(&store, &records, Scan { containing: containing.to_string(), ..jobs() }).await;
    }
}

pub async fn after_is_exclusive_and_need_not_exist(store: Fixture) {
    let records = populate(&store).await;
    for after in AWKWARD_NAMES.iter().chain(FRAGMENTS) {
        check(&store, &records, Scan { after: Some((*after).into()), ..jobs() }).await;
    }
}

pub async fn flags_must_be_all_set_and_all_clear(store: Fixture) {
    let records = populate(&store).await;
    for with in MIXES {
        for without in MIXES {
            check(&store, &records, Scan { with, without, ..jobs() }).await;
        }
    }
}

pub async fn conditions_combine(store: Fixture) {
    let records = populate(&store).await;
    for after in ["a", "rep", "report", "s"] {
        for (with, without) in [(Flags::JOB, Flags::PAUSED), (Flags::empty(), Flags::empty())] {
            let (prefix, containing) = ("rep".into(), "ort".into());
            let scan =
                Scan { prefix, containing, after: Some(after.into()), with, without, ..jobs() };
            check(&store, &records, scan).await;
        }
    }
}

pub async fn scans_and_counts_follow_updates_and_deletes(store: Fixture) {
    let records = populate(&store).await;
    let (deleted, kept) = records.split_at(10);
    let toggled = |old: &Record| Record { flags: old.flags ^ Flags::PAUSED, ..next(old) };
    store.commit(&deleting(deleted)).await;
    store.commit(&updating(kept, toggled)).await;
    let records: Vec<_> = kept.iter().map(toggled).collect();
    for with in MIXES {
        check(&store, &records, Scan { with, ..jobs() }).await;
    }
}
