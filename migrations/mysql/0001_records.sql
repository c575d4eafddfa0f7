-- DDL cannot be rolled back here, so every statement can be run again and the ledger comes last.
-- Names are bytes: no collation that both MySQL and MariaDB have compares them exactly.
CREATE TABLE IF NOT EXISTS campanile_records (
    id      VARBINARY(579) NOT NULL PRIMARY KEY, -- namespace:letter:key
    version BIGINT NOT NULL,
    queue   VARBINARY(577),                      -- namespace:queue
    at      BIGINT,                              -- microseconds since 1970
    flags   SMALLINT NOT NULL,
    state   MEDIUMBLOB NOT NULL,
    spec    MEDIUMBLOB NOT NULL,
    INDEX campanile_records_queue (queue, at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS campanile_history (
    namespace  VARBINARY(64) NOT NULL,
    at         BIGINT NOT NULL,
    serial     BIGINT NOT NULL,
    shelf      BIGINT NOT NULL,
    held_until BIGINT NOT NULL,
    runs       BIGINT NOT NULL,
    troubled   BOOLEAN NOT NULL,
    marks      MEDIUMBLOB NOT NULL,
    data       MEDIUMBLOB NOT NULL,
    PRIMARY KEY (namespace, at, serial),
    INDEX campanile_history_shelf (shelf, namespace, at, serial),
    INDEX campanile_history_troubled (troubled, namespace, at, serial)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

INSERT INTO campanile_migrations (version, requires) VALUES (1, 1);
