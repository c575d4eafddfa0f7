//! Encrypted connections, to servers whose certificates come from a private CA.

use std::fs;
use std::time::Duration;

use campanile_tests::{Authority, Backend, Issued, Relay, Server, eventually, on_backends};
use sqlx::mysql::MySqlConnectOptions;
use sqlx::postgres::PgConnectOptions;

use super::*;

/// The URL of the user `app`, up to its parameters. Both kinds of URL take `ssl-ca` and its like.
fn url(backend: Backend, server: &Server) -> String {
    let scheme = if backend == Backend::Postgres { "postgres" } else { "mysql" };
    format!("{scheme}://app:sesame@127.0.0.1:{}/test_0?", server.port())
}

/// The same under the name `db.test`, which is not loopback, though its address is.
fn remote_url(backend: Backend, server: &Server) -> String {
    url(backend, server)
        + match backend {
            Backend::Postgres => "host=db.test&hostaddr=127.0.0.1",
            _ => "tls-sni-servername=db.test",
        }
}

/// The parameters for a private CA, for no verification and for no TLS.
fn remedies(backend: Backend) -> [&'static str; 3] {
    match backend {
        Backend::Postgres => ["sslrootcert=", "sslmode=require", "sslmode=disable"],
        _ => ["ssl-ca=", "ssl-mode=required", "ssl-mode=disabled"],
    }
}

async fn replace_certificate(server: &Server, issued: &Issued) {
    fs::write(server.folder().join("server.crt"), &issued.certificate).unwrap();
    fs::write(server.folder().join("server.key"), &issued.key).unwrap();
    server.restart().await;
}

/// A store made from sqlx's options, as a program would hand them in.
async fn from_options(backend: Backend, url: &str) -> StoreResult<SqlStore> {
    match backend {
        Backend::Postgres => SqlStore::connect(url.parse::<PgConnectOptions>().unwrap()).await,
        _ => SqlStore::connect(url.parse::<MySqlConnectOptions>().unwrap()).await,
    }
}

on_backends! {
    #[on(postgres, mysql)]
    async fn a_server_elsewhere_is_verified_and_each_remedy_works(backend: Backend) {
        let (ours, other) = (Authority::named("ours"), Authority::named("other"));
        let server = ours.server(backend, &ours.issue("db", "DNS:db.test"), false).await;
        let (remote, [ca, unverified, _]) = (remote_url(backend, &server), remedies(backend));

        let message = refusal(SqlStore::connect(&remote).await);
        assert!(message.contains(ca) && message.contains(unverified), "{message}");
        let trusting = |url: &str, it: &Authority| format!("{url}&{ca}{}", it.file().display());
        insert(&SqlStore::connect(trusting(&remote, &ours)).await.unwrap(), "a").await.unwrap();
        SqlStore::connect(format!("{remote}&{unverified}")).await.unwrap();

        let wrong_ca = refusal(SqlStore::connect(trusting(&remote, &other)).await);
        assert!(wrong_ca.contains("no trusted CA"), "{wrong_ca}");
        let wrong_name = refusal(SqlStore::connect(trusting(&url(backend, &server), &ours)).await);
        assert!(wrong_name.contains("db.test") && wrong_name.contains("subjectAltName"));

        // Neither of these is verified.
        SqlStore::connect(url(backend, &server)).await.unwrap();
        from_options(backend, &remote).await.unwrap();
    }

    #[on(postgres, mysql)]
    async fn a_server_elsewhere_without_tls_is_used_only_when_told(backend: Backend) {
        let remote = backend.database().await.url() + match backend {
            Backend::Postgres => "?host=db.test&hostaddr=127.0.0.1",
            _ => "?tls-sni-servername=db.test",
        };
        let ([ca, _, plain], message) = (remedies(backend), refusal(SqlStore::connect(&remote).await));
        assert!(message.contains(ca) && message.contains(plain), "{message}");
        SqlStore::connect(format!("{remote}&{plain}")).await.unwrap();
    }

    #[on(postgres, mysql)]
    async fn a_server_is_reached_at_round_trips_of_a_second(backend: Backend) {
        let authority = Authority::named("ca");
        let server = authority.server(backend, &authority.issue("db", "IP:127.0.0.1"), false).await;
        let (direct, relay) = (url(backend, &server), Relay::to(server.port()));
        let slow = direct.replace(&server.port().to_string(), &relay.port().to_string());
        let store = SqlStore::connect(slow + remedies(backend)[1]).await.unwrap();
        relay.cut();
        relay.delay(Duration::from_millis(500));
        eventually("a new connection", async || holds(&store, "a").await).await;
    }

    #[on(postgres, mysql)]
    async fn rotated_files_are_read_again(backend: Backend) {
        let folder = tempfile::tempdir().unwrap();
        let [ca, certificate, key] = ["ca", "crt", "key"].map(|name| folder.path().join(name));
        let trust = |authority: &Authority| {
            let client = authority.issue("app", "DNS:app.test");
            fs::copy(authority.file(), &ca).unwrap();
            fs::write(&certificate, client.certificate).unwrap();
            fs::write(&key, client.key).unwrap();
        };
        let old = Authority::named("old");
        let server = old.server(backend, &old.issue("db", "IP:127.0.0.1"), true).await;
        trust(&old);
        let mode = if backend == Backend::Postgres { "verify-full" } else { "verify_identity" };
        let anonymous = format!("{}ssl-mode={mode}&ssl-ca={}", url(backend, &server), ca.display());
        refusal(SqlStore::connect(&anonymous).await);
        let url = format!("{anonymous}&ssl-cert={}&ssl-key={}", certificate.display(), key.display());
        let stores = [SqlStore::connect(&url).await, from_options(backend, &url).await];

        let new = Authority::named("new");
        fs::write(server.folder().join("ca.crt"), new.own().certificate).unwrap();
        replace_certificate(&server, &new.issue("db", "IP:127.0.0.1")).await;
        let stores = stores.map(Result::unwrap);
        for store in &stores {
            assert!(refusal(holds(store, "a").await).contains("no trusted CA"));
        }
        trust(&new);
        for store in &stores {
            assert_eq!(holds(store, "a").await, Ok(false));
        }
    }

    #[on(postgres)]
    async fn certificates_that_cannot_be_used_get_their_remedy(backend: Backend) {
        let authority = Authority::named("ca");
        let issued = authority.issue("db", "IP:127.0.0.1");
        let server = authority.server(backend, &issued, false).await;
        let beside = |name: &str| authority.file().with_file_name(name).display().to_string();
        let with = async |query: String| SqlStore::connect(url(backend, &server) + &query).await;
        let ca = |name: &str| format!("sslrootcert={}", beside(name));
        let key = |name: &str| format!("sslcert={}&sslkey={}", beside("new.crt"), beside(name));

        let edited = format!("\u{feff}{}", authority.own().certificate.replace('\n', "\r\n"));
        fs::write(beside("edited.crt"), edited).unwrap();
        with(ca("edited.crt")).await.unwrap();

        authority.openssl("x509 -in ca.crt -outform der -out ca.der");
        authority.openssl("pkey -in new.key -aes128 -passout pass:sesame -out locked.key");
        for (query, said) in [
            (ca("absent.crt"), "the file that `sslrootcert` names cannot be read"),
            (ca("ca.der"), "`openssl x509 -inform der`"),
            (key("locked.key"), "the file that `sslkey` names is encrypted"),
            (key("ca.key"), "`sslkey` is not the key of `sslcert`"),
        ] {
            let message = refusal(with(query).await);
            assert!(message.contains(said), "{message}");
        }

        replace_certificate(&server, &authority.own()).await;
        assert!(refusal(with(ca("ca.crt")).await).contains("`basicConstraints=CA:FALSE`"));

        // Newer releases of OpenSSL make version 1 only when asked, and older ones cannot be asked.
        let help = std::process::Command::new("openssl").args(["req", "-help"]).output().unwrap();
        let help = String::from_utf8([help.stdout, help.stderr].concat()).unwrap();
        let version_1 = if help.contains("-x509v1") { "-x509v1" } else { "-x509" };
        authority.openssl(&format!(
            "req -new {version_1} -config /dev/null -key new.key -subj /CN=db -out old.crt"
        ));
        let certificate = fs::read_to_string(beside("old.crt")).unwrap();
        replace_certificate(&server, &Issued { certificate, ..issued }).await;
        assert!(refusal(with("sslmode=require".into()).await).contains("X.509 version 1"));
    }
}
