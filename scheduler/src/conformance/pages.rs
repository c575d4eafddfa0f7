//! Pages of history.

use super::Fixture;
use super::samples::*;
use crate::store::{Changes, Fingerprint, Page, PageId, PageQuery};

fn all() -> PageQuery {
    PageQuery::newest(1_000)
}

/// Checks a query in both directions, with and without a limit. `expected` is oldest first.
async fn check(store: &Fixture, query: PageQuery, expected: &[&Page]) {
    let mut expected: Vec<Page> = expected.iter().copied().cloned().collect();
    for newest_first in [false, true] {
        for limit in [0, 1, usize::MAX] {
            let query = PageQuery { newest_first, limit, ..query.clone() };
            assert_eq!(
                store.pages(&query).await,
                expected[..limit.min(expected.len())],
                "{query:?}"
            );
        }
        expected.reverse();
    }
}

async fn add<const N: usize>(store: &Fixture, pages: [Page; N]) -> [Page; N] {
    store.commit(&adding(&pages)).await;
    pages
}

pub async fn a_page_is_read_back_whole(store: Fixture) {
    let full = Page {
        job_hash: i64::MIN,
        troubled: true,
        fingerprints: noise(100_000).into(),
        source: i64::MAX,
        covers_from: at(-5),
        covers_until: at(123_456),
        summary: noise(2_000).into(),
        runs: u32::MAX,
        held_until: latest(),
        details: noise(1_000).into(),
        ..page(123_457, i64::MAX)
    };
    let empty = Page { runs: 0, details: [].into(), ..page(0, i64::MIN) };
    let pages = add(&store, [full, empty]).await;
    assert!(store.peer().pages(&all()).await == pages);
}

pub async fn pages_are_ordered_by_instant_and_then_serial(store: Fixture) {
    check(&store, all(), &[]).await;
    let [d, b, a, c] = add(&store, [page(2, -9), page(1, 0), page(1, -1), page(1, 256)]).await;
    check(&store, all(), &[&a, &b, &c, &d]).await;
}

pub async fn bounds_are_inclusive_and_compare_whole_ids(store: Fixture) {
    let [a, b, c, d, e, _] =
        add(&store, [page(1, 4), page(1, 5), page(2, 0), page(2, 9), page(3, 5), page(3, 6)]).await;
    let between = |from: PageId, until: PageId| PageQuery { from, until, ..all() };
    check(&store, between(b.id, e.id), &[&b, &c, &d, &e]).await;
    check(&store, between(a.id, a.id), &[&a]).await;
    check(&store, between(page(1, 6).id, page(2, 8).id), &[&c]).await;
    check(&store, between(b.id, a.id), &[]).await;
    check(&store, between(e.id, a.id), &[]).await;
}

pub async fn a_job_hash_and_trouble_select_pages(store: Fixture) {
    let of_job = |n, job_hash, troubled| Page { job_hash, troubled, ..page(n, 0) };
    let [a, b, c, d, e] = add(
        &store,
        [
            of_job(1, 7, true),
            of_job(2, Page::SEVERAL_JOBS, true),
            of_job(3, 7, false),
            of_job(4, -7, true),
            page(5, 0),
        ],
    )
    .await;
    let query = |job_hash, troubled| PageQuery { job_hash, troubled, ..all() };
    check(&store, query(None, false), &[&a, &b, &c, &d, &e]).await;
    check(&store, query(Some(7), false), &[&a, &c]).await;
    check(&store, query(Some(Page::SEVERAL_JOBS), false), &[&b, &e]).await;
    check(&store, query(Some(8), false), &[]).await;
    check(&store, query(None, true), &[&a, &b, &d]).await;
    check(&store, query(Some(7), true), &[&a]).await;
    check(&store, query(Some(Page::SEVERAL_JOBS), true), &[&b]).await;
    check(&store, PageQuery { from: b.id, ..query(Some(7), false) }, &[&c]).await;
    check(&store, PageQuery { until: c.id, ..query(None, true) }, &[&a, &b]).await;

    store.commit(&removing(&[a])).await;
    check(&store, query(Some(7), false), &[&c]).await;
    check(&store, query(None, true), &[&b, &d]).await;
}

pub async fn every_fingerprint_must_occur_at_some_offset(store: Fixture) {
    const BINARY: Fingerprint = [0, 0xff, 0x80, 0];
    const PATTERN: Fingerprint = *b"%_\\%";
    let marked = |n, fingerprints: &[Fingerprint]| Page {
        fingerprints: fingerprints.concat().into(),
        ..page(n, 0)
    };
    let [a, b, c, _] = add(
        &store,
        [
            marked(1, &[*b"abcd", BINARY]),
            marked(2, &[BINARY, PATTERN, *b"abcd"]),
            marked(3, &[*b"ABab", *b"cdCD"]),
            marked(4, &[]),
        ],
    )
    .await;
    let query =
        |fingerprints: &[Fingerprint]| PageQuery { fingerprints: fingerprints.to_vec(), ..all() };
    check(&store, query(&[*b"abcd"]), &[&a, &b, &c]).await;
    check(&store, query(&[*b"ABCD"]), &[]).await;
    check(&store, query(&[BINARY]), &[&a, &b]).await;
    check(&store, query(&[[0, 0xfe, 0x80, 0]]), &[]).await;
    check(&store, query(&[PATTERN]), &[&b]).await;
    check(&store, query(&[*b"abcd", BINARY]), &[&a, &b]).await;
    check(&store, query(&[*b"abcd", BINARY, PATTERN]), &[&b]).await;
}

pub async fn held_pages_are_passed_over_until_released(store: Fixture) {
    let held = |n, until, runs| Page { held_until: at(until), runs, ..page(n, 0) };
    let [a, b, c] = add(&store, [held(1, 20, 1), held(2, 10, u32::MAX), held(3, 20, 100)]).await;
    let most = u64::from(u32::MAX);
    for (now, expected, runs) in
        [(9, &[][..], 0), (10, &[&b], most), (19, &[&b], most), (20, &[&a, &b, &c], most + 101)]
    {
        check(&store, PageQuery { released_by: Some(at(now)), ..all() }, expected).await;
        assert_eq!(store.reader().await.history_len(at(now)).await, Ok(runs));
    }
    store.commit(&removing(&[a, b])).await;
    assert_eq!(store.reader().await.history_len(at(19)).await, Ok(0));
    assert_eq!(store.reader().await.history_len(at(20)).await, Ok(100));
}

pub async fn sources_and_covered_time_select_pages(store: Fixture) {
    let of = |n, source, from| Page { source, runs: 10, covers_from: at(from), ..page(n, 0) };
    let [a, b, c, d] = add(&store, [of(5, 7, 5), of(6, -7, 1), of(7, 7, 2), of(8, 0, 8)]).await;
    check(&store, PageQuery { sources: vec![7], ..all() }, &[&a, &c]).await;
    check(&store, PageQuery { sources: vec![0, -7, 9], ..all() }, &[&b, &d]).await;
    check(&store, PageQuery { begun_by: Some(at(2)), ..all() }, &[&b, &c]).await;
    let mut sizes = store.reader().await.history_sizes(latest()).await.unwrap();
    sizes.sort_unstable();
    assert_eq!(sizes, [(-7, 10), (0, 10), (7, 20)]);
}

pub async fn a_page_may_be_replaced_in_one_commit(store: Fixture) {
    let old = add(&store, [Page { troubled: true, runs: 5, ..page(1, 0) }]).await;
    let new = Page { job_hash: 7, runs: 2, details: noise(20).into(), ..page(1, 0) };
    store.commit(&Changes { add_pages: vec![new.clone()], ..removing(&old) }).await;
    check(&store, all(), &[&new]).await;
    check(&store, PageQuery { troubled: true, ..all() }, &[]).await;
    assert_eq!(store.reader().await.history_len(latest()).await, Ok(2));
}
