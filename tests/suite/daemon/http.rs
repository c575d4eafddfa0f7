use std::sync::Arc;

use campanile_tests::eventually;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::sandbox::Sandbox;

/// A loopback server that keeps each request, and repeats it as the body of its answer.
pub(super) struct Echo {
    pub(super) url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Echo {
    pub(super) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let kept = requests.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(BufReader::new(stream), kept.clone()));
            }
        });
        Self { url, requests }
    }

    pub(super) fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }

    pub(super) async fn first_request(&self) -> String {
        eventually("a request", async || self.requests().first().cloned()).await
    }
}

/// `/404` is not found, `/302/URL` and the like redirect, and `/hang` never answers. `/once` seems
/// to keep the connection, and closes it when another request comes.
async fn answer(mut stream: BufReader<TcpStream>, kept: Arc<Mutex<Vec<String>>>) -> Option<()> {
    let mut request = String::new();
    while stream.read_line(&mut request).await.ok()? > 2 {}
    let length = request
        .lines()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).await.ok()?;
    kept.lock().push(request.clone());
    let status = match request.split(' ').nth(1)? {
        "/hang" => std::future::pending().await,
        path if path.starts_with("/404") => "404 Not Found".into(),
        path if path.starts_with("/30") => {
            format!("{} Moved\r\nlocation: {}", &path[1..4], &path[5..])
        }
        "/once" => {
            stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.ok()?;
            return stream.read_line(&mut request).await.ok().map(drop);
        }
        _ => "200 OK".into(),
    };
    let head =
        format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}", request.len());
    stream.write_all(format!("{head}\r\n\r\n{request}").as_bytes()).await.ok()
}

#[tokio::test]
async fn a_request_carries_its_secrets_which_are_neither_stored_nor_logged() {
    let server = Echo::start().await;
    let sandbox = Sandbox::with_jobs(
        r#"[jobs.call]
        at_start = true
        http.method = "put"
        http.url = { env = "HOOK" }
        http.body = "plain-body"
        http.headers.Authorization = { file = "token", prefix = "Bearer " }"#,
    );
    sandbox.write("token", "hunter2-token\n");
    let mut run = sandbox.command(&["run", "jobs.toml", "--log-level=trace"]);
    let mut node = sandbox.start(run.env("HOOK", format!("{}/404/hunter2-path", server.url))).await;

    let request = server.first_request().await;
    assert!(request.starts_with("PUT /404/hunter2-path ") && request.ends_with("\r\nplain-body"));
    assert!(request.contains("authorization: Bearer hunter2-token\r\n"), "{request}");
    assert!(request.contains("idempotency-key: "), "{request}");
    assert!(sandbox.await_run("call", "failed").await.contains("HTTP 404"));
    node.stop().await;

    assert!(node.log().contains("call | authorization: Bearer [secret]"));
    for file in ["node-0.log", "campanile.db", "campanile.db-wal"] {
        let bytes = std::fs::read(sandbox.path(file)).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"), "{file}");
    }
}

#[tokio::test]
async fn a_post_with_nothing_to_send_states_its_length() {
    let server = Echo::start().await;
    let url = &server.url;
    let sandbox = Sandbox::with_jobs(&format!(
        "[jobs]
        none = {{ at_start = true, http = {{ url = '{url}', method = 'POST' }} }}
        empty = {{ at_start = true, http = {{ url = '{url}', body = '' }} }}"
    ));
    let _node = sandbox.node().await;
    for job in ["none", "empty"] {
        sandbox.await_run(job, "succeeded").await;
    }
    let lengths = server.requests().concat().matches("content-length: 0\r\n").count();
    assert_eq!(lengths, 2, "{:?}", server.requests());
}

#[tokio::test]
async fn statuses_redirects_and_timeouts_decide_the_outcome() {
    let (server, elsewhere) = (Echo::start().await, Echo::start().await);
    let (url, other) = (&server.url, &elsewhere.url);
    let closed = campanile_tests::Port::reserve();
    let port = closed.number();
    let sandbox = Sandbox::with_jobs(&format!(
        "[jobs]
        accepted = {{ at_start = true, http = {{ url = '{url}/404', accept = ['2xx', 404] }} }}
        near = {{ at_start = true, http.url = '{url}/301//ok' }}
        far = {{ at_start = true, http.url = '{url}/302/{other}/ok' }}
        slow = {{ at_start = true, http.url = '{url}/hang', timeout = '200ms' }}
        down = {{ at_start = true, http.url = 'http://127.0.0.1:{port}/hunter2' }}
        unset = {{ at_start = true, http.url = {{ env = 'NOT_SET' }} }}"
    ));
    let _node = sandbox.node().await;
    for (job, outcome, why) in [
        ("accepted", "succeeded", ""),
        ("near", "succeeded", ""),
        ("far", "failed", "a redirect to another host is not followed"),
        ("slow", "timed-out", ""),
        ("down", "failed", "refused"),
        ("unset", "failed", "$NOT_SET is not set"),
    ] {
        let run = sandbox.await_run(job, outcome).await;
        assert!(run.contains(why) && !run.contains("hunter2"), "{run}");
    }
    assert_eq!(elsewhere.requests(), [""; 0]);
}

#[tokio::test]
async fn a_redirected_request_arrives_as_written_or_fails() {
    let server = Echo::start().await;
    let url = &server.url;
    let post = "body = 'payload', headers.Authorization = 'key'";
    let following = format!("{post}, follow_redirects = true");
    let cases = [
        ("post301", 301, post, "failed"),
        ("post302", 302, post, "failed"),
        ("post303", 303, post, "failed"),
        ("delete303", 303, "method = 'DELETE'", "failed"),
        ("unfollowed", 302, "follow_redirects = false", "failed"),
        ("accepted", 303, "body = 'payload', accept = 303", "succeeded"),
        ("get302", 302, "method = 'GET'", "failed"),
        ("temporary", 307, post, "failed"),
        ("post307", 307, &*following, "succeeded"),
        ("post308", 308, post, "succeeded"),
    ];
    let job = |(key, status, more, _)| {
        format!(
            "{key} = {{ at_start = true, http = {{ url = '{url}/{status}//{key}', {more} }} }}\n"
        )
    };
    let endless =
        format!("endless = {{ at_start = true, http.url = '{url}{}/' }}", "/301/".repeat(11));
    let sandbox = Sandbox::with_jobs(&format!("[jobs]\n{}{endless}", cases.map(job).concat()));
    let _node = sandbox.node().await;
    for (key, status, _, outcome) in cases {
        let run = sandbox.await_run(key, outcome).await;
        assert!(outcome == "succeeded" || run.contains(&format!("HTTP {status}")), "{run}");
        let arrived = server.requests().into_iter().find(|it| it.contains(&format!(" /{key} ")));
        assert_eq!(arrived.is_some(), status >= 307 && outcome == "succeeded", "{key}");
        if let Some(request) = arrived {
            assert!(request.starts_with("POST ") && request.ends_with("\r\npayload"), "{request}");
            assert!(request.contains("authorization: key\r\n"), "{request}");
        }
    }
    assert!(sandbox.await_run("endless", "failed").await.contains("too many redirects"));
}

#[tokio::test]
async fn an_alert_that_is_sent_to_a_sign_in_page_fails() {
    let server = Echo::start().await;
    let job = |status| {
        let hook = format!("on_failure.http.url = '{}/{status}//sign-in'", server.url);
        format!("jobs.j{status} = {{ at_start = true, command = 'false', {hook} }}\n")
    };
    let sandbox = Sandbox::with_jobs(&[302, 307].map(job).concat());
    let _node = sandbox.node().await;
    for (hook, why) in [("j302.on_failure", "into a GET"), ("j307.on_failure", "sign-in page")] {
        let run = sandbox.await_run(hook, "failed").await;
        assert!(run.contains(why), "{run}");
    }
    assert!(server.requests().iter().all(|request| request.starts_with("POST /30")));
}

#[tokio::test]
async fn a_server_that_closes_idle_connections_fails_no_run() {
    let server = Echo::start().await;
    let http = format!("url = '{}/once', body = 'x'", server.url);
    let sandbox =
        Sandbox::with_jobs(&format!("jobs.a = {{ every = '50ms', http = {{ {http} }} }}"));
    let node = sandbox.node().await;
    eventually("three runs", async || node.log().matches("a: succeeded").count() >= 3).await;
    assert!(!node.log().contains("failed"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn only_https_needs_the_machine_to_have_certificates() {
    let server = Echo::start().await;
    let (plain, secure) = (&server.url, server.url.replace("http", "https"));
    let sandbox = Sandbox::with_jobs(&format!(
        "jobs.plain = {{ at_start = true, http.url = '{plain}' }}
        jobs.secure = {{ at_start = true, http.url = '{secure}' }}"
    ));
    sandbox.write("none.crt", "");
    let mut run = sandbox.command(&["run", "jobs.toml"]);
    let _node = sandbox.start(run.env("SSL_CERT_FILE", "none.crt")).await;
    sandbox.await_run("plain", "succeeded").await;
    assert!(sandbox.await_run("secure", "failed").await.contains("install ca-certificates"));
}
