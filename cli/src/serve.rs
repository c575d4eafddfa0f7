//! The HTTP API and dashboard: beside a node (`run --listen`), or alone (`campanile serve`).

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use axum::Router;
use campanile::{Client, Scheduler};
use campanile_web::{Authorization, Tokens, Web};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tokio::net::TcpListener;
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::process::log::LogArgs;
use crate::process::runtime::block_on;
use crate::process::signals::Signals;
use crate::process::systemd;
use crate::store::StoreArgs;

const TOKEN: &str = "CAMPANILE_TOKEN";
const READ_TOKEN: &str = "CAMPANILE_READ_TOKEN";

/// Bounds in seconds, for lateness and durations alike.
const BUCKETS: [f64; 17] = [
    0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 60.0, 300.0, 900.0,
    3600.0, 21600.0,
];
/// How often samples are sorted into their buckets. Until then they take memory.
const UPKEEP: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "HTTP")]
pub(crate) struct ListenArgs {
    /// Serves the API and dashboard at HOST:PORT, to those who have $CAMPANILE_TOKEN or
    /// $CAMPANILE_READ_TOKEN
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<String>,

    /// Serves them under this path, for a proxy that passes it on
    #[arg(long, value_name = "PATH", value_parser = base_path, requires = "listen")]
    base_path: Option<String>,
}

#[derive(clap::Args)]
#[command(mut_arg("listen", |listen| listen.required(true)))]
pub(crate) struct ServeArgs {
    #[command(flatten)]
    listen: ListenArgs,
    #[command(flatten)]
    log: LogArgs,
}

impl ServeArgs {
    pub(crate) fn execute(self, store: &StoreArgs) -> Result {
        let _log = self.log.install();
        block_on(async {
            let Signals { mut stops, .. } = Signals::listen()?;
            let door = self.listen.open().await?.expect("clap requires --listen");
            let store_opened = tokio::select! {
                opened = store.open() => opened?,
                _ = stops.next() => return Ok(()),
            };
            let client = Client::in_namespace(store_opened, &store.namespace)?;
            let web = Web::new(client, door.authorization.clone());
            systemd::notify(&[sd_notify::NotifyState::Ready]);
            tokio::spawn(systemd::keep_alive());
            door.serve(web, async { tracing::info!(cause = stops.next().await, "stopping") }).await;
            Ok(())
        })
    }
}

/// A port that is ours, and who may come in.
pub(crate) struct Door {
    listener: TcpListener,
    url: String,
    base_path: String,
    authorization: Authorization,
    metrics: PrometheusHandle,
}

impl ListenArgs {
    /// Call it before a node starts, so that a refusal comes before any job, and no metric is lost.
    pub(crate) async fn open(&self) -> Result<Option<Door>> {
        let Some(address) = &self.listen else { return Ok(None) };
        let authorization = Authorization::tokens(tokens()?);
        let listener = TcpListener::bind(address)
            .await
            .map_err(|error| Error::failed(format!("cannot listen at {address}: {error}")))?;
        let base_path = self.base_path.clone().unwrap_or_default();
        let url = format!("http://{}{base_path}/", listener.local_addr()?);
        Ok(Some(Door { listener, url, base_path, authorization, metrics: record_metrics()? }))
    }
}

impl Door {
    /// Serves until the node has stopped. While it is stopping, `/readyz` says so.
    pub(crate) async fn serve_node(self, node: Scheduler) {
        let metrics = self.metrics.clone();
        let web = Web::for_node(&node, self.authorization.clone());
        let web = web.metrics(move || metrics.render());
        self.serve(web, async { _ = node.stopped().await }).await;
    }

    async fn serve(self, web: Web, stop: impl Future<Output = ()>) {
        let mut router = web.router();
        if !self.base_path.is_empty() {
            router = Router::new().nest_service(&self.base_path, router);
        }
        tracing::info!(url = self.url, "listening");
        campanile_web::serve(self.listener, router, stop).await;
    }
}

fn tokens() -> Result<Tokens> {
    let token = variable(TOKEN).map_or_else(make_token, Ok)?;
    let tokens = Tokens::new(&token).map_err(|why| Error::invalid(format!("{TOKEN}: {why}")))?;
    let Some(reader) = variable(READ_TOKEN) else { return Ok(tokens) };
    tokens.read_only(&reader).map_err(|why| Error::invalid(format!("{READ_TOKEN}: {why}")))
}

/// Without the line end that a secret read from a file tends to have.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// Anywhere but on a terminal, a token that is shown ends up in a log.
fn make_token() -> Result<String> {
    if !io::stderr().is_terminal() {
        return Err(Error::invalid(format!(
            "--listen needs a token: set {TOKEN} to a long random text, such as `openssl rand -hex 24` prints"
        )));
    }
    let token = Uuid::new_v4().simple().to_string();
    writeln!(io::stderr(), "{TOKEN} is not set. Until this process ends, sign in with: {token}")?;
    Ok(token)
}

fn record_metrics() -> Result<PrometheusHandle> {
    let recorder = PrometheusBuilder::new().set_buckets(&BUCKETS);
    let handle = recorder.and_then(PrometheusBuilder::install_recorder).map_err(Error::failed)?;
    let kept = handle.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP).await;
            kept.run_upkeep();
        }
    });
    Ok(handle)
}

fn address(text: &str) -> Result<String, &'static str> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(text.into()),
        _ => Err("write HOST:PORT, such as 127.0.0.1:8080, or 0.0.0.0:8080 for every interface"),
    }
}

fn base_path(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.~/".contains(c);
    match text.starts_with('/') && !text.contains("//") && text.chars().all(allowed) {
        true => Ok(text.trim_end_matches('/').into()),
        false => Err("write a path like /ops/cron, of ASCII letters, digits and -_.~"),
    }
}
