//! What a URL may ask for, and what it is told when that cannot be done.

use campanile_tests::{Backend, Port};

use super::*;

#[tokio::test]
async fn what_would_not_be_enforced_is_refused_with_what_to_write_instead() {
    let closed = Port::reserve();
    for (scheme, query, said) in [
        ("postgres", "sslMode=verify-full", "`sslMode` is unknown; did you mean `sslmode`?"),
        ("postgres", "ssl_root_cert=x", "did you mean `sslrootcert`?"),
        ("postgres", "target_session_attr=any", "did you mean `target_session_attrs`?"),
        ("postgres", "supa=base-pooler.x", "`supa` is unknown and would have no effect; remove it"),
        ("postgres", "sslmode=verify_full", "only `disable`, `prefer`, `require`, `verify-full`"),
        ("postgres", "sslmode=", "`sslmode` supports only"),
        ("postgres", "sslmode=allow", "`sslmode` supports only"),
        ("postgres", "sslmode=verify-ca&sslrootcert=x", "use `sslmode=verify-full`"),
        ("postgres", "sslmode=require&sslrootcert=x", "use `sslmode=verify-full`"),
        ("postgres", "sslmode=prefer&sslrootcert=system", "use `sslmode=verify-full`"),
        ("postgres", "sslcert=x", "`sslcert` and `sslkey` must be given together"),
        ("postgres", "sslmode=require&channel_binding=require", "let `sslmode=verify-full`"),
        ("postgres", "ssl=true", "write `sslmode=verify-full` instead"),
        ("postgres", "schema=jobs", "write `options=-csearch_path%3DNAME` instead"),
        ("postgres", "pgbouncer=true", "`pgbouncer` is not supported; remove it"),
        ("postgres", "sslcrl=x", "revocation is not checked"),
        ("postgres", "target_session_attrs=standby", "needs the server that takes writes"),
        ("postgres", "connect_timeout=soon", "a whole number of seconds"),
        ("postgres", "port=1,2", "equally many"),
        ("mysql", "sslMode=VERIFY_IDENTITY", "`sslMode` is unknown; did you mean `ssl-mode`?"),
        ("mysql", "ssl-mode=verify-full", "`required`, `verify_identity`"),
        ("mysql", "ssl-mode=VERIFY_CA&ssl-ca=x", "use `ssl-mode=verify_identity`"),
        ("mysql", "ssl-mode=REQUIRED&ssl-ca=x", "use `ssl-mode=verify_identity`"),
        ("mysql", "sslaccept=strict", "write `ssl-mode=verify_identity` instead"),
        ("mysql", "sslrootcert=x", "write `ssl-ca` instead"),
        ("mysql", "password=x", "write `mysql://USER:PASSWORD@HOST/DATABASE`"),
        ("mysql", "charset=latin1", "`charset` supports only `utf8mb4`"),
    ] {
        let url = format!("{scheme}://app@127.0.0.1:{}/db?{query}", closed.number());
        let message = refusal(SqlStore::connect(url).await);
        assert!(message.contains(said), "{query}: {message}");
    }
}

#[tokio::test]
async fn sqlite_refuses_what_it_would_override() {
    let database = Backend::Sqlite.database().await;
    for (query, said) in [
        ("mode=memory", "a store needs a file"),
        ("cache=shared", "`cache` supports only `private`"),
        ("immutable=true", "nodes change the file"),
        ("Mode=ro", "did you mean `mode`?"),
    ] {
        let message = refusal(SqlStore::connect(format!("{}?{query}", database.url())).await);
        assert!(message.contains(said), "{query}: {message}");
    }
    assert!(!database.path().exists());
}

#[tokio::test]
async fn what_is_accepted_takes_effect() {
    let database = Backend::Postgres.database().await;
    let query = "application_name=billing&connect_timeout=15&channel_binding=prefer\
        &gssencmode=disable&client_encoding=utf8&target_session_attrs=read-write";
    let _store = SqlStore::connect(format!("{}?{query}\n", database.url())).await.unwrap();
    let pool = sqlx::PgPool::connect(&database.url()).await.unwrap();
    let named = "SELECT FROM pg_stat_activity WHERE application_name = 'billing'";
    sqlx::raw_sql(named).fetch_one(&pool).await.unwrap();

    let (relay, relayed) = database.relayed();
    relay.stall();
    let silent = SqlStore::connect(relayed.url() + "?connect_timeout=1").await.unwrap_err();
    assert!(silent.to_string().ends_with("no answer in 1s"), "{silent}");
}
