//! Creating, migrating and recognising the schema.

use campanile_tests::{Backend, on_backends};
use tokio::task::JoinSet;

use super::*;

on_backends! {
    #[on(sqlite, postgres, mysql)]
    async fn stores_that_start_together_migrate_once(backend: Backend) {
        for _ in 0..3 {
            let database = backend.database().await;
            let starts = JoinSet::from_iter((0..8).map(|n| {
                let url = database.url();
                async move { insert(&SqlStore::connect(url).await?, &n.to_string()).await }
            }));
            assert_eq!(starts.join_all().await, vec![Ok(()); 8]);
            assert_eq!(begin(&connect(&database).await).await.queue_len(&due(99)).await, Ok(8));
        }
    }

    #[on(sqlite, postgres, mysql)]
    async fn an_applications_own_migrations_are_left_alone(backend: Backend) {
        let database = backend.database().await;
        let ledger = "CREATE TABLE _sqlx_migrations (version BIGINT PRIMARY KEY)";
        database.execute(&format!("{ledger}; INSERT INTO _sqlx_migrations VALUES (7)")).await;
        insert(&connect(&database).await, "a").await.unwrap();
        let is_untouched = "CREATE TABLE proof (n BIGINT NOT NULL CHECK (n = 7)); \
            INSERT INTO proof SELECT SUM(version) FROM _sqlx_migrations";
        database.execute(is_untouched).await;
    }

    #[on(sqlite, postgres, mysql)]
    async fn a_newer_schema_is_used_only_while_it_says_it_is_compatible(backend: Backend) {
        let database = backend.database().await;
        connect(&database).await;
        database.execute("INSERT INTO campanile_migrations VALUES (900, 2)").await;
        let described = connect(&database).await.describe().await.unwrap();
        assert_eq!((described.schema_version, described.behind_pooler), (900, false));

        database.execute("INSERT INTO campanile_migrations VALUES (901, 900)").await;
        let url = database.url();
        for refused in [SqlStore::connect(&url).await, SqlStore::open(&url).await] {
            assert!(refusal(refused).contains("the schema is at version 901, which is newer"));
        }
    }

    #[on(sqlite, postgres, mysql)]
    async fn opening_names_a_missing_store_and_creates_nothing(backend: Backend) {
        let database = backend.database().await;
        for _ in 0..2 {
            let message = refusal(SqlStore::open(database.url()).await);
            assert!(message.starts_with(&format!("{}: no ", database.url())), "{message}");
        }
        assert!(backend != Backend::Sqlite || !database.path().exists());
    }

    #[on(sqlite, postgres, mysql)]
    async fn the_migration_sql_makes_a_store_that_opens(backend: Backend) {
        let database = backend.database().await;
        database.execute(&SqlStore::migration_sql(&database.url()).unwrap()).await;
        insert(&SqlStore::open(database.url()).await.unwrap(), "a").await.unwrap();
    }

    #[on(mysql)]
    async fn a_migration_that_was_cut_short_is_finished(backend: Backend) {
        let database = backend.database().await;
        connect(&database).await;
        database.execute("DROP TABLE campanile_history; DELETE FROM campanile_migrations").await;
        let store = connect(&database).await;
        assert_eq!(begin(&store).await.history_len(Timestamp::now()).await, Ok(0));
    }

    /// Percona XtraDB Cluster refuses both kinds of lock.
    #[on(mysql)]
    async fn migrating_takes_no_named_lock_and_locks_no_table(backend: Backend) {
        let options = ["--general-log", "--general-log-file={folder}/statements"];
        let server = campanile_tests::Server::private_with(backend, &options).await;
        connect(&server.database().await).await;
        let log = std::fs::read(server.folder().join("statements")).unwrap();
        let log = String::from_utf8_lossy(&log);
        assert!(log.contains("CREATE TABLE IF NOT EXISTS campanile_migrations"));
        assert!(!log.contains("GET_LOCK") && !log.contains("LOCK TABLE"));
    }

    #[on(mysql)]
    async fn a_migration_waits_for_whoever_holds_the_lock(backend: Backend) {
        let database = backend.database().await;
        let pool = sqlx::MySqlPool::connect(&database.url()).await.unwrap();
        database.execute("CREATE TABLE campanile_migration_lock (id INTEGER PRIMARY KEY)").await;
        let mut holder = pool.begin().await.unwrap();
        let lock = sqlx::raw_sql("INSERT INTO campanile_migration_lock VALUES (1)");
        lock.execute(&mut *holder).await.unwrap();

        let migrating = tokio::spawn(SqlStore::connect(database.url()));
        let waiting = "SELECT 1 FROM information_schema.processlist \
            WHERE db = DATABASE() AND info LIKE 'INSERT INTO campanile_migration_lock%'";
        let waits = async || sqlx::raw_sql(waiting).fetch_one(&pool).await;
        campanile_tests::eventually("the migrator to wait", waits).await;
        assert!(refusal(SqlStore::open(database.url()).await).contains("no campanile store"));
        holder.rollback().await.unwrap();
        migrating.await.unwrap().unwrap();
    }

    #[on(sqlite)]
    async fn the_file_is_private_and_nodes_leave_no_files_behind(backend: Backend) {
        use std::os::unix::fs::PermissionsExt;
        let database = backend.database().await;
        let store = connect(&database).await;
        let of_a_killed_node = format!("{}-node-x-{}", database.path().display(), uuid::Uuid::max());
        std::fs::write(of_a_killed_node, "").unwrap();
        let node_files = || {
            let files = std::fs::read_dir(database.path().parent().unwrap()).unwrap().flatten();
            files.filter(|file| file.file_name().to_string_lossy().contains("-node-")).count()
        };
        let presence = attend(&store).await;
        assert_eq!(node_files(), 1);
        drop(presence);
        assert_eq!(node_files(), 0);
        assert_eq!(database.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
