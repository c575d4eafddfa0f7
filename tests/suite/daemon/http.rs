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

/// `/404` is not found, `/to/URL` redirects, and `/hang` never answers.
async fn answer(mut stream: BufReader<TcpStream>, kept: Arc<Mutex<Vec<String>>>) -> Option<()> {
    let mut request = String::new();
    while stream.read_line(&mut request).await.ok()? > 2 {}
    let length =
        request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).await.ok()?;
    kept.lock().push(request.clone());
    let status = match request.split(' ').nth(1)? {
        "/hang" => std::future::pending().await,
        path if path.starts_with("/404") => "404 Not Found".into(),
        path if path.starts_with("/to/") => format!("302 Found\r\nlocation: {}", &path[4..]),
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
async fn statuses_redirects_and_timeouts_decide_the_outcome() {
    let (server, elsewhere) = (Echo::start().await, Echo::start().await);
    let (url, other) = (&server.url, &elsewhere.url);
    let closed = campanile_tests::Port::reserve();
    let port = closed.number();
    let sandbox = Sandbox::with_jobs(&format!(
        "[jobs]
        accepted = {{ at_start = true, http = {{ url = '{url}/404', accept = ['2xx', 404] }} }}
        near = {{ at_start = true, http.url = '{url}/to//ok' }}
        far = {{ at_start = true, http.url = '{url}/to/{other}/ok' }}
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
