//! The SQL that differs between databases.

/// The SQL of one kind of database.
pub struct Dialect {
    pub(crate) name: &'static str,
    /// Opens a transaction that may lock and write.
    pub(crate) begin: &'static str,
    pub(crate) commit: &'static str,
    pub(crate) rollback: &'static str,
    /// What must come first in an application's transaction.
    pub(crate) join: Option<&'static str>,
    /// Whether a write is one statement, and so atomic without a transaction.
    pub(crate) writes_at_once: bool,
    /// Whether a write locks the whole database.
    pub(crate) has_one_writer: bool,
    /// Whether a list of any length is one value.
    pub(crate) has_arrays: bool,
    /// Whether nodes listen for `pg_notify`.
    pub(crate) notifies: bool,
    /// Ends the listening sessions of nodes that have stopped reading from them.
    pub(crate) end_stalled_listeners: Option<&'static str>,
    /// The server's clock in microseconds, unless the clock is this host's.
    pub(crate) clock: Option<&'static str>,
    /// What goes around a `SELECT` that is to be followed by `UNION ALL`.
    pub(crate) operand: (&'static str, &'static str),
    pub(crate) lock_waiting: &'static str,
    pub(crate) lock_skipping: &'static str,
    /// A condition that rules out rows which others hold, more cheaply than failing to lock them.
    pub(crate) unheld: &'static str,
    /// Whether a locking read that runs to the end of its range also locks the row behind it.
    pub(crate) locks_past_range: bool,
    /// What follows a table's name to have it read through one index.
    pub(crate) through: fn(Index) -> &'static str,
    /// What a statement must add to its condition to be read through [`Index::RecordNotable`].
    pub(crate) notable: &'static str,
    /// The condition that the first expression contains the second.
    pub(crate) contains: fn(&str, &str) -> String,
    /// The name of the 64-bit integer type in a `CAST`.
    pub(crate) integer: &'static str,
    /// A number or an instant as text. An instant is in ISO 8601.
    pub(crate) as_text: fn(&str) -> String,
    /// Selects the name and the earliest instant of each queue with a name from the first value
    /// up to the second, which is given twice. `None` where no statement is sure to skip the rest
    /// of each queue.
    pub(crate) heads: Option<&'static str>,
    /// Selects the server's version.
    pub(crate) version: &'static str,
    /// Selects each schema that holds a store, and 1 if it is ours, where a database has schemas.
    pub(crate) stores: Option<&'static str>,
    /// Selects how many ledgers there are: 0 or 1.
    pub(crate) count_ledgers: &'static str,
    /// Selects 1 once it has shut out other migrators, unless `begin` or the endpoint does that.
    pub(crate) lock_migrations: Option<&'static str>,
    /// Lifts the server's limit on a statement's time, for the rest of a transaction.
    pub(crate) lift_time_limit: Option<&'static str>,
    /// What goes around all migrations, so that they leave an existing store alone even in a client
    /// that goes on after an error. Its rows would be left unconverted under a current schema.
    pub(crate) only_if_empty: (&'static str, &'static str),
    /// The ledger, then each migration by its number.
    pub(crate) migrations: &'static [&'static str],
}

#[derive(Clone, Copy)]
pub(crate) enum Index {
    RecordKey,
    RecordNotable,
    RecordQueue,
    PageKey,
    PageJob,
    PageTroubled,
    InboxNamespace,
}
