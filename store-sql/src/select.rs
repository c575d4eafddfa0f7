//! The statements that read.

use campanile::store::{Flags, Lock, PageQuery, Queue, QueueRange, RecordId, Scan};
use jiff::Timestamp;

use crate::dialect::{Dialect, Index};
use crate::driver::Value::{Bytes, Int, Text, Texts};
use crate::driver::{Statement, Value};
use crate::encoding::{self, PAGE_COLUMNS, RECORD_COLUMNS};

/// The flags that few records have, and that the migrations give an index.
pub(crate) const NOTABLE: Flags = Flags::PAUSED
    .union(Flags::FAILING)
    .union(Flags::ORPHANED)
    .union(Flags::UNREADABLE)
    .union(Flags::WATCHED)
    .union(Flags::PARKED);
const _: () = assert!(NOTABLE.bits() == 10064, "the migrations hold this number");

/// The most rows that one statement lists, where each takes placeholders of its own.
pub(crate) const LISTED_ROWS: usize = 500;

/// How many places one step of a search for heads reads: many short queues, or a bit of a long one.
pub(crate) const STRIDE: usize = 100;

/// Whether a statement that lists this many rows comes often enough to be kept prepared.
pub(crate) fn is_common_length(rows: usize) -> bool {
    rows <= 3 || rows == LISTED_ROWS
}

/// Builds statements for one namespace.
#[derive(Clone, Copy)]
pub(crate) struct Select<'a> {
    pub(crate) dialect: &'static Dialect,
    pub(crate) namespace: &'a str,
}

impl Select<'_> {
    pub(crate) fn by_id<'i>(
        self,
        columns: &str,
        ids: impl IntoIterator<Item = &'i RecordId>,
        lock: Lock,
    ) -> Statement {
        let mut statement = self.records(columns, Index::RecordKey);
        self.push_ids(&mut statement, ids);
        statement.push(" ORDER BY id", []);
        statement.push(self.locking(lock), []);
        statement
    }

    /// Appends the condition that `id` is one of `ids`.
    fn push_ids<'i>(self, statement: &mut Statement, ids: impl IntoIterator<Item = &'i RecordId>) {
        let ids: Vec<_> = ids.into_iter().map(|id| encoding::id(self.namespace, id)).collect();
        if self.dialect.has_arrays {
            return statement.push("id = ANY(?)", [Texts(ids)]);
        }
        statement.reusable = is_common_length(ids.len());
        let list = if ids.is_empty() { "NULL".into() } else { vec!["?"; ids.len()].join(",") };
        statement.push(&format!("id IN ({list})"), [Texts(ids)]);
    }

    pub(crate) fn scan(self, scan: &Scan, limit: usize) -> Statement {
        let mut statement = self.matching(RECORD_COLUMNS, scan);
        statement.push(" ORDER BY id LIMIT ?", [count(limit)]);
        statement
    }

    pub(crate) fn count(self, scan: &Scan) -> Statement {
        let mut statement = self.matching("flags, COUNT(*)", scan);
        statement.push(" GROUP BY flags", []);
        statement
    }

    pub(crate) fn queue(self, range: &QueueRange, lock: Lock) -> Statement {
        let mut statement = self.stretch(RECORD_COLUMNS, range, lock);
        statement.push(self.locking(lock), []);
        statement
    }

    /// The fronts of many queues at once, where the dialect has arrays.
    pub(crate) fn fronts(self, queues: &[Queue], limit: usize) -> Statement {
        let names = queues.iter().map(|queue| encoding::queue(self.namespace, &queue.0)).collect();
        let sql = format!(
            "SELECT front.* FROM unnest(?::text[]) AS wanted (name), LATERAL \
             (SELECT {RECORD_COLUMNS} FROM campanile_records \
             WHERE queue = wanted.name ORDER BY at LIMIT ?) front"
        );
        Statement { values: vec![Texts(names), count(limit)], ..Statement::new(sql) }
    }

    pub(crate) fn queue_len(self, range: &QueueRange) -> Statement {
        let stretch = self.stretch("at", range, Lock::None);
        Statement { sql: format!("SELECT COUNT(*) FROM ({}) stretch", stretch.sql), ..stretch }
    }

    /// All heads at once, by the dialect's own statement.
    pub(crate) fn heads(self, sql: &str) -> Statement {
        let (first, end) = self.ready_queues();
        Statement { values: [first, end.clone(), end].map(Text).into(), ..Statement::new(sql) }
    }

    /// The next [`STRIDE`] places in ready queues, skipping the queue `after` and those before it.
    pub(crate) fn stride(self, after: Option<&Queue>) -> Statement {
        let (first, end) = self.ready_queues();
        let mut statement = self.records("queue, at", Index::RecordQueue);
        match after {
            Some(after) => {
                statement.push("queue > ?", [Text(encoding::queue(self.namespace, &after.0))]);
            }
            None => statement.push("queue >= ?", [Text(first)]),
        }
        statement.push(" AND queue < ? ORDER BY queue, at LIMIT ?", [Text(end), count(STRIDE)]);
        statement
    }

    fn ready_queues(self) -> (String, String) {
        let first = encoding::queue(self.namespace, Queue::READY.encode_utf8(&mut [0; 4]));
        let end = encoding::past(&first);
        (first, end)
    }

    pub(crate) fn pages(self, query: &PageQuery) -> Statement {
        let index = match query.job_hash {
            _ if query.troubled => Index::PageTroubled,
            Some(_) => Index::PageJob,
            None => Index::PageKey,
        };
        let mut statement = self.history(PAGE_COLUMNS, index);
        for (bound, side) in [(query.from, '>'), (query.until, '<')] {
            statement.push(
                &format!(" AND at {side}= ? AND (at {side} ? OR serial {side}= ?)"),
                [instant(bound.at), instant(bound.at), Int(bound.serial)],
            );
        }
        if let Some(job_hash) = query.job_hash {
            statement.push(" AND job_hash = ?", [Int(job_hash)]);
        }
        if !query.sources.is_empty() {
            let list = vec!["?"; query.sources.len()].join(",");
            let sources = query.sources.iter().copied().map(Int);
            statement.push(&format!(" AND source IN ({list})"), sources);
        }
        if let Some(begun_by) = query.begun_by {
            statement.push(" AND covers_from <= ?", [instant(begun_by)]);
        }
        if query.troubled {
            statement.push(" AND troubled = TRUE", []);
        }
        for fingerprint in &query.fingerprints {
            let contains = (self.dialect.contains)("fingerprints", "?");
            statement.push(&format!(" AND {contains}"), [Bytes(fingerprint.to_vec())]);
        }
        if let Some(released_by) = query.released_by {
            statement.push(" AND held_until <= ?", [instant(released_by)]);
        }
        let order = if query.newest_first { "at DESC, serial DESC" } else { "at, serial" };
        statement.push(&format!(" ORDER BY {order} LIMIT ?"), [count(query.limit)]);
        statement
    }

    pub(crate) fn history_sizes(self, now: Timestamp) -> Statement {
        let sum = format!("source, CAST(SUM(runs) AS {})", self.dialect.integer);
        let mut statement = self.history(&sum, Index::PageKey);
        statement.push(" AND held_until <= ? GROUP BY source", [instant(now)]);
        statement
    }

    /// Adds to a read of places a row with no name, and the server's clock as its `at`.
    pub(crate) fn with_clock(self, statement: Statement) -> Statement {
        let Some(clock) = self.dialect.clock else { return statement };
        let ((open, close), select) = (self.dialect.operand, &statement.sql);
        let sql = format!("{open}{select}{close} UNION ALL SELECT NULL, {clock}");
        Statement { sql, ..statement }
    }

    /// Adds to a read of records a row with no name: its `revision` is the server's clock, and its
    /// `at` is the migration that a release must know. So no claim or check-in misses a new schema.
    pub(crate) fn with_clock_and_schema(self, statement: Statement) -> Statement {
        let ((open, close), select) = (self.dialect.operand, &statement.sql);
        let clock = self.dialect.clock.unwrap_or("NULL");
        let sql = format!(
            "{open}{select}{close} UNION ALL SELECT NULL, {clock}, NULL, \
             (SELECT MAX(requires) FROM campanile_migrations), NULL, NULL, NULL"
        );
        Statement { sql, ..statement }
    }

    fn matching(self, columns: &str, scan: &Scan) -> Statement {
        // No key holds NUL, and PostgreSQL takes it in no text.
        if scan.prefix.contains('\0') || scan.containing.contains('\0') {
            let mut statement = self.records(columns, Index::RecordKey);
            statement.push("id IS NULL", []);
            return statement;
        }
        let notable = scan.with.intersects(NOTABLE);
        let index = if notable { Index::RecordNotable } else { Index::RecordKey };
        let mut statement = self.records(columns, index);
        let key = |key| encoding::key(self.namespace, scan.space, key);
        let after = scan.after.as_deref().and_then(|after| after.split('\0').next());
        match after.filter(|after| **after >= *scan.prefix) {
            Some(after) => statement.push("id > ?", [Text(key(after))]),
            None => statement.push("id >= ?", [Text(key(&scan.prefix))]),
        }
        statement.push(" AND id < ?", [Text(encoding::past(&key(&scan.prefix)))]);
        if !scan.containing.is_empty() {
            let bare_key = format!("SUBSTR(id, {})", key("").len() + 1);
            let contains = (self.dialect.contains)(&bare_key, "?");
            statement.push(&format!(" AND {contains}"), [Text(scan.containing.clone())]);
        }
        if notable {
            statement.push(self.dialect.notable, []);
        }
        let (with, without) = (scan.with.bits().into(), scan.without.bits().into());
        statement.push(" AND (flags & ?) = ? AND (flags & ?) = 0", [with, with, without].map(Int));
        statement
    }

    fn stretch(self, columns: &str, range: &QueueRange, lock: Lock) -> Statement {
        let mut statement = self.records(columns, Index::RecordQueue);
        let queue = Text(encoding::queue(self.namespace, &range.queue.0));
        // Given equal inclusive bounds, MariaDB sorts, and so locks, every row of that instant.
        let (before, after) = (range.from.as_microsecond() - 1, range.until.as_microsecond() + 1);
        statement.push("queue = ? AND at > ? AND at < ?", [queue, Int(before), Int(after)]);
        if lock == Lock::Skip {
            statement.push(self.dialect.unheld, []);
        }
        statement.push(" ORDER BY at LIMIT ?", [count(range.limit)]);
        statement
    }

    fn records(self, columns: &str, index: Index) -> Statement {
        let through = (self.dialect.through)(index);
        Statement::new(format!("SELECT {columns} FROM campanile_records{through} WHERE "))
    }

    /// History is read seldom and in many ways, so its statements are planned afresh.
    fn history(self, columns: &str, index: Index) -> Statement {
        let through = (self.dialect.through)(index);
        let sql = format!("SELECT {columns} FROM campanile_history{through} WHERE namespace = ?");
        Statement { sql, values: vec![Text(self.namespace.into())], reusable: false }
    }

    fn locking(self, lock: Lock) -> &'static str {
        match lock {
            Lock::None => "",
            Lock::Wait => self.dialect.lock_waiting,
            Lock::Skip => self.dialect.lock_skipping,
        }
    }
}

fn instant(at: Timestamp) -> Value {
    Int(at.as_microsecond())
}

fn count(limit: usize) -> Value {
    Int(limit.try_into().unwrap_or(i64::MAX))
}
