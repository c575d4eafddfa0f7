-- A batch rewrites every row of a page twice, too quickly for the page to be pruned in between while
-- other nodes work. With room for all three versions, the update at a run's end touches no index.
CREATE TABLE campanile_records (
    version bigint NOT NULL,
    at      bigint,                      -- microseconds since 1970
    flags   smallint NOT NULL,
    notable boolean NOT NULL,             -- has a flag that few have: flags & 10064 <> 0
    id      text COLLATE "C" PRIMARY KEY, -- namespace:letter:key
    queue   text COLLATE "C",            -- namespace:queue
    state   bytea NOT NULL,
    spec    bytea NOT NULL
) WITH (
    fillfactor = 30,
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 10000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);
CREATE INDEX campanile_records_queue ON campanile_records (queue, at) WHERE queue IS NOT NULL;
-- An index on flags themselves would make the update at a run's end touch every index.
CREATE INDEX campanile_records_notable ON campanile_records (id) WHERE notable;

CREATE TABLE campanile_history (
    at         bigint NOT NULL,
    serial     bigint NOT NULL,
    shelf      bigint NOT NULL,
    held_until bigint NOT NULL,
    runs       bigint NOT NULL,
    troubled   boolean NOT NULL,
    namespace  text COLLATE "C" NOT NULL,
    marks      bytea NOT NULL,
    data       bytea NOT NULL,
    PRIMARY KEY (namespace, at, serial)
) WITH (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
CREATE INDEX campanile_history_shelf ON campanile_history (shelf, namespace, at, serial);
CREATE INDEX campanile_history_troubled ON campanile_history (namespace, at, serial) WHERE troubled;

-- Compressing would cost more than the rest of a batch.
ALTER TABLE campanile_records ALTER state SET STORAGE EXTERNAL, ALTER spec SET STORAGE EXTERNAL;
ALTER TABLE campanile_history ALTER marks SET STORAGE EXTERNAL, ALTER data SET STORAGE EXTERNAL;

INSERT INTO campanile_migrations (version, requires) VALUES (1, 1);
