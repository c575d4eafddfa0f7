//! URLs, passwords, rights and an application's pool.

use campanile_tests::{Backend, Port, Server, eventually, on_backends};
use sqlx::postgres::PgPoolOptions;

use super::*;

#[tokio::test]
async fn no_error_shows_a_password() {
    let closed = Port::reserve();
    let port = closed.number();
    for scheme in ["postgres", "mysql"] {
        for url in [
            format!("{scheme}://app:hunter2@127.0.0.1:{port}/db"),
            format!("{scheme}://app@127.0.0.1:{port}/db?password=hunter2"),
            format!("{scheme}://app@127.0.0.1:{port}/db&password=hunter2"),
            format!("{scheme}://app@127.0.0.1:{port}/db?sslmode=require;password=hunter2"),
            format!("{scheme}://app@127.0.0.1:{port}/db?password=x&hunter2=y"),
            format!("{scheme}://app@127.0.0.1:{port}/db?hunter2"),
            format!("{scheme}://app@127.0.0.1:{port}/db?pwd=hunter2"),
            format!("{scheme}://app@127.0.0.1:{port}/db?ssl-ca=hunter2"),
            format!("{scheme}://app@127.0.0.1:{port}/db?statement-cache-capacity=hunter2"),
            format!("{scheme}://app:hunter2/db"),
            format!("{scheme}://app:hunter2:{port}/db"),
            format!("{scheme}://app:hunter2@127.0.0.1:port/db"),
            format!("{scheme}://127.0.0.1:{port}/hunter2@127.0.0.1/db"),
            format!("{scheme}://127.0.0.1:{port}?hunter2@127.0.0.1/db"),
            format!("{scheme}://127.0.0.1:{port}#hunter2@127.0.0.1/db"),
            format!("{scheme}:app:hunter2@127.0.0.1:{port}/db"),
            format!("{scheme}x://app:hunter2@127.0.0.1:{port}/db"),
            "host=127.0.0.1 password=hunter2".into(),
        ] {
            let error = SqlStore::connect(&url).await.unwrap_err();
            assert!(!format!("{error:?}").contains("hunter2"), "{url} gave {error}");
            assert_eq!(error.to_string().lines().count(), 1);
        }
    }
}

#[tokio::test]
async fn a_sqlite_store_needs_a_file() {
    for url in ["sqlite::memory:", "sqlite://"] {
        assert!(refusal(SqlStore::connect(url).await).contains("needs the path of a file"));
    }
}

#[tokio::test]
async fn a_sqlite_file_that_cannot_be_in_wal_mode_is_refused() {
    let database = Backend::Sqlite.database().await;
    // It has no shared memory, like a network file system.
    let url = database.url() + "?vfs=unix-dotfile";
    assert!(refusal(SqlStore::connect(url).await).contains("cannot be put in WAL mode"));
}

#[tokio::test]
async fn a_sqlite_file_is_in_wal_mode_under_a_node_whatever_mode_it_had() {
    use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
    let database = Backend::Sqlite.database().await;
    database.execute(&SqlStore::migration_sql("sqlite").unwrap()).await;
    // The header's "file format write version".
    let is_wal = || std::fs::read(database.path()).unwrap()[18] == 2;
    let options = SqliteConnectOptions::new().filename(database.path());
    let store = SqlStore::open(options.journal_mode(SqliteJournalMode::Delete)).await.unwrap();
    assert!(!is_wal());
    let _presence = attend(&store).await;
    insert(&store, "a").await.unwrap();
    assert!(is_wal());
}

#[tokio::test]
async fn postgres_is_reached_through_a_socket_in_each_of_libpqs_spellings() {
    let server = Server::private_with(Backend::Postgres, &["-k{folder}"]).await;
    let (folder, port) = (server.folder().display().to_string(), server.port());
    for url in [
        format!("postgres://postgres@/postgres?host={folder}&port={port}"),
        format!("postgres://postgres@:{port}/postgres?host={folder}&sslmode=require"),
        format!("postgres://postgres@{}:{port}/postgres", folder.replace('/', "%2F")),
    ] {
        let store = SqlStore::connect(url).await.unwrap();
        assert_eq!(store.location(), format!("postgres://postgres@{folder}:{port}/postgres"));
    }
}

#[tokio::test]
async fn a_way_to_log_in_that_postgres_cannot_be_given_gets_its_remedy() {
    let (files, options) = ([("hba", "host all all all gss")], ["--hba_file={folder}/hba"]);
    let server = Server::private_with_files(Backend::Postgres, &files, &options).await;
    let url = format!("postgres://postgres@127.0.0.1:{}/postgres", server.port());
    assert!(refusal(SqlStore::connect(url).await).contains("give this user `scram-sha-256`"));
}

/// MySQL and MariaDB have no such plugin in common, so this plays the server's greeting.
#[tokio::test]
async fn an_unsupported_mysql_plugin_gets_its_remedy() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("mysql://app:hunter2@{}/db", listener.local_addr().unwrap());
    let serve = async {
        let (mut client, _) = listener.accept().await.unwrap();
        let greeting = b"\x0a8.4.0\0\x01\0\0\0abcdefgh\0\x01\x82\x2d\x02\0\x08\0\x15\
            \0\0\0\0\0\0\0\0\0\0abcdefghijkl\0client_ed25519\0";
        client
            .write_all(&[&[greeting.len() as u8, 0, 0, 0], &greeting[..]].concat())
            .await
            .unwrap();
        let _ = client.read_to_end(&mut Vec::new()).await;
    };
    let message = refusal(tokio::join!(SqlStore::connect(url), serve).0);
    assert!(
        message.contains("plugin client_ed25519 is not supported; give this user"),
        "{message}"
    );
}

on_backends! {
    #[on(postgres, mysql)]
    async fn a_user_with_a_password_and_no_ddl_rights_can_use_a_current_schema(backend: Backend) {
        let server = Server::private(backend).await;
        let database = server.database().await;
        connect(&database).await;
        database.execute(match backend {
            Backend::Postgres => "CREATE USER app PASSWORD 'p@ss/word'; \
                GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app; \
                DO $$ BEGIN EXECUTE format( \
                    'COPY (SELECT ''host all app all scram-sha-256'' \
                           UNION ALL SELECT ''host all all all trust'') TO %L', \
                    current_setting('hba_file')); END $$",
            _ => "CREATE USER app@'127.0.0.1' IDENTIFIED BY 'p@ss/word'; \
                GRANT SELECT, INSERT, UPDATE, DELETE ON * TO app@'127.0.0.1'",
        }).await;
        server.restart().await;
        let url = database.url();
        let (scheme, address) = (url.split_once(':').unwrap().0, url.split_once('@').unwrap().1);

        let wrong = refusal(SqlStore::open(format!("{scheme}://app:hunter2@{address}")).await);
        assert!(wrong.contains("password") && !wrong.contains("hunter2"), "{wrong}");
        let store = SqlStore::connect(format!("{scheme}://app:p%40ss%2Fword@{address}")).await;
        let store = store.unwrap();
        insert(&store, "a").await.unwrap();
        lock(&store, "a").await.unwrap();
        assert_eq!(store.describe().await.unwrap().location, format!("{scheme}://app@{address}"));
    }

    #[on(postgres)]
    async fn an_applications_exhausted_pool_holds_nothing_up(backend: Backend) {
        let url = backend.database().await.url();
        let pool = PgPoolOptions::new().max_connections(1).connect(&url).await.unwrap();
        let _only = pool.acquire().await.unwrap();
        insert(&SqlStore::connect(&pool).await.unwrap(), "a").await.unwrap();
    }

    #[on(sqlite, postgres, mysql)]
    async fn a_closed_store_refuses_calls(backend: Backend) {
        let store = connect(&backend.database().await).await;
        store.clone().close().await;
        assert!(refusal(insert(&store, "a").await).ends_with("the store has been closed"));
    }

    #[on(postgres)]
    async fn a_commit_is_one_round_trip_and_so_are_the_heads(backend: Backend) {
        let (relay, database) = backend.database().await.relayed();
        let store = connect(&database).await;
        let mut keys = 0..;
        // The first of each is prepared, and one that follows a pause is preceded by a ping.
        eventually("two messages", async || {
            let before = relay.messages();
            insert(&store, &keys.next().unwrap().to_string()).await.unwrap();
            begin(&store).await.heads().await.unwrap();
            relay.messages() - before == 2
        })
        .await;
    }
}
