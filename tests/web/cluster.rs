//! The dashboard in Chromium as it is deployed: daemons on PostgreSQL, behind a TLS proxy, under a
//! base path.

use std::sync::Arc;

use campanile_tests::{Authority, Backend};
use rustix::process::Signal;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};

use crate::browser::{ENTER, sign_in};
use crate::sandbox::{AWAIT_GO, Sandbox};
use crate::site::TOKEN;

/// Ends TLS in front of a server on loopback, and returns what its URL has become.
pub async fn behind_tls(url: &str) -> String {
    let (server, path) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let issued = Authority::named("ca").issue("proxy", "IP:127.0.0.1");
    let chain = vec![CertificateDer::from_pem_slice(issued.certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(issued.key.as_bytes()).unwrap();
    #[allow(deprecated, reason = "it is the provider that the daemon uses")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key);
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let (listener, server) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), server.to_owned());
    let url = format!("https://{}/{path}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (accepting, server) = (acceptor.accept(client), server.clone());
            tokio::spawn(async move {
                let mut client = accepting.await?;
                tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(server).await?)
                    .await
            });
        }
    });
    url
}

#[tokio::test]
async fn a_run_is_followed_from_its_wait_to_the_death_of_its_node() {
    let database = Backend::Postgres.database().await;
    let sandbox = Sandbox::with_jobs(&format!(
        r#"[jobs.export]
        command = 'printf "\033[31mdisk low\033[0m\n"; seq $CAMPANILE_PARAM_ROWS; {AWAIT_GO}'
        params = {{ rows = "1" }}
        requires_tag = "spot"
        takeover_after = "4s"
        [jobs.archive]
        command = '{AWAIT_GO}'
        requires_tag = "spot"
        takeover_after = "1h""#
    ));
    let url = database.url();
    let shared = ["--store", &url, "--check-in", "2s"];
    let steady = [&shared[..], &["--node", "steady", "--base-path", "/ops/cron"]].concat();
    let (_steady, http) = crate::daemon::start(&sandbox, &steady).await;
    let browser = sign_in(&format!("{}/job?key=export", behind_tls(&http.url).await), TOKEN).await;

    http.call("POST /api/jobs/archive/run").await.expect(202);
    browser.follow("Run now").await;
    browser.fill("dialog [name='param.rows']", &format!("40000{ENTER}")).await;
    browser.sees(".head", "waiting").await;
    browser.sees("#toasts", "Asked for a run").await;
    browser.sees("#explanation", "requires the tag \"spot\"").await;
    let mut spot = sandbox.command(&["run", "jobs.toml", "--node", "spot-7", "--tag", "spot"]);
    let spot = sandbox.start(spot.args(shared)).await;
    browser.sees("#log", "39999").await;
    assert_eq!(browser.read("log.scrollTop > 0").await, true);
    browser.follow("Start").await;
    browser.sees("#log .red", "disk low").await;
    browser.sees("#log", "\n20000\n").await;

    spot.signal(Signal::KILL);
    browser.fill("[name=find]", &format!("12345{ENTER}")).await;
    browser.sees("#found", "12346  12345").await;
    browser.sees(".head", "interrupted").await;
    browser.sees(".facts", "Last seen running").await;
    browser.follow("Overview").await;
    browser.sees("h1", "needs attention").await;
    browser.sees("#attention", "spot-7").await;
    browser.sees("#present", "lost with spot-7").await;
    browser.click("#present a[href*=archive]").await;
    browser.sees("#lost", "last seen running").await;
    browser.follow("Jobs").await;
    browser.sees("#list", "node lost").await;
    let status = sandbox.command(&["status", "--store", &url]).output().unwrap().stdout;
    assert!(String::from_utf8(status).unwrap().contains("was lost with spot-7"));

    browser.resize(360, 700).await;
    browser.follow("Timeline").await;
    browser.fill("[name=job]", "EXPORT").await;
    browser.click("#near a").await;
    browser.sees("#lanes", "export").await;
    browser.tap_beside(".lane a[href*=export] rect.bad", 15).await;
    browser.sees("#output", "39999").await;
    let file = "fetch(document.querySelector('[download]').href).then(file => file.text())";
    assert_eq!(browser.read(file).await.as_str().unwrap().lines().count(), 40_001);
    assert_eq!(browser.complaints().await, json!([]));
}
