-- DDL cannot be rolled back here, so each table is altered in one statement, and only if it has not been.
-- Release 0.1.0 names `version` or `shelf` in every write, so from here on each of them fails.
SET @alteration = IF(
    EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
            AND table_name = 'campanile_records' AND column_name = 'version'),
    'ALTER TABLE campanile_records
        CHANGE version revision BIGINT NOT NULL,
        ADD summary MEDIUMBLOB NOT NULL',
    'DO 0');
PREPARE alteration FROM @alteration;
EXECUTE alteration;

-- The runs of a troubled page all ended at one instant, which is `ended_at`.
SET @alteration = IF(
    EXISTS (SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
            AND table_name = 'campanile_history' AND column_name = 'shelf'),
    'ALTER TABLE campanile_history
        CHANGE shelf job_hash BIGINT NOT NULL,
        CHANGE marks fingerprints MEDIUMBLOB NOT NULL,
        CHANGE data details MEDIUMBLOB NOT NULL,
        ADD source       BIGINT NOT NULL DEFAULT 0,
        ADD covers_from  BIGINT NOT NULL DEFAULT 0,
        ADD covers_until BIGINT NOT NULL DEFAULT 0,
        ADD summary      MEDIUMBLOB NOT NULL,
        ADD ended_at     DATETIME(6) AS (IF(troubled,
            TIMESTAMP''1970-01-01 00:00:00.000000'' + INTERVAL covers_until MICROSECOND, NULL)) STORED,
        RENAME INDEX campanile_history_shelf TO campanile_history_job,
        ADD INDEX campanile_history_ended (ended_at)',
    'DO 0');
PREPARE alteration FROM @alteration;
EXECUTE alteration;
DEALLOCATE PREPARE alteration;

INSERT INTO campanile_migrations (version, requires) VALUES (2, 2);
