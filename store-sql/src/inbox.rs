//! Reads `campanile_inbox`, into which applications insert jobs.

use campanile::store::{InboxRow, Lock};

use crate::dialect::{Dialect, Index};
use crate::driver::Value::{Int, Text};
use crate::driver::{Row, Statement};
use crate::fault::Outcome;

/// The columns after `id`, and whether each is text already.
const COLUMNS: [(&str, bool); 9] = [
    ("created_at", false),
    ("kind", true),
    ("args", true),
    ("run_at", false),
    ("priority", false),
    ("retries", false),
    ("unique_key", true),
    ("exclusive_key", true),
    ("options", true),
];

/// Every column comes as text of a bounded length, so that no value can make the statement fail.
pub(crate) fn select(dialect: &Dialect, namespace: &str, limit: usize, lock: Lock) -> Statement {
    let column = |(name, is_text): (&str, bool)| {
        let text = if is_text { name.into() } else { (dialect.as_text)(name) };
        format!("substr({text}, 1, {})", InboxRow::LONGEST_VALUE + 1)
    };
    let (columns, index) =
        (COLUMNS.map(column).join(", "), (dialect.through)(Index::InboxNamespace));
    let lock = match lock {
        Lock::None => "",
        Lock::Wait => dialect.lock_waiting,
        Lock::Skip => dialect.lock_skipping,
    };
    let sql = format!(
        "SELECT id, {columns} FROM campanile_inbox{index} WHERE namespace = ? \
         ORDER BY namespace, id LIMIT ?{lock}"
    );
    // The table is mostly empty, and a plan that was kept from then would sort a whole backlog.
    Statement { sql, values: vec![Text(namespace.into()), Int(limit as i64)], reusable: false }
}

pub(crate) fn decode(row: &dyn Row) -> Outcome<InboxRow> {
    let mut columns = Vec::new();
    for (index, (name, _)) in COLUMNS.into_iter().enumerate() {
        columns.extend(row.nullable_bytes(index + 1)?.map(|text| (name, text.to_vec())));
    }
    Ok(InboxRow { id: row.int(0)?, columns })
}
