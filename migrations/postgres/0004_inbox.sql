-- Jobs that programs in any language enqueue with a plain INSERT. Nodes take the rows out.
-- JSON is text here, so that a row that makes no sense becomes a dead letter and fails no commit.
CREATE TABLE campanile_inbox (
    id            bigint GENERATED ALWAYS AS IDENTITY, -- unlike a serial, it takes no right on its sequence
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    namespace     text COLLATE "C" NOT NULL DEFAULT 'default',
    kind          text NOT NULL,
    args          text,
    run_at        timestamptz,
    priority      integer,
    retries       integer,
    unique_key    text,
    exclusive_key text,
    options       text,
    PRIMARY KEY (namespace, id)
) WITH (
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 10000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);

INSERT INTO campanile_migrations (version, requires) VALUES (4, 2);
