//! PostgreSQL, MySQL, MariaDB and SQLite stores for campanile.
