//! Reading a store's URL.

use campanile::store::{StoreError, StoreResult};

pub(crate) fn bad_url(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Refused(format!("the store's URL is not valid: {cause}"))
}

/// Parses a server's URL, unless part of its password could be taken for something else, and
/// then be shown.
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub(crate) fn server_options<O: sqlx::ConnectOptions>(url: &str) -> StoreResult<O> {
    let Some((_, rest)) = url.split_once("://") else {
        return Err(bad_url("`//` must follow the scheme"));
    };
    let tail = rest.find(['/', '?', '#']).map_or("", |end| &rest[end..]);
    let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
    let may_hold_at = |pair: &&str| pair.starts_with("user=") || pair.starts_with("password=");
    let mut others = query.split('&').filter(|pair| !may_hold_at(pair));
    if tail.contains('#') || path.contains(['@', '=']) || others.any(|pair| pair.contains('@')) {
        return Err(bad_url(
            "percent-encode `/`, `?`, `#` and `@` in a password, and start parameters with `?`",
        ));
    }
    // sqlx would ignore it, and log its value.
    let mut names = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
    if names.any(|name| name != "password" && name.to_ascii_lowercase().contains("pass")) {
        return Err(bad_url("of parameters for passwords, only `password` is supported"));
    }
    url.parse().map_err(|error| match error {
        // What sqlx puts in quotes is taken from the URL.
        sqlx::Error::Configuration(cause) => {
            let cause = cause.to_string();
            match (cause.split_once('"'), cause.rsplit_once('"')) {
                (Some((before, _)), Some((_, after))) => bad_url([before.trim(), after].concat()),
                _ => bad_url(cause),
            }
        }
        _ => bad_url("it cannot be parsed"),
    })
}
