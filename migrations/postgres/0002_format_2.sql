-- Release 0.1.0 names `version` or `shelf` in every write, so from here on each of them fails.
ALTER TABLE campanile_records RENAME version TO revision;
ALTER TABLE campanile_records ADD summary bytea NOT NULL DEFAULT ''; -- JSON, for the views

ALTER TABLE campanile_history RENAME shelf TO job_hash;
ALTER TABLE campanile_history RENAME marks TO fingerprints;
ALTER TABLE campanile_history RENAME data TO details;
ALTER TABLE campanile_history
    ADD source       bigint NOT NULL DEFAULT 0,
    ADD covers_from  bigint NOT NULL DEFAULT 0,
    ADD covers_until bigint NOT NULL DEFAULT 0,
    ADD ended_at     timestamptz, -- `covers_until` of a troubled page, whose runs all ended then
    ADD summary      bytea NOT NULL DEFAULT '';
ALTER INDEX campanile_history_shelf RENAME TO campanile_history_job;
CREATE INDEX campanile_history_ended ON campanile_history (ended_at) WHERE ended_at IS NOT NULL;

ALTER TABLE campanile_records ALTER summary SET STORAGE EXTERNAL;
ALTER TABLE campanile_history ALTER summary SET STORAGE EXTERNAL;

INSERT INTO campanile_migrations (version, requires) VALUES (2, 2);
