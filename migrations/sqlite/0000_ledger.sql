-- One row per applied migration. A release may use the schema if it knows migration `requires`.
CREATE TABLE IF NOT EXISTS campanile_migrations (
    version  INTEGER PRIMARY KEY,
    requires INTEGER NOT NULL
);
