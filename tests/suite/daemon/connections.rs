//! How the command reaches its store: libpq's variables, the system's roots, and schemas.

use campanile_tests::{Authority, Backend};

use super::sandbox::{Ended, Sandbox};

#[tokio::test]
async fn the_systems_roots_and_libpqs_variables_count() {
    let public = Authority::named("public");
    let server = public.server(Backend::Postgres, &public.issue("db", "DNS:db.test"), false).await;
    let url = format!("postgres://app:sesame@db.test:{}/test_0?hostaddr=127.0.0.1", server.port());
    let roots = public.file().display().to_string();
    let (system, sandbox) = (("SSL_CERT_FILE", &*roots), Sandbox::new());
    for (query, variables, error) in [
        ("", &[][..], Some("no trusted CA")),
        ("", &[system], None),
        ("&sslrootcert=system", &[system], None),
        ("&sslrootcert=system", &[], Some("no trusted CA")),
        ("", &[system, ("PGSSLROOTCERT", "system")], None),
        ("", &[("PGSSLROOTCERT", &*roots)], None),
        ("", &[("PGSSLMODE", "require")], None),
        ("&sslmode=verify-full", &[("PGSSLMODE", "require")], Some("no trusted CA")),
        ("&sslrootcert=system", &[("PGSSLMODE", "disable")], Some("would not be checked")),
        ("", &[("PGREQUIRESSL", "1")], Some("`PGREQUIRESSL` supports only")),
        ("", &[("PGSSLCRLDIR", "revoked")], Some("`PGSSLCRLDIR` is not supported")),
        ("", &[("PGREQUIREPEER", "postgres")], Some("`PGREQUIREPEER` is not supported")),
        ("", &[("PGSSLCERTMODE", "require")], Some("`PGSSLCERTMODE` supports only")),
        ("", &[("PGSSLMINPROTOCOLVERSION", "TLSv1.3")], Some("supports only `TLSv1`")),
        ("", &[("PGSSLMODE", "verify_full")], Some("`sslmode` supports only")),
        ("", &[system, ("PGCHANNELBINDING", "require")], Some("`PGCHANNELBINDING` supports only")),
    ] {
        let mut migrate = sandbox.command(&["migrate", "--store", &format!("{url}{query}")]);
        let ended = Ended::of(migrate.envs(variables.iter().copied()));
        assert_eq!(ended.status, Some(error.is_some().into()), "{query} {variables:?}: {ended:?}");
        assert!(ended.stderr.contains(error.unwrap_or_default()), "{variables:?}: {ended:?}");
    }
}

#[tokio::test]
async fn migrate_and_doctor_name_the_schema_and_a_second_store() {
    let (database, sandbox) = (Backend::Postgres.database().await, Sandbox::new());
    database.execute("CREATE SCHEMA jobs").await;
    let jobs = database.url() + "?options=-csearch_path%3Djobs";
    let says = |command, url: &str| sandbox.run(&[command, "--store", url]).stdout;

    let first = says("migrate", &database.url());
    assert!(first.starts_with("The schema public of") && !first.contains("another"), "{first}");
    let second = says("migrate", &jobs);
    assert!(second.starts_with("The schema jobs of"), "{second}");
    assert!(second.contains("The schema public holds another store"), "{second}");
    let checkup = says("doctor", &jobs).split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(checkup.contains("Schema jobs, version"), "{checkup}");
    assert!(checkup.contains("Other stores in public"), "{checkup}");
}
