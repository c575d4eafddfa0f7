-- Jobs that programs in any language enqueue with a plain INSERT. Nodes take the rows out.
-- JSON is text here, so that a row that makes no sense becomes a dead letter and fails no commit.
CREATE TABLE campanile_inbox (
    id            INTEGER PRIMARY KEY AUTOINCREMENT, -- part of the job's key, so never used twice
    created_at    TEXT NOT NULL DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now')),
    namespace     TEXT NOT NULL DEFAULT 'default',
    kind          TEXT NOT NULL,
    args          TEXT,
    run_at        TEXT, -- in UTC, unless it has an offset
    priority      INTEGER,
    retries       INTEGER,
    unique_key    TEXT,
    exclusive_key TEXT,
    options       TEXT
);
CREATE INDEX campanile_inbox_namespace ON campanile_inbox (namespace, id);

INSERT INTO campanile_migrations (version, requires) VALUES (4, 2);
