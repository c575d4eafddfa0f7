//! Sends a job's HTTP request.

use std::error::Error;
use std::ops::RangeInclusive;

use campanile::{Context, Exit, JobError, JobResult};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, Method, RequestBuilder, Url};
use tokio::sync::OnceCell;

use super::output::OutputLog;
use super::setting::{Secrets, Setting};

/// How much of an answer's body becomes the run's output.
const KEPT_BYTES: usize = 16 << 10;
const MAX_REDIRECTS: usize = 10;

pub(crate) struct HttpTask {
    /// By default POST if there is something to send, and otherwise GET.
    pub(crate) method: Option<Method>,
    pub(crate) url: Setting,
    pub(crate) headers: Vec<(HeaderName, Setting)>,
    pub(crate) body: Option<Setting>,
    pub(crate) accept: Vec<RangeInclusive<u16>>,
}

/// What the requests of a node share.
#[derive(Default)]
pub(super) struct Requests(OnceCell<Client>);

impl HttpTask {
    /// Sends the request and reads the answer. A hook without a body of its own sends its `alert`.
    pub(super) async fn run(
        &self,
        requests: &Requests,
        cx: &Context,
        alert: Option<&str>,
    ) -> JobResult {
        let mut secrets = Secrets::default();
        let client = requests.0.get_or_try_init(|| async { client() }).await;
        let client = client.map_err(|error| JobError::msg(causes(error)))?;
        let request = self.request(client, cx, alert, &mut secrets).map_err(JobError::msg)?;
        tokio::select! {
            done = self.exchange(request, cx, &secrets) => {
                done.map_err(|error| JobError::msg(secrets.hide(&error)))
            }
            () = cx.cancelled() => Err(JobError::msg("the request was abandoned")),
            () = cx.killed() => Err(JobError::msg("the request was abandoned")),
        }
    }

    fn request(
        &self,
        client: &Client,
        cx: &Context,
        alert: Option<&str>,
        secrets: &mut Secrets,
    ) -> Result<RequestBuilder, String> {
        let url = parse_url(&self.url.resolve(secrets)?)?;
        if matches!(self.url, Setting::Secret { .. }) {
            // A server that complains about a path tends to repeat it.
            let parts = [Some(url.path()).filter(|path| *path != "/"), url.query(), url.password()];
            parts.into_iter().flatten().for_each(|part| secrets.add(part));
        }
        let usual = if self.body.is_some() || alert.is_some() { Method::POST } else { Method::GET };
        let mut request = client
            .request(self.method.clone().unwrap_or(usual), url)
            .header("Idempotency-Key", cx.idempotency_key().to_string())
            .header("Campanile-Attempt", cx.attempt().to_string())
            .header("Campanile-Fencing-Token", cx.fencing_token().to_string())
            .header("Campanile-Scheduled-At", cx.scheduled_at().to_string());
        if let Some(body) = &self.body {
            request = request.body(body.resolve(secrets)?);
        } else if let Some(alert) = alert {
            request = request.header(CONTENT_TYPE, "application/json").body(alert.to_owned());
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &self.headers {
            let mut value = HeaderValue::try_from(value.resolve(secrets)?)
                .map_err(|_| format!("the header {name} holds a control character"))?;
            value.set_sensitive(true);
            headers.append(name, value);
        }
        Ok(request.headers(headers))
    }

    async fn exchange(
        &self,
        request: RequestBuilder,
        cx: &Context,
        secrets: &Secrets,
    ) -> Result<(), String> {
        let mut response = request.send().await.map_err(causes)?;
        let status = response.status();
        cx.set_exit(Exit::Http(status.as_u16()));

        // The server may be working for as long as it writes, so the body is read to its end.
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(causes)? {
            body.extend(&chunk[..chunk.len().min(2 * KEPT_BYTES - body.len())]);
        }
        // Cut after hiding, or half a secret could be left at the end.
        let body = secrets.hide(&String::from_utf8_lossy(&body));
        let kept = &body.as_bytes()[..body.floor_char_boundary(KEPT_BYTES)];
        cx.write_output(kept);
        OutputLog::new(cx).write(kept);

        if self.accept.iter().any(|range| range.contains(&status.as_u16())) {
            Ok(())
        } else if status.is_redirection() {
            Err(format!("HTTP {status}; a redirect to another host is not followed"))
        } else {
            Err(format!("HTTP {status}"))
        }
    }
}

/// The error never repeats the URL, which may be a secret.
pub(crate) fn parse_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Err(error) if text.contains("://") => Err(format!("the URL is not valid: {error}")),
        _ => Err("the URL must start with http:// or https://".to_owned()),
    }
}

fn client() -> reqwest::Result<Client> {
    // An error means that a provider is installed already.
    #[allow(deprecated, reason = "sqlx uses ring too, and the other provider is a heavy C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .user_agent(concat!("campanile/", env!("CARGO_PKG_VERSION")))
        .referer(false)
        .redirect(Policy::custom(redirect))
        .build()
}

/// Follows a redirect within one origin, or from http to https on the usual ports of one host.
fn redirect(attempt: Attempt<'_>) -> Action {
    let (Some(from), to) = (attempt.previous().last(), attempt.url()) else {
        return attempt.stop();
    };
    let upgrade = to.scheme() == "https"
        && to.host() == from.host()
        && (from.port(), to.port()) == (None, None);
    if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error("too many redirects")
    } else if to.origin() == from.origin() || upgrade {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

/// The error and all that led to it, without the URL.
fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
