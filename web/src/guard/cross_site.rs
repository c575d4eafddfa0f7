//! Keeps other sites from acting with a visitor's cookies.

use axum::http::request::Parts;
use axum::http::{StatusCode, header};

use crate::problem::{Problem, Result};

/// Refuses a change that a page of another origin asked for, be it only another port.
///
/// Browsers send `Sec-Fetch-Site` to HTTPS and to localhost, and `Origin` with every change. Pages
/// can set neither, so a request that has neither did not come from one.
pub(super) fn refuse(request: &Parts) -> Result<()> {
    let sent = |name| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let own = match (sent("sec-fetch-site"), sent(header::ORIGIN.as_str())) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let host = sent(header::HOST.as_str()).or(request.uri.authority().map(|a| a.as_str()));
            origin.split_once("://").is_some_and(|(_, theirs)| Some(theirs) == host)
        }
        (None, None) => true,
    };
    match own || request.method.is_safe() {
        true => Ok(()),
        false => Err(Problem::new(StatusCode::FORBIDDEN, "the request came from another site")),
    }
}
