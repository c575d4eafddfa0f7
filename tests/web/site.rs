//! A real node with the router in front of it, and a client for that.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use campanile::inspect::{DeadFilter, DeadLetter, Paging};
use campanile::store::JobStore;
use campanile::{
    Client, Context, Enqueue, Job, JobDef, JobError, JobOptions, JobResult, Overlap, Scheduler,
    Trigger,
};
use campanile_store_ram::RamStore;
use campanile_tests::eventually;
use campanile_web::{Authorization, Tokens, Web};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::net::TcpListener;

pub const TOKEN: &str = "a-token-that-allows-everything";
pub const READ_TOKEN: &str = "a-token-that-only-reads";
pub const YEARLY: &str = "0 0 1 1 *";

/// Writes its text, and fails with it until the site is mended.
#[derive(Serialize, Deserialize)]
pub struct Flaky(pub String);

impl Job for Flaky {
    const KIND: &str = "flaky";
}

/// Runs until it is cancelled.
#[derive(Serialize, Deserialize)]
pub struct Endless;

impl Job for Endless {
    const KIND: &str = "endless";
}

/// Its kind has options.
#[derive(Serialize, Deserialize)]
pub struct Payout;

impl Job for Payout {
    const KIND: &str = "payout";

    fn options() -> JobOptions {
        JobOptions::default().rerun(false).retries(0).overlap(Overlap::Skip)
    }
}

async fn flaky(Flaky(text): Flaky, cx: Context<Arc<AtomicBool>>) -> JobResult {
    cx.write_output(format!("output of {text}").as_bytes());
    if cx.state().load(Ordering::SeqCst) { Ok(()) } else { Err(JobError::msg(text)) }
}

async fn endless(_: Endless, cx: Context<Arc<AtomicBool>>) -> JobResult {
    cx.progress(3, 7, "half way");
    cx.cancelled().await;
    Err(JobError::msg("cancelled"))
}

pub fn tokens() -> Authorization {
    Authorization::tokens(Tokens::new(TOKEN).unwrap().read_only(READ_TOKEN).unwrap())
}

pub struct Site {
    pub node: Scheduler,
    pub http: Http,
    mended: Arc<AtomicBool>,
}

impl Site {
    pub async fn start() -> Self {
        Self::on(RamStore::new(), "").await
    }

    /// The node is called `alpha`, and declares the trigger `declared`.
    pub async fn on(store: impl JobStore, prefix: &str) -> Self {
        Self::declaring(store, prefix, []).await
    }

    pub async fn declaring<const N: usize>(
        store: impl JobStore,
        prefix: &str,
        jobs: [JobDef; N],
    ) -> Self {
        let mended = Arc::new(AtomicBool::new(false));
        let node = Scheduler::builder(store, mended.clone()).name("alpha");
        let node = jobs.into_iter().fold(node, |node, job| node.declare_job(job));
        let declared = Trigger::cron("declared", YEARLY, Flaky("declared".into()));
        let node = node.handle(async |_: Payout, _| Ok(()));
        let node = node.handle(flaky).handle(endless).declare(declared).start().await.unwrap();
        let router = match (prefix, Web::for_node(&node, tokens()).router()) {
            ("", router) => router,
            (prefix, router) => Router::new().nest_service(prefix, router),
        };
        Self { node, http: Http::serve(router, prefix).await, mended }
    }

    pub fn client(&self) -> &Client {
        self.node.client()
    }

    pub fn mend(&self) {
        self.mended.store(true, Ordering::SeqCst);
    }

    /// Adds a yearly trigger, and waits for a run of it to have failed with this error.
    pub async fn failing_trigger(&self, key: &str, error: &str) {
        self.client().add(Trigger::cron(key, YEARLY, Flaky(error.into()))).await.unwrap();
        self.client().run_now(key).await.unwrap();
        eventually("a failure", async || self.client().job(key).await.unwrap().job.failing).await;
    }

    pub async fn dead_letter(&self, error: &str) -> DeadLetter {
        let job =
            self.client().enqueue(Enqueue::new(Flaky(error.into())).retries(0)).await.unwrap();
        let filter = DeadFilter::default().job(&*job.key);
        eventually("a dead letter", async || {
            self.client().dead_letters(&filter, &Paging::default()).await.unwrap().items.pop()
        })
        .await
    }

    pub async fn dead_letters(&self) -> u64 {
        self.client().count_dead(&DeadFilter::default()).await.unwrap()
    }
}

/// A client of one server on loopback. It follows no redirect and keeps no cookie.
pub struct Http {
    pub url: String,
    client: reqwest::Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Http {
    pub fn to(url: String) -> Self {
        #[allow(deprecated, reason = "reqwest needs some provider, even for plain HTTP")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        Self { url, client: client.redirect(reqwest::redirect::Policy::none()).build().unwrap() }
    }

    pub async fn serve(router: Router, prefix: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}{prefix}", listener.local_addr().unwrap());
        tokio::spawn(campanile_web::serve(listener, router, std::future::pending()));
        Self::to(url)
    }

    /// `line` is like `GET /api/status`. No token is sent.
    pub fn request(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        self.client.request(method.parse::<Method>().unwrap(), format!("{}{path}", self.url))
    }

    pub async fn call(&self, line: &str) -> Reply {
        Reply::to(self.request(line).bearer_auth(TOKEN)).await
    }

    pub async fn send(&self, line: &str, body: impl ToString) -> Reply {
        Reply::to(self.request(line).bearer_auth(TOKEN).body(body.to_string())).await
    }

    /// What a `GET` that must succeed answers.
    pub async fn json(&self, path: &str) -> Value {
        self.call(&format!("GET {path}")).await.json(200)
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, text: response.text().await.unwrap() }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn json(self, status: u16) -> Value {
        serde_json::from_str(&self.expect(status).text).unwrap()
    }

    /// The detail of the problem that it must be.
    #[track_caller]
    pub fn problem(self, status: u16) -> String {
        assert_eq!(self.header("content-type"), "application/problem+json", "{self:?}");
        let problem = self.json(status);
        assert_eq!(problem["status"], status);
        problem["detail"].as_str().unwrap().into()
    }
}

/// For a path or a query.
pub fn encode(text: impl ToString) -> String {
    text.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
