//! Records come back as they were written.

use super::Fixture;
use super::fixture::{by_id, linger};
use super::samples::*;
use crate::store::{Changes, Flags, Lock, Record, Scan, Space, Version};

pub async fn an_inserted_record_is_read_back_whole(store: Fixture) {
    let flagged = Record { flags: Flags::JOB | Flags::PARKED, ..queued("b", "r", 123_457) };
    let records = store.insert([record("a"), flagged]).await;
    store.assert_holds(&records).await;
    let mut writer = store.writer().await;
    for lock in [Lock::None, Lock::Wait, Lock::Skip] {
        assert_same(&by_id(writer.get(&ids(&records), lock).await.unwrap().items), &records);
    }
}

pub async fn get_leaves_out_what_does_not_exist(store: Fixture) {
    let records = store.insert([record("a"), record("b"), record("d")]).await;
    let asked = [id("b"), id("c"), id("d"), id("e")];
    let mut writer = store.writer().await;
    for lock in [Lock::None, Lock::Wait, Lock::Skip] {
        assert_same(&by_id(writer.get(&asked, lock).await.unwrap().items), &records[1..]);
    }
}

pub async fn every_read_tells_the_time_in_whole_microseconds(store: Fixture) {
    let mut writer = store.writer().await;
    let start = writer.get(&[], Lock::None).await.unwrap().now;
    linger().await;
    let mut readings = vec![
        writer.heads().await.unwrap().now,
        writer.scan(&Scan::of(Space::JOB), 1).await.unwrap().now,
    ];
    for lock in [Lock::None, Lock::Wait, Lock::Skip] {
        readings.push(writer.get(&[], lock).await.unwrap().now);
        readings.push(writer.get(&[id("absent")], lock).await.unwrap().now);
        readings.push(writer.queue(&whole("r"), lock).await.unwrap().now);
    }
    for now in readings {
        assert!(now > start, "the clock stands still within a transaction");
        assert_eq!(now.subsec_nanosecond() % 1000, 0);
    }
}

pub async fn an_update_replaces_every_field(store: Fixture) {
    let old = store.insert([Record { flags: Flags::JOB, ..queued("a", "r1", 1) }]).await;
    let new = Record {
        version: Version(-7),
        flags: Flags::TRIGGER,
        body: body(b"another spec", &noise(20)),
        ..queued("a", "r2", 2)
    };
    store.commit(&updating(&old, |_| new.clone())).await;
    store.assert_holds(&[new]).await;
}

pub async fn a_spec_is_kept_unless_respecified(store: Fixture) {
    let mut records = store.insert([record("a"), record("b")]).await;
    for spec in [&b"longer than the first spec"[..], b"", b"back again"] {
        let respecified = Record { body: body(spec, &noise(13)), ..next(&records[1]) };
        let new = [next(&records[0]), respecified];
        let update = vec![update(&records[0], &new[0]), update(&records[1], &new[1])];
        assert!(!update[0].respecified && update[1].respecified);
        store.commit(&Changes { update, ..Changes::default() }).await;
        store.assert_holds(&new).await;

        store.commit(&updating(&new, next)).await;
        records = new.each_ref().map(next);
        store.assert_holds(&records).await;
    }
}

pub async fn a_deleted_record_leaves_nothing_to_its_successor(store: Fixture) {
    let old = store.insert([queued("a", "r", 1)]).await;
    store.commit(&deleting(&old)).await;
    store.assert_lacks(&old).await;
    assert_eq!(store.heads().await, []);

    let new = store.insert([Record { body: body(b"", &noise(14)), ..record("a") }]).await;
    store.assert_holds(&new).await;
}

pub async fn versions_have_64_bits_and_no_order(store: Fixture) {
    let mut stored = store.insert([record("a")]).await;
    for version in [i64::MAX, i64::MAX - 1, 0, i64::MIN, -1, 1] {
        let new = [Record { version: Version(version), ..stored[0].clone() }];
        store.commit(&updating(&stored, |_| new[0].clone())).await;
        store.assert_holds(&new).await;
        stored = new;
    }
}

pub async fn all_fifteen_flags_are_kept(store: Fixture) {
    let flagged =
        |bits: u16| Record { flags: Flags::from_bits_retain(bits), ..record(&bits.to_string()) };
    let records: Vec<_> = (0..15).map(|bit| 1 << bit).chain([0x7fff]).map(flagged).collect();
    store.assert_holds(&store.insert(records).await).await;
}

pub async fn every_space_has_keys_of_its_own(store: Fixture) {
    let spaces = ('a'..='z').filter_map(Space::from_letter);
    let records = store.insert(spaces.map(|space| record_in(space, "a")).collect::<Vec<_>>()).await;
    store.assert_holds(&records).await;
    store.commit(&deleting(&records[..13])).await;
    store.assert_holds(&records[13..]).await;
    for record in records.chunks(1).skip(13) {
        assert_same(&store.scan(&Scan::of(record[0].id.space), 10).await, record);
    }
}

pub async fn keys_are_exact(store: Fixture) {
    let records: Vec<_> = AWKWARD_NAMES.iter().copied().chain([""]).map(record).collect();
    let records = store.insert(records).await;
    for record in records.chunks(1) {
        store.assert_holds(record).await;
    }
    let (changed, rest) = records.split_at(1);
    store.commit(&updating(changed, next)).await;
    store.commit(&deleting(&[next(&changed[0])])).await;
    store.assert_holds(rest).await;
    store.commit(&updating(rest, next)).await;
    store.commit(&deleting(&rest.iter().map(next).collect::<Vec<_>>())).await;
    store.assert_lacks(&records).await;
}

pub async fn keys_and_queue_names_may_have_512_bytes(store: Fixture) {
    let mut random = fastrand::Rng::with_seed(1);
    let stem: String = (0..510).map(|_| random.alphanumeric()).collect();
    let names = [format!("r{stem}a"), format!("r{stem}b"), "🔔".repeat(128)];
    let store = store.within(store.namespace.repeat(2));
    let records = store.insert(names.each_ref().map(|name| queued(name, name, 1))).await;
    store.assert_holds(&records).await;
    for (name, record) in names.iter().zip(records.chunks(1)) {
        assert_same(&store.queue(&whole(name)).await, record);
        let scan = Scan { prefix: name.clone(), ..Scan::of(Space::JOB) };
        assert_same(&store.scan(&scan, 10).await, record);
    }
}

pub async fn bodies_are_any_bytes(store: Fixture) {
    let every_byte: Vec<u8> = (0..=255).rev().collect();
    let parts = [&b""[..], b"\0", b"trailing  ", br#"{"b": 1e2, "a":1,"a":"\u0000"}"#, &every_byte];
    let bodies = parts.iter().flat_map(|spec| parts.map(|state| body(spec, state)));
    let records = bodies.enumerate().map(|(n, body)| Record { body, ..record(&n.to_string()) });
    store.assert_holds(&store.insert(records.collect::<Vec<_>>()).await).await;
}
