//! Which redirects a request follows. One that is followed is sent again exactly as it was written.

use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Method, Request, StatusCode, Url};

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub(crate) enum Redirects {
    None,
    /// The default. A temporary redirect tends to lead to a sign-in page, which answers 200.
    Permanent,
    All,
}

impl Redirects {
    /// Where the request goes next, or why it does not. The reason never shows the place, which
    /// may hold a secret.
    pub(super) fn follow(
        self,
        request: &Request,
        status: StatusCode,
        answer: &HeaderMap,
    ) -> Result<Url, &'static str> {
        let (is_permanent, keeps_request) = match status {
            StatusCode::MOVED_PERMANENTLY => (true, false),
            StatusCode::FOUND | StatusCode::SEE_OTHER => (false, false),
            StatusCode::TEMPORARY_REDIRECT => (false, true),
            StatusCode::PERMANENT_REDIRECT => (true, true),
            _ => return Err("that is not a redirect that can be followed"),
        };
        let only_reads =
            matches!(*request.method(), Method::GET | Method::HEAD) && request.body().is_none();
        let location = answer.get(LOCATION).and_then(|value| str::from_utf8(value.as_bytes()).ok());
        let target = location.and_then(|location| request.url().join(location).ok());
        match target {
            _ if self == Self::None => Err("this job follows no redirects"),
            None => Err("the redirect names no valid location"),
            Some(target) if !is_same_site(request.url(), &target) => {
                Err("a redirect to another host is not followed")
            }
            _ if !keeps_request && !only_reads => Err(
                "this redirect is not followed, as it would turn the request into a GET without a \
                 body; use the final URL, or list the status in http.accept if it means success",
            ),
            _ if self == Self::Permanent && !is_permanent => Err(
                "a temporary redirect may lead to a sign-in page, so it is not followed; use the \
                 final URL, or set http.follow_redirects = true",
            ),
            Some(target) => Ok(target),
        }
    }
}

/// One origin, or from http to https on the usual ports of one host.
fn is_same_site(from: &Url, to: &Url) -> bool {
    let is_upgrade = to.scheme() == "https"
        && to.host() == from.host()
        && (from.port(), to.port()) == (None, None);
    to.origin() == from.origin() || is_upgrade
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_upgrade_to_https_may_leave_the_origin() {
        for (from, to, expected) in [
            ("http://a.example/x", "https://a.example/y", true),
            ("https://a.example/x", "http://a.example/x", false),
            ("http://a.example:8080/x", "https://a.example/x", false),
            ("http://a.example/x", "https://b.example/x", false),
        ] {
            assert_eq!(
                is_same_site(&from.parse().unwrap(), &to.parse().unwrap()),
                expected,
                "{to}"
            );
        }
    }
}
