//! From a URL, a pool or connect options to a database.

use std::sync::Arc;

use campanile::store::{StoreError, StoreResult};

use crate::dialect::Dialect;
use crate::endpoint::{Endpoint, Locate};

/// What names a database: a URL, or sqlx's connect options or pool for any supported dialect.
///
/// Of a pool only the connect options are used, afresh for each connection. The store opens
/// connections of its own, so that it neither competes for the application's nor changes their
/// settings. The pool's `after_connect` hook does not run on them.
///
/// A URL is refused if it asks for anything that would not be enforced, and it verifies a server
/// that is not on this host unless it names a TLS mode. Options and pools keep their own mode.
pub trait Source: Locate + Send {}

impl<T: Locate + Send> Source for T {}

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
