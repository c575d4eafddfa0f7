//! From a URL, a pool or connect options to a database.

use std::sync::Arc;

use campanile::store::{StoreError, StoreResult};

use crate::dialect::{Dialect, Endpoint};

/// What names a database: a URL, or sqlx's connect options or pool for any supported dialect.
///
/// Of a pool only the connect options are used, afresh for each connection. The store opens
/// connections of its own, so that it neither competes for the application's nor changes their
/// settings. The pool's `after_connect` hook does not run on them.
pub trait Source: Locate + Send {}

impl<T: Locate + Send> Source for T {}

pub trait Locate {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>>;
}

impl Locate for &str {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        let scheme = self.split_once(':').map_or("", |(scheme, _)| scheme);
        (kind(scheme)?.1)(self)
    }
}

impl Locate for &String {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        self.as_str().locate()
    }
}

impl Locate for String {
    fn locate(self) -> StoreResult<Arc<dyn Endpoint>> {
        self.as_str().locate()
    }
}

type FromUrl = fn(&str) -> StoreResult<Arc<dyn Endpoint>>;

/// The dialect of a URL's scheme. Other text is never repeated, as it may hold a password.
pub(crate) fn kind(scheme: &str) -> StoreResult<(&'static Dialect, FromUrl)> {
    let without = |feature| {
        Err(StoreError::Refused(format!("this build lacks the store's `{feature}` feature")))
    };
    #[allow(unreachable_patterns, reason = "an arm stands in for each missing feature")]
    match scheme {
        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => Ok((&crate::postgres::DIALECT, crate::postgres::from_url)),
        #[cfg(feature = "mysql")]
        "mysql" | "mariadb" => Ok((&crate::mysql::DIALECT, crate::mysql::from_url)),
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok((&crate::sqlite::DIALECT, crate::sqlite::from_url)),
        "postgres" | "postgresql" => without("postgres"),
        "mysql" | "mariadb" => without("mysql"),
        "sqlite" => without("sqlite"),
        _ => Err(StoreError::Refused(
            "a store's URL starts with postgres://, mysql://, mariadb:// or sqlite://".into(),
        )),
    }
}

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
