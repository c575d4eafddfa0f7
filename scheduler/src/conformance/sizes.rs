//! The largest batches and values that the engine writes.

use super::Fixture;
use super::samples::*;
use crate::store::{Body, Changes, Lock, Page, PageQuery, Record, Scan, Space, StoreError};

const BATCH: i64 = 5_000;

fn batch() -> Vec<Record> {
    (0..BATCH).map(|n| queued(&format!("{n:05}"), "r", n)).collect()
}

pub async fn thousands_of_records_go_in_one_call(store: Fixture) {
    let records = store.insert(batch()).await;
    assert_same(&store.scan(&Scan::of(Space::JOB), 100_000).await, &records);

    let moved = |old: &Record| Record { place: Some(place("w", 0)), ..next(old) };
    let changes = updating(&records, moved);
    let mut claim = store.writer().await;
    let claimed = claim.queue(&whole("r"), Lock::Skip).await.unwrap().items;
    claim.commit(&changes).await.unwrap();
    assert_same(&claimed, &records);

    let records: Vec<_> = records.iter().map(moved).collect();
    store.assert_holds(&records).await;
    let expect = records.iter().map(|it| (it.id.clone(), Some(it.version))).collect();
    store.commit(&Changes { expect, ..Changes::default() }).await;
    store.holder(&records).await.commit(&deleting(&records)).await.unwrap();
    store.assert_lacks(&records).await;
}

pub async fn a_conflict_in_the_last_of_thousands_undoes_the_rest(store: Fixture) {
    let records = batch();
    let (rest, last) = records.split_at(records.len() - 1);
    store.insert([next(&last[0])]).await;
    assert_eq!(store.try_commit(&inserting(&records)).await, Err(StoreError::Conflict));
    store.insert(rest).await;
    for changes in [updating(&records, next), deleting(&records)] {
        assert_eq!(store.try_commit(&changes).await, Err(StoreError::Conflict));
    }
    store.assert_holds(rest).await;
}

pub async fn thousands_of_pages_go_in_one_call(store: Fixture) {
    let pages: Vec<_> = (0..BATCH).rev().map(|n| page(n / 2, n)).collect();
    store.commit(&adding(&pages)).await;
    assert!(store.pages(&PageQuery::newest(100_000)).await == pages);
    store.commit(&removing(&pages)).await;
    assert_eq!(store.pages(&PageQuery::newest(1)).await, []);
}

async fn insert_and_update(store: Fixture, large: Body) {
    let records = store.insert([Record { body: large.clone(), ..record("a") }, record("b")]).await;
    store.assert_holds(&records).await;
    let enlarged = Record { body: large, ..next(&records[1]) };
    store.commit(&updating(&records[1..], |_| enlarged.clone())).await;
    store.assert_holds(&[enlarged]).await;
}

pub async fn a_spec_may_have_8_mib(store: Fixture) {
    insert_and_update(store, body(&noise(8 * MIB), &noise(16))).await;
}

pub async fn a_state_may_have_8_mib(store: Fixture) {
    insert_and_update(store, body(b"", &noise(8 * MIB))).await;
}

pub async fn a_body_may_have_both_parts_at_their_largest(store: Fixture) {
    let part = noise(8 * MIB);
    insert_and_update(store, body(&part, &part)).await;
}

pub async fn one_commit_may_hold_many_large_values(store: Fixture) {
    let large = noise(MIB);
    let records: Vec<_> = (0..20)
        .map(|n| Record { body: body(&large, &noise(16)), ..record(&n.to_string()) })
        .collect();
    let pages: Vec<_> =
        (0..20).rev().map(|n| Page { details: large[..].into(), ..page(n, 0) }).collect();
    store.commit(&Changes { add_pages: pages.clone(), ..inserting(&records) }).await;
    store.assert_holds(&records).await;
    assert!(store.pages(&PageQuery::newest(100)).await == pages);
}
