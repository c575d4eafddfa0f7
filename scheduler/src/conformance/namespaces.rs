//! Namespaces see nothing of each other.

use uuid::Uuid;

use super::Fixture;
use super::samples::*;
use crate::store::{Changes, Flags, Page, PageQuery, Record, Scan, Space, StoreError, Version};

/// Namespaces whose names differ only slightly.
fn neighbours(store: &Fixture) -> [Fixture; 7] {
    ["", "a", "A", "_", "-", ".", "aj"].map(|end| store.within(format!("{}{end}", store.namespace)))
}

pub async fn reads_and_writes_stay_in_their_namespace(store: Fixture) {
    let own = |n: i64| {
        let record = Record {
            body: body(format!("spec {n}").as_bytes(), &noise(16)),
            ..queued("a", "r", n)
        };
        ([record], [Page { runs: n as u32, job_hash: 7, troubled: true, ..page(1, 0) }])
    };
    let [emptied, others @ ..] = neighbours(&store);
    for (n, store) in (1..).zip(others.iter().chain([&emptied])) {
        let (records, pages) = own(n);
        store.commit(&Changes { add_pages: pages.into(), ..inserting(&records) }).await;
    }
    let (records, pages) = own(0);
    let respecified = [Record { body: body(b"changed", &noise(16)), ..next(&records[0]) }];
    emptied.commit(&updating(&records, |_| respecified[0].clone())).await;
    emptied.commit(&Changes { remove_pages: vec![pages[0].id], ..deleting(&respecified) }).await;

    for (n, store) in (1..).zip(others) {
        let (records, pages) = own(n);
        store.assert_holds(&records).await;
        assert_same(&store.scan(&Scan::of(Space::JOB), 10).await, &records);
        assert_same(&store.queue(&whole("r")).await, &records);
        assert_eq!(store.heads().await, [place("r", n)]);
        for (job_hash, troubled) in [(None, false), (Some(7), false), (None, true)] {
            let query = PageQuery { job_hash, troubled, ..PageQuery::newest(10) };
            assert_eq!(store.pages(&query).await, pages);
        }
        let mut reader = store.reader().await;
        assert_eq!(reader.count(&Scan::of(Space::JOB)).await, Ok(vec![(Flags::empty(), 1)]));
        assert_eq!(reader.history_len(latest()).await, Ok(n as u64));
    }
    assert_eq!(emptied.heads().await, []);
}

pub async fn a_commit_is_not_satisfied_by_another_namespace(store: Fixture) {
    let [here, there, ..] = neighbours(&store);
    let records = there.insert([record("a")]).await;
    there.commit(&adding(&[page(1, 0)])).await;
    let expecting = |version| Changes { expect: vec![(id("a"), version)], ..Changes::default() };
    for changes in [
        expecting(Some(Version(1))),
        updating(&records, next),
        deleting(&records),
        removing(&[page(1, 0)]),
    ] {
        assert_eq!(here.try_commit(&changes).await, Err(StoreError::Conflict), "{changes:?}");
    }
    here.commit(&expecting(None)).await;
}

pub async fn a_name_may_look_like_a_path_or_have_64_characters(store: Fixture) {
    for name in [".".into(), "..".into(), "-".into(), store.namespace.repeat(2)] {
        let (store, record) = (store.within(name), record(&store.namespace));
        let presence = store.attend(Uuid::new_v4()).await;
        let records = [record];
        presence.begin().await.unwrap().commit(&inserting(&records)).await.unwrap();
        store.assert_holds(&records).await;
    }
}
