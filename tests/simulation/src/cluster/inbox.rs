//! The inbox of a SQL store. Its rows are kept as records of a space that no node reads, so that
//! locks, late commits and failovers treat them like everything else.

use std::borrow::Cow;

use campanile::Timestamp;
use campanile::store::{Body, Changes, Flags, InboxRow, Record, RecordId, Space, Version};

pub(super) fn space() -> Space {
    Space::from_letter('y').expect("a letter")
}

fn record_id(row: i64) -> RecordId {
    RecordId::new(space(), format!("{row:015x}"))
}

/// A commit that inserts a row, and the key that its job is to have.
pub(super) fn insert(
    row: i64,
    at: Timestamp,
    kind: &str,
    group: &str,
    tenant: Option<&str>,
) -> (Changes, String) {
    let keys = tenant.map(|tenant| format!(r#""tenant": "{tenant}""#)).unwrap_or_default();
    let backoff = r#"{"first": "1s", "longest": "3s"}"#;
    let options = format!(r#"{{"group": "{group}", "keys": {{{keys}}}, "backoff": {backoff}}}"#);
    let body = Body::decode(space(), format!("{at}\n{kind}\n1\n{options}").as_bytes(), b"");
    let (id, version, flags) = (record_id(row), Version(1), Flags::empty());
    let insert = vec![Record { id, version, place: None, flags, body }];
    let key = format!("{group}/{:013x}{row:015x}", at.as_microsecond());
    (Changes { insert, ..Changes::default() }, key)
}

pub(super) fn row(record: &Record) -> InboxRow {
    let text = record.body.spec();
    let values = text.split(|byte| *byte == b'\n').map(Vec::from);
    InboxRow {
        id: i64::from_str_radix(&record.id.key, 16).expect("a row's id"),
        columns: ["created_at", "kind", "retries", "options"].into_iter().zip(values).collect(),
    }
}

/// The same changes, with the rows that they remove among the records that they delete.
pub(super) fn in_records(changes: &Changes) -> Cow<'_, Changes> {
    if changes.remove_from_inbox.is_empty() {
        return Cow::Borrowed(changes);
    }
    let mut changes = changes.clone();
    let rows = std::mem::take(&mut changes.remove_from_inbox);
    changes.delete.extend(rows.into_iter().map(|row| (record_id(row), Version(1))));
    changes.delete.sort_by(|a, b| a.0.cmp(&b.0));
    Cow::Owned(changes)
}
