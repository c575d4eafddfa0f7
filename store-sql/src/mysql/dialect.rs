//! The SQL of MySQL and MariaDB.

use crate::dialect::{Dialect, Index};
use crate::stepwise::Steps;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "MySQL",
    // The short `wait_timeout` frees the locks of a frozen client. It would close idle
    // connections too, so it holds only during a transaction.
    begin: "SET SESSION wait_timeout = 4; START TRANSACTION",
    commit: "COMMIT; SET SESSION wait_timeout = DEFAULT",
    rollback: "ROLLBACK; SET SESSION wait_timeout = DEFAULT",
    join: None,
    writes_at_once: false,
    has_one_writer: false,
    has_arrays: false,
    notifies: false,
    end_stalled_listeners: None,
    clock: Some("TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6))"),
    operand: ("(", ")"),
    lock_waiting: " FOR UPDATE",
    lock_skipping: " FOR UPDATE SKIP LOCKED",
    unheld: "",
    locks_past_range: true,
    // InnoDB locks every row that it reads, so a scan or a sort would lock too many.
    through: |index| match index {
        Index::RecordKey | Index::RecordNotable | Index::PageKey => " FORCE INDEX (PRIMARY)",
        Index::RecordQueue => " FORCE INDEX (campanile_records_queue)",
        Index::InboxNamespace => " FORCE INDEX (campanile_inbox_namespace)",
        Index::PageJob => " FORCE INDEX (campanile_history_job)",
        Index::PageTroubled => " FORCE INDEX (campanile_history_troubled)",
    },
    // It has no partial indexes.
    notable: "",
    contains: |whole, part| format!("INSTR({whole}, CAST({part} AS BINARY)) > 0"),
    integer: "SIGNED",
    as_text: |column| format!("CAST({column} AS CHAR)"),
    // `GROUP BY` skips only while the statistics are fresh.
    heads: None,
    version: "SELECT CONCAT(IF(VERSION() LIKE '%MariaDB%', 'MariaDB ', 'MySQL '), \
              SUBSTRING_INDEX(VERSION(), '-', 1))",
    stores: None,
    count_ledgers: "SELECT COUNT(*) FROM information_schema.tables \
                    WHERE table_schema = DATABASE() AND table_name = 'campanile_migrations'",
    lock_migrations: None,
    lift_time_limit: None,
    // DDL cannot be undone, but the client stops at the ledger's first row.
    only_if_empty: ("", ""),
    migrations: &[
        include_str!("../../migrations/mysql/0000_ledger.sql"),
        include_str!("../../migrations/mysql/0001_records.sql"),
        include_str!("../../migrations/mysql/0002_format_2.sql"),
        include_str!("../../migrations/mysql/0003_views.sql"),
        include_str!("../../migrations/mysql/0004_inbox.sql"),
    ],
};

pub(super) static STEPS: Steps = Steps {
    dialect: &DIALECT,
    or_update: " ON DUPLICATE KEY UPDATE revision = VALUES(revision), queue = VALUES(queue), \
        at = VALUES(at), flags = VALUES(flags), state = VALUES(state), summary = VALUES(summary)",
    and_spec: ", spec = VALUES(spec)",
    literal: |hex| format!("x'{hex}'"),
};
