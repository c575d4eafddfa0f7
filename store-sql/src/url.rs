//! The parts of a server's URL.
//!
//! libpq's URLs may name several hosts or none, which sqlx cannot parse. So they are taken apart
//! here, and sqlx is given a plain URL for each host.

use std::net::IpAddr;

use campanile::store::StoreResult;
use percent_encoding::percent_decode_str;
use sqlx::ConnectOptions;

use crate::parameters::{Parameter, Parameters, bad_url};

/// `scheme://user:password@host:port,host:port/database?parameters`, decoded. What is left out is
/// empty.
pub(crate) struct ServerUrl {
    pub(crate) user: String,
    pub(crate) password: String,
    /// Each host with its port. There is at least one.
    pub(crate) hosts: Vec<(String, String)>,
    pub(crate) database: String,
    pub(crate) parameters: Parameters,
}

impl ServerUrl {
    /// Refuses a URL in which part of a password could be taken for something else, and be shown.
    pub(crate) fn parse(url: &str, known: &'static [Parameter]) -> StoreResult<Self> {
        // A secret that is read from a file often ends in a newline.
        let Some((_, rest)) = url.trim().split_once("://") else {
            return Err(bad_url("`//` must follow the scheme"));
        };
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
        let may_hold_at = |pair: &&str| pair.starts_with("user=") || pair.starts_with("password=");
        let mut others = query.split('&').filter(|pair| !may_hold_at(pair));
        if tail.contains('#') || path.contains(['@', '=']) || others.any(|it| it.contains('@')) {
            return Err(bad_url(
                "percent-encode `/`, `?`, `#` and `@` in a password, and start parameters with `?`",
            ));
        }
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        Ok(Self {
            user: decode(user)?,
            password: decode(password)?,
            hosts: hosts.split(',').map(host_and_port).collect::<StoreResult<_>>()?,
            database: decode(path.trim_start_matches('/'))?,
            parameters: Parameters::read(query, known)?,
        })
    }
}

fn host_and_port(text: &str) -> StoreResult<(String, String)> {
    let with_port = text.rsplit_once(':').filter(|_| !text.ends_with(']'));
    let (host, port) = with_port.unwrap_or((text, ""));
    if host.contains(':') && !(host.starts_with('[') && host.ends_with(']')) {
        return Err(bad_url("put an IPv6 address in brackets, and `@` after a password"));
    }
    Ok((decode(host)?, port.into()))
}

fn decode(text: &str) -> StoreResult<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| bad_url("what is percent-encoded in it is not UTF-8"))
}

pub(crate) fn port(text: &str) -> StoreResult<u16> {
    text.parse().map_err(|_| bad_url("a port is not a number up to 65535"))
}

/// Whether a host is loopback or the path of a socket, so that no network lies on the way to it.
pub(crate) fn is_local(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.starts_with('/')
        || host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

/// Has sqlx read parameters that it knows.
pub(crate) fn connect_options<'a, O: ConnectOptions>(
    scheme: &str,
    parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> StoreResult<O> {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
    // The other values have been checked, or may be any text.
    let unreadable = |_| bad_url("`statement-cache-capacity` must be a whole number");
    format!("{scheme}:///?{query}").parse().map_err(unreadable)
}

#[cfg(test)]
mod tests {
    use super::is_local;

    #[test]
    fn only_loopback_and_sockets_are_local() {
        for host in ["localhost", "LocalHost", "127.0.0.2", "[::1]", "::ffff:127.0.0.1", "/run"] {
            assert!(is_local(host), "{host}");
        }
        for host in ["db", "localhost.example.com", "127.0.0.1.example.com", "10.0.0.1", "[::2]"] {
            assert!(!is_local(host), "{host}");
        }
    }
}
