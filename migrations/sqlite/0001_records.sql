-- Keys are named indexes, so that statements can insist on them.
CREATE TABLE campanile_records (
    id      TEXT NOT NULL, -- namespace:letter:key
    version INTEGER NOT NULL,
    queue   TEXT,          -- namespace:queue
    at      INTEGER,       -- microseconds since 1970
    flags   INTEGER NOT NULL,
    state   BLOB NOT NULL,
    spec    BLOB NOT NULL
);
CREATE UNIQUE INDEX campanile_records_key ON campanile_records (id);
CREATE INDEX campanile_records_queue ON campanile_records (queue, at) WHERE queue IS NOT NULL;
-- Records with a flag that few have.
CREATE INDEX campanile_records_notable ON campanile_records (id) WHERE flags & 10064 <> 0;

CREATE TABLE campanile_history (
    namespace  TEXT NOT NULL,
    at         INTEGER NOT NULL,
    serial     INTEGER NOT NULL,
    shelf      INTEGER NOT NULL,
    held_until INTEGER NOT NULL,
    runs       INTEGER NOT NULL,
    troubled   INTEGER NOT NULL,
    marks      BLOB NOT NULL,
    data       BLOB NOT NULL
);
CREATE UNIQUE INDEX campanile_history_key ON campanile_history (namespace, at, serial);
CREATE INDEX campanile_history_shelf ON campanile_history (shelf, namespace, at, serial);
CREATE INDEX campanile_history_troubled ON campanile_history (namespace, at, serial)
    WHERE troubled = TRUE;

INSERT INTO campanile_migrations (version, requires) VALUES (1, 1);
