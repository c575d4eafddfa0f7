use std::process::{Child, Stdio};

use campanile_tests::{Backend, Port, Server, eventually};

use super::sandbox::{Ended, Sandbox};

/// Makes `ca.crt`, and `server.crt` and `server.key` for 127.0.0.1.
fn certify(sandbox: &Sandbox) {
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    for rest in [
        "-subj /CN=ca -keyout ca.key -out ca.crt",
        "-subj /CN=server -keyout server.key -out server.crt -CA ca.crt -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let made =
            Ended::of(sandbox.program("openssl").args(new.split(' ').chain(rest.split(' '))));
        assert_eq!(made.status, Some(0), "{}", made.stderr);
    }
}

#[tokio::test]
async fn the_store_is_reached_over_tls_and_its_certificate_is_verified() {
    let sandbox = Sandbox::with_jobs("jobs.a = { command = 'echo fired', every = '50ms' }");
    certify(&sandbox);
    let server = Server::private(Backend::Postgres).await;
    let database = server.database().await;
    // The server writes the files itself, as it takes no key that another user owns.
    for file in ["server.crt", "server.key"] {
        let lines = format!("SELECT unnest(ARRAY['{}'])", sandbox.lines(file).join("','"));
        database.execute(&format!("COPY ({lines}) TO PROGRAM 'umask 077; cat >{file}'")).await;
    }
    database.execute("ALTER SYSTEM SET ssl = on").await;
    server.restart().await;

    let url = format!("{}?sslmode=verify-full", database.url().split('?').next().unwrap());
    let untrusted = sandbox.run(&["run", "jobs.toml", "--store", &url]);
    assert!(
        untrusted.status == Some(1) && untrusted.stderr.contains("certificate"),
        "{untrusted:?}"
    );
    let mut run = sandbox.command(&["run", "jobs.toml", "--store", &(url + "&sslrootcert=ca.crt")]);
    sandbox.start(&mut run).await.await_log("a | fired").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_https_job_trusts_only_the_systems_certificates() {
    struct Site(Child);
    impl Drop for Site {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }

    let port = Port::reserve();
    let address = format!("127.0.0.1:{}", port.number());
    let sandbox = Sandbox::with_jobs(&format!(
        "jobs.a = {{ http.url = 'https://{address}', at_start = true }}"
    ));
    certify(&sandbox);
    let mut site = sandbox.program("openssl");
    site.args([
        "s_server",
        "-www",
        "-cert",
        "server.crt",
        "-key",
        "server.key",
        "-accept",
        &address,
    ]);
    let _site = Site(site.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    eventually("the site", async || std::net::TcpStream::connect(&address)).await;

    let mut node = sandbox.node().await;
    assert!(sandbox.await_run("a", "failed").await.contains("certificate"));
    node.stop().await;
    let mut trusting = sandbox.command(&["run", "jobs.toml"]);
    let _node = sandbox.start(trusting.env("SSL_CERT_FILE", "ca.crt")).await;
    sandbox.await_run("a", "succeeded").await;
}
