//! Sends a job's HTTP request.

use std::ops::RangeInclusive;

use campanile::{Context, Exit, JobError, JobResult};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Request, Response, StatusCode, Url};

use super::http_client::{HttpClient, causes, unanswered};
use super::obstacle::Obstacle;
use super::output::OutputLog;
use super::redirect::Redirects;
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
    pub(crate) follow_redirects: bool,
}

impl HttpTask {
    /// Sends the request and reads the answer. A hook without a body of its own sends its `alert`.
    pub(super) async fn run(
        &self,
        client: &HttpClient,
        cx: &Context,
        alert: Option<&str>,
    ) -> JobResult {
        let mut secrets = Secrets::default();
        let done = tokio::select! {
            done = self.exchange(client, cx, alert, &mut secrets) => done,
            () = cx.cancelled() => return Err(JobError::msg("the request was abandoned")),
            () = cx.killed() => return Err(JobError::msg("the request was abandoned")),
        };
        done.map_err(|obstacle| obstacle.reword(|why| secrets.hide(why)).into_job_error())
    }

    async fn exchange(
        &self,
        client: &HttpClient,
        cx: &Context,
        alert: Option<&str>,
        secrets: &mut Secrets,
    ) -> Result<(), Obstacle> {
        let url = self.url(secrets)?;
        let client = client.for_url(&url).await?;
        let mut request = self.request(client, url, cx, alert, secrets)?;
        let redirects = match (self.follow_redirects, alert) {
            (false, _) => Redirects::None,
            (true, Some(_)) => Redirects::Permanent,
            (true, None) => Redirects::All,
        };
        for _ in 0..=MAX_REDIRECTS {
            let copy = request.try_clone().expect("its body is text, not a stream");
            let response = client.execute(copy).await.map_err(unanswered)?;
            let status = response.status();
            let verdict = if self.accepts(status) {
                Ok(())
            } else if !status.is_redirection() {
                Err(format!("HTTP {status}"))
            } else {
                match redirects.follow(&request, status, response.headers()) {
                    Ok(target) => {
                        *request.url_mut() = target;
                        continue;
                    }
                    Err(why) => Err(format!("HTTP {status}; {why}")),
                }
            };
            record(response, cx, secrets).await?;
            return Ok(verdict?);
        }
        Err(format!("too many redirects: the limit is {MAX_REDIRECTS}").into())
    }

    fn accepts(&self, status: StatusCode) -> bool {
        self.accept.iter().any(|range| range.contains(&status.as_u16()))
    }

    fn url(&self, secrets: &mut Secrets) -> Result<Url, Obstacle> {
        let url = parse_url(&self.url.resolve(secrets)?)?;
        if matches!(self.url, Setting::Secret { .. }) {
            // A server that complains about a path tends to repeat it.
            let parts = [Some(url.path()).filter(|path| *path != "/"), url.query(), url.password()];
            parts.into_iter().flatten().for_each(|part| secrets.add(part));
        }
        Ok(url)
    }

    fn request(
        &self,
        client: &Client,
        url: Url,
        cx: &Context,
        alert: Option<&str>,
        secrets: &mut Secrets,
    ) -> Result<Request, Obstacle> {
        let usual = if self.body.is_some() || alert.is_some() { Method::POST } else { Method::GET };
        let method = self.method.clone().unwrap_or(usual);
        let expects_body = matches!(method, Method::POST | Method::PUT | Method::PATCH);
        let mut request = client
            .request(method, url)
            .header("Idempotency-Key", cx.idempotency_key().to_string())
            .header("Campanile-Attempt", cx.attempt().to_string())
            .header("Campanile-Fencing-Token", cx.fencing_token().to_string())
            .header("Campanile-Scheduled-At", cx.scheduled_at().to_string())
            .header("Campanile-Nominal-At", cx.nominal_at().to_string());
        let body = self.body.as_ref().map(|body| body.resolve(secrets)).transpose()?;
        // The client leaves out a length of 0, and some servers answer that with 411.
        if expects_body && body.as_deref().or(alert).is_none_or(str::is_empty) {
            request = request.header(CONTENT_LENGTH, "0");
        }
        if let Some(body) = body {
            request = request.body(body);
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
        Ok(request.headers(headers).build().map_err(causes)?)
    }
}

/// Makes the answer the run's exit and output.
async fn record(mut response: Response, cx: &Context, secrets: &Secrets) -> Result<(), String> {
    cx.set_exit(Exit::Http(response.status().as_u16()));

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
    Ok(())
}

/// The error never repeats the URL, which may be a secret.
pub(crate) fn parse_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Err(error) if text.contains("://") => Err(format!("the URL is not valid: {error}")),
        _ => Err("the URL must start with http:// or https://".to_owned()),
    }
}
