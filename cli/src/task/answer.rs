//! Reads the answer to a request.

use std::time::Duration;

use campanile::{Context, JobError, Json, Timestamp};
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Response, StatusCode};

use super::http_client::causes;
use super::output::OutputLog;
use super::reply::{Ended, LONGEST_SNOOZE, Reply};
use super::setting::Secrets;

/// How much of an answer's body becomes the run's output.
const KEPT_BYTES: usize = 16 << 10;
/// For a service that asks to be called again at once, or in the past.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

/// Makes the body the run's output.
pub(super) async fn record(
    response: Response,
    cx: &Context,
    secrets: &Secrets,
) -> Result<(), String> {
    let body = start_of(response, 2 * KEPT_BYTES).await?;
    // Cut after hiding, or half a secret could be left at the end.
    let body = secrets.hide(&String::from_utf8_lossy(&body));
    let kept = &body.as_bytes()[..body.floor_char_boundary(KEPT_BYTES)];
    if !kept.is_empty() {
        cx.write_output(kept);
        OutputLog::new(cx).write(kept);
    }
    Ok(())
}

/// What a kind's service means by an answer that is not accepted, if that is more than a failure.
pub(super) fn refusal(response: &Response) -> Option<JobError> {
    match response.status() {
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
            let wait = retry_after(response.headers().get(RETRY_AFTER)?.to_str().ok()?)?;
            Some(JobError::snooze(wait.clamp(SHORTEST_WAIT, LONGEST_SNOOZE)))
        }
        status @ (StatusCode::GONE | StatusCode::UNPROCESSABLE_ENTITY) => {
            Some(JobError::give_up(format!("HTTP {status}")))
        }
        _ => None,
    }
}

/// Seconds, or a date.
fn retry_after(text: &str) -> Option<Duration> {
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let at = DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(at.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    })
}

/// What a kind's service means by an answer that is accepted.
pub(super) async fn reply(
    mut response: Response,
    cx: &Context,
    secrets: &Secrets,
) -> Result<Ended, String> {
    let format = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let format = format.and_then(|text| text.split(';').next()).unwrap_or_default();
    match &*format.trim().to_ascii_lowercase() {
        "application/json" => {
            let body = start_of(response, Json::LIMIT + 1).await?;
            let give_up = |why| JobError::give_up(format!("its result {why}"));
            Ok(match secrets.hide(&String::from_utf8_lossy(&body)).trim() {
                "" => Ok(None),
                _ if body.len() > Json::LIMIT => {
                    Err(give_up(format!("is longer than the limit of {} bytes", Json::LIMIT)))
                }
                text => {
                    serde_json::from_str(text).map_err(|it| give_up(format!("is not JSON: {it}")))
                }
            })
        }
        "application/x-ndjson" => {
            let mut reply = Reply::new(cx).hiding(secrets);
            while let Some(chunk) = response.chunk().await.map_err(causes)? {
                reply.write(&chunk);
            }
            // The status came before the work, so it says nothing of how that went.
            reply.finish().ok_or_else(|| "the answer ended before it gave a result".into())
        }
        _ => record(response, cx, secrets).await.map(|()| Ok(None)),
    }
}

/// The server may be working for as long as it writes, so the body is read to its end.
async fn start_of(mut response: Response, bytes: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(causes)? {
        body.extend(&chunk[..chunk.len().min(bytes - body.len())]);
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(retry_after("120"), Some(Duration::from_secs(120)));
        assert_eq!(retry_after("Wed, 21 Oct 2015 07:28:00 GMT"), Some(Duration::ZERO));
        assert!(retry_after("Fri, 01 Jan 2100 00:00:00 GMT").unwrap() > LONGEST_SNOOZE);
        assert_eq!(retry_after("soon"), None);
    }
}
