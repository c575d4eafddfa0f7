//! Sends a job's HTTP request.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use campanile::{Context, Exit, JobError};
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Request, StatusCode, Url};

use super::http_client::{HttpClient, causes, unanswered};
use super::input::Input;
use super::obstacle::Obstacle;
use super::redirect::Redirects;
use super::reply::Ended;
use super::setting::{Secrets, Setting};
use super::{answer, signature};

const MAX_REDIRECTS: usize = 10;
/// How many headers a kind's request has, with those that the client adds.
const USUAL_HEADERS: usize = 11;

pub(crate) struct HttpTask {
    /// By default POST if there is something to send, and otherwise GET.
    pub(crate) method: Option<Method>,
    pub(crate) url: Setting,
    /// The URL once it has been parsed, unless it is a secret, which may change.
    pub(crate) parsed_url: OnceLock<Url>,
    pub(crate) headers: Vec<(HeaderName, Setting)>,
    pub(crate) body: Option<Setting>,
    pub(crate) accept: Vec<RangeInclusive<u16>>,
    pub(crate) redirects: Redirects,
    pub(crate) signing_secret: Option<Setting>,
}

impl HttpTask {
    /// Sends the request and reads the answer. One without a body of its own sends its `input`.
    pub(super) async fn run(&self, client: &HttpClient, cx: &Context, input: Input<'_>) -> Ended {
        let mut secrets = Secrets::default();
        let done = tokio::select! {
            done = self.exchange(client, cx, input, &mut secrets) => done,
            () = cx.cancelled() => return Err(JobError::msg("the request was abandoned")),
            () = cx.killed() => return Err(JobError::msg("the request was abandoned")),
        };
        done.map_err(|obstacle| obstacle.reword(|why| secrets.hide(why)).into_job_error())?
    }

    async fn exchange(
        &self,
        client: &HttpClient,
        cx: &Context,
        input: Input<'_>,
        secrets: &mut Secrets,
    ) -> Result<Ended, Obstacle> {
        let url = self.url(secrets)?;
        let client = client.for_url(&url).await?;
        let mut request = self.request(client, url, cx, input, secrets)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = client.execute(request).await.map_err(unanswered)?;
            let status = response.status();
            let verdict = if self.accepts(status) {
                Ok(())
            } else if !status.is_redirection() {
                Err(format!("HTTP {status}"))
            } else {
                // Redirects are rare, so it is made again rather than copied each time it is sent.
                request = self.request(client, self.url(secrets)?, cx, input, secrets)?;
                request.url_mut().clone_from(response.url());
                match self.redirects.follow(&request, status, response.headers()) {
                    Ok(target) => {
                        *request.url_mut() = target;
                        continue;
                    }
                    Err(why) => Err(format!("HTTP {status}; {why}")),
                }
            };
            cx.set_exit(Exit::Http(status.as_u16()));
            let is_of_kind = matches!(input, Input::Arguments(_));
            if is_of_kind && verdict.is_ok() {
                return Ok(answer::reply(response, cx, secrets).await?);
            }
            let refusal = answer::refusal(&response).filter(|_| is_of_kind);
            answer::record(response, cx, secrets).await?;
            return Ok(verdict.map(|()| None).map_err(|why| refusal.unwrap_or(JobError::msg(why))));
        }
        Err(format!("too many redirects: the limit is {MAX_REDIRECTS}").into())
    }

    fn accepts(&self, status: StatusCode) -> bool {
        self.accept.iter().any(|range| range.contains(&status.as_u16()))
    }

    fn url(&self, secrets: &mut Secrets) -> Result<Url, Obstacle> {
        if let Some(url) = self.parsed_url.get() {
            return Ok(url.clone());
        }
        let url = parse_url(&self.url.resolve(secrets)?)?;
        if matches!(self.url, Setting::Secret { .. }) {
            // A server that complains about a path tends to repeat it.
            let parts = [Some(url.path()).filter(|path| *path != "/"), url.query(), url.password()];
            parts.into_iter().flatten().for_each(|part| secrets.add(part));
        } else {
            self.parsed_url.get_or_init(|| url.clone());
        }
        Ok(url)
    }

    fn request(
        &self,
        client: &Client,
        url: Url,
        cx: &Context,
        input: Input<'_>,
        secrets: &mut Secrets,
    ) -> Result<Request, Obstacle> {
        let json = match input {
            Input::Alert(json) | Input::Arguments(json) => Some(json.to_owned()),
            Input::Parameters(values) if values.is_empty() => None,
            Input::Parameters(values) => Some(serde_json::json!(values).to_string()),
        };
        let is_json = self.body.is_none() && json.is_some();
        let body = self.body.as_ref().map(|body| body.resolve(secrets)).transpose()?.or(json);
        let usual = if body.is_some() { Method::POST } else { Method::GET };
        let method = self.method.clone().unwrap_or(usual);
        let expects_body = matches!(method, Method::POST | Method::PUT | Method::PATCH);
        let id = cx.idempotency_key().to_string();
        let mut request = client.request(method, url).build().map_err(causes)?;
        let headers = request.headers_mut();
        headers.reserve(USUAL_HEADERS);
        let mut set = |name: &'static str, value: String| {
            let value = HeaderValue::try_from(value);
            let value = value.map_err(|_| format!("the header {name} holds a control character"));
            value.map(|value| _ = headers.insert(HeaderName::from_static(name), value))
        };
        set("idempotency-key", id.clone())?;
        set("campanile-attempt", cx.attempt().to_string())?;
        set("campanile-fencing-token", cx.fencing_token().to_string())?;
        set("campanile-scheduled-at", cx.scheduled_at().to_string())?;
        set("campanile-nominal-at", cx.nominal_at().to_string())?;
        if let Input::Arguments(_) = input {
            set("campanile-run-id", cx.run_id().to_string())?;
            cx.traceparent().into_iter().try_for_each(|it| set("traceparent", it.into()))?;
        }
        if let Some(secret) = &self.signing_secret {
            let key = signature::signing_key(&secret.resolve(secrets)?)?;
            let signed = signature::headers(&key, &id, body.as_deref().unwrap_or("").as_bytes());
            signed.into_iter().try_for_each(|(name, value)| set(name, value))?;
        }
        // The client leaves out a length of 0, and some servers answer that with 411.
        if expects_body && body.as_deref().is_none_or(str::is_empty) {
            headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
        if is_json {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let mut own = HeaderMap::new();
        for (name, value) in &self.headers {
            let mut value = HeaderValue::try_from(value.resolve(secrets)?)
                .map_err(|_| format!("the header {name} holds a control character"))?;
            value.set_sensitive(true);
            own.append(name, value);
        }
        // They take the place of any above with the same name.
        headers.extend(own);
        *request.body_mut() = body.map(Into::into);
        Ok(request)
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
