//! PostgreSQL's SQL.

use crate::dialect::Dialect;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "PostgreSQL",
    begin: "BEGIN",
    commit: "COMMIT",
    rollback: "ROLLBACK",
    join: None,
    writes_at_once: true,
    has_one_writer: false,
    has_arrays: true,
    notifies: true,
    // `listen.rs` starts its own statements with that comment.
    end_stalled_listeners: Some(
        r#"SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE usename = current_user AND state = 'idle' AND wait_event = 'ClientWrite'
        AND state_change < now() - interval '5 seconds'
        AND (query LIKE 'LISTEN "campanile\_%' OR query LIKE '/* campanile listener */%')"#,
    ),
    clock: Some("(date_part('epoch', clock_timestamp()) * 1e6)::bigint"),
    operand: ("SELECT * FROM (", ") found"),
    lock_waiting: " FOR NO KEY UPDATE",
    lock_skipping: " FOR NO KEY UPDATE SKIP LOCKED",
    unheld: " AND xmax <> ALL (ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())::xid))",
    locks_past_range: false,
    through: |_| "",
    notable: " AND notable",
    contains: |whole, part| format!("position({part} IN {whole}) > 0"),
    integer: "bigint",
    as_text: |column| format!("to_json({column}) #>> '{{}}'"),
    heads: Some(
        "WITH RECURSIVE heads AS (\
            (SELECT queue, at FROM campanile_records \
             WHERE queue >= ? AND queue < ? ORDER BY queue, at LIMIT 1) \
            UNION ALL SELECT next.* FROM heads, LATERAL \
            (SELECT queue, at FROM campanile_records \
             WHERE queue > heads.queue AND queue < ? ORDER BY queue, at LIMIT 1) next\
            ) SELECT * FROM heads",
    ),
    version: "SELECT 'PostgreSQL ' || current_setting('server_version')",
    stores: Some(
        "SELECT nspname::text, (nspname = current_schema())::int::bigint \
         FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace \
         WHERE relname = 'campanile_migrations' ORDER BY 1",
    ),
    count_ledgers: "SELECT count(to_regclass('campanile_migrations'))",
    // The key spells "campanil".
    lock_migrations: Some("SELECT 1 FROM pg_advisory_xact_lock(7161124838205057388)"),
    lift_time_limit: Some("SET LOCAL statement_timeout = 0"),
    // One statement, because the caller may have a transaction of its own.
    only_if_empty: ("DO $campanile$ BEGIN\n\n", "\nEND $campanile$;\n"),
    migrations: &[
        include_str!("../../migrations/postgres/0000_ledger.sql"),
        include_str!("../../migrations/postgres/0001_records.sql"),
        include_str!("../../migrations/postgres/0002_format_2.sql"),
        include_str!("../../migrations/postgres/0003_views.sql"),
        include_str!("../../migrations/postgres/0004_inbox.sql"),
    ],
};
