-- Jobs that programs in any language enqueue with a plain INSERT. Nodes take the rows out.
-- JSON is text here, so that a row that makes no sense becomes a dead letter and fails no commit.
CREATE TABLE IF NOT EXISTS campanile_inbox (
    id            BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    created_at    DATETIME(6) NOT NULL DEFAULT (UTC_TIMESTAMP(6)),
    namespace     VARBINARY(64) NOT NULL DEFAULT 'default',
    kind          TEXT NOT NULL,
    args          LONGTEXT,
    run_at        DATETIME(6), -- in UTC
    priority      INTEGER,
    retries       INTEGER,
    unique_key    TEXT,
    exclusive_key TEXT,
    options       LONGTEXT,
    INDEX campanile_inbox_namespace (namespace, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4;

INSERT INTO campanile_migrations (version, requires) VALUES (4, 2);
