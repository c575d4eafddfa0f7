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
    async fn tls_checks_the_servers_certificate(backend: Backend) {
        let server = Server::private(backend).await;
        let database = server.database().await;
        let verifying = format!("{}?sslmode=verify-full", database.url());
        assert!(refusal(SqlStore::connect(&verifying).await).contains("TLS"));

        // The server makes its own key, as it accepts none that another user owns.
        database.execute("COPY (SELECT WHERE false) TO PROGRAM 'openssl req -x509 -nodes \
            -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
            -keyout server.key -out server.crt'").await;
        database.execute("ALTER SYSTEM SET ssl = on").await;
        server.restart().await;
        assert!(refusal(SqlStore::connect(&verifying).await).contains("certificate"));

        let pool = sqlx::PgPool::connect(&database.url()).await.unwrap();
        let read = sqlx::query_scalar("SELECT pg_read_file('server.crt')").fetch_one(&pool);
        let certificate: String = read.await.unwrap();
        let root = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&root, certificate).unwrap();
        let trusting = format!("{verifying}&sslrootcert={}", root.path().display());
        insert(&SqlStore::connect(trusting).await.unwrap(), "a").await.unwrap();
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
