//! SQLite's SQL.

use crate::dialect::{Dialect, Index};
use crate::stepwise::Steps;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "SQLite",
    begin: "BEGIN IMMEDIATE",
    commit: "COMMIT",
    rollback: "ROLLBACK",
    // Takes the write lock: a transaction that has read first cannot wait for it.
    join: Some("DELETE FROM campanile_records WHERE 0"),
    writes_at_once: false,
    has_one_writer: true,
    has_arrays: false,
    notifies: false,
    end_stalled_listeners: None,
    clock: None,
    operand: ("SELECT * FROM (", ")"),
    lock_waiting: "",
    lock_skipping: "",
    unheld: "",
    locks_past_range: false,
    through: |index| match index {
        Index::RecordKey => " INDEXED BY campanile_records_key",
        Index::RecordNotable => " INDEXED BY campanile_records_notable",
        Index::RecordQueue => " INDEXED BY campanile_records_queue",
        Index::PageKey => " INDEXED BY campanile_history_key",
        Index::InboxNamespace => " INDEXED BY campanile_inbox_namespace",
        Index::PageJob => " INDEXED BY campanile_history_job",
        Index::PageTroubled => " INDEXED BY campanile_history_troubled",
    },
    notable: " AND flags & 10064 <> 0",
    contains: |whole, part| format!("instr({whole}, {part}) > 0"),
    integer: "INTEGER",
    as_text: |column| format!("CAST({column} AS TEXT)"),
    heads: Some(
        "WITH RECURSIVE heads (name) AS (\
            SELECT (SELECT queue FROM campanile_records INDEXED BY campanile_records_queue \
                    WHERE queue >= ? AND queue < ? ORDER BY queue LIMIT 1) \
            UNION ALL \
            SELECT (SELECT queue FROM campanile_records INDEXED BY campanile_records_queue \
                    WHERE queue > name AND queue < ? ORDER BY queue LIMIT 1) \
            FROM heads WHERE name IS NOT NULL) \
            SELECT name, (SELECT at FROM campanile_records INDEXED BY campanile_records_queue \
                          WHERE queue = name ORDER BY at LIMIT 1) \
            FROM heads WHERE name IS NOT NULL",
    ),
    version: "SELECT 'SQLite ' || sqlite_version()",
    stores: None,
    count_ledgers: "SELECT count(*) FROM sqlite_schema WHERE name = 'campanile_migrations'",
    lock_migrations: None,
    lift_time_limit: None,
    only_if_empty: (
        "SAVEPOINT campanile;\n\n",
        "\n-- Undoes all of the above if a store was here already.\n\
         INSERT OR ROLLBACK INTO campanile_migrations SELECT 1, 1 FROM campanile_records LIMIT 1;\n\
         RELEASE campanile;\n",
    ),
    migrations: &[
        include_str!("../../migrations/sqlite/0000_ledger.sql"),
        include_str!("../../migrations/sqlite/0001_records.sql"),
        include_str!("../../migrations/sqlite/0002_format_2.sql"),
        include_str!("../../migrations/sqlite/0003_views.sql"),
        include_str!("../../migrations/sqlite/0004_inbox.sql"),
    ],
};

pub(super) static STEPS: Steps = Steps {
    dialect: &DIALECT,
    or_update: " ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, \
        queue = excluded.queue, at = excluded.at, flags = excluded.flags, state = excluded.state, \
        summary = excluded.summary",
    and_spec: ", spec = excluded.spec",
    literal: |hex| format!("CAST(x'{hex}' AS TEXT)"),
};
