-- Release 0.1.0 names `version` or `shelf` in every write, so from here on each of them fails.
ALTER TABLE campanile_records RENAME version TO revision;
ALTER TABLE campanile_records ADD summary BLOB NOT NULL DEFAULT x'';

ALTER TABLE campanile_history RENAME shelf TO job_hash;
ALTER TABLE campanile_history RENAME marks TO fingerprints;
ALTER TABLE campanile_history RENAME data TO details;
ALTER TABLE campanile_history ADD source INTEGER NOT NULL DEFAULT 0;
ALTER TABLE campanile_history ADD covers_from INTEGER NOT NULL DEFAULT 0;
ALTER TABLE campanile_history ADD covers_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE campanile_history ADD summary BLOB NOT NULL DEFAULT x'';
-- The runs of a troubled page all ended at one instant.
ALTER TABLE campanile_history ADD ended_at TEXT AS (CASE WHEN troubled THEN
    datetime(covers_until / 1000000, 'unixepoch') || printf('.%06d', covers_until % 1000000) END);
DROP INDEX campanile_history_shelf;
CREATE INDEX campanile_history_job ON campanile_history (job_hash, namespace, at, serial);
CREATE INDEX campanile_history_ended ON campanile_history (namespace, ended_at) WHERE ended_at IS NOT NULL;

INSERT INTO campanile_migrations (version, requires) VALUES (2, 2);
