//! MySQL's URLs.

use campanile::store::StoreResult;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};

use crate::fault::Outcome;
use crate::parameters::{Parameter, bad_url};
use crate::tls::{Spelling, Tls, TlsMode};
use crate::url::{ServerUrl, connect_options, is_local, port};

pub(super) static SPELLING: Spelling = Spelling {
    mode: "ssl-mode",
    modes: ["disabled", "preferred", "required", "verify_identity"],
    verify_ca: "verify_ca",
    ca: "ssl-ca",
    certificate: "ssl-cert",
    key: "ssl-key",
    other_name: "add `tls-sni-servername=NAME`",
};

const PARAMETERS: &[Parameter] = &[
    Parameter::new(&["socket"]),
    Parameter::new(&["ssl-mode", "sslmode"]),
    Parameter::new(&["ssl-ca", "sslca"]),
    Parameter::new(&["ssl-cert", "sslcert"]),
    Parameter::new(&["ssl-key", "sslkey"]),
    Parameter::new(&["tls-sni-servername"]),
    Parameter::new(&["charset"]).one_of(&["utf8mb4", "utf8"]),
    Parameter::new(&["collation"]),
    Parameter::new(&["timezone", "time-zone"]),
    Parameter::new(&["statement-cache-capacity"]),
    Parameter::refused(
        &["ssl", "tls", "sslaccept", "useSSL", "requireSSL"],
        "write `ssl-mode=verify_identity` instead",
    ),
    Parameter::refused(&["sslrootcert"], "write `ssl-ca` instead"),
    Parameter::refused(&["user", "password"], "write `mysql://USER:PASSWORD@HOST/DATABASE`"),
];

/// The options that a URL gives, before its certificate files are read.
pub(super) struct UrlOptions {
    pub(super) plain: MySqlConnectOptions,
    tls: Tls,
    mode: TlsMode,
}

impl UrlOptions {
    pub(super) fn parse(url: &str) -> StoreResult<Self> {
        let ServerUrl { user, password, hosts, database, parameters: mut given } =
            ServerUrl::parse(url, PARAMETERS)?;
        let [(host, number)] = &hosts[..] else {
            return Err(bad_url(
                "only PostgreSQL takes several hosts; name the writer or its proxy",
            ));
        };
        let tls = Tls::take(&mut given, &SPELLING)?;
        let mut plain: MySqlConnectOptions = connect_options("mysql", given.free_form())?;
        if host.starts_with('/') {
            plain = plain.socket(host);
        } else if !host.is_empty() {
            plain = plain.host(host);
        }
        if !number.is_empty() {
            plain = plain.port(port(number)?);
        }
        if !user.is_empty() {
            plain = plain.username(&user);
        }
        if !password.is_empty() {
            plain = plain.password(&password);
        }
        if !database.is_empty() {
            plain = plain.database(&database);
        }
        let is_local = plain.get_socket().is_some() || is_local(plain.get_host());
        let mode = tls.mode(is_local && given.take("tls-sni-servername").is_none());
        Ok(Self { plain, tls, mode })
    }

    /// The options for one new connection.
    pub(super) fn with_tls(&self) -> Outcome<MySqlConnectOptions> {
        let (mut options, read) = (self.plain.clone(), self.tls.certificates(self.mode)?);
        if let Some(ca) = read.ca {
            options = options.ssl_ca_from_pem(ca);
        }
        if let Some((certificate, key)) = read.identity {
            options = options.ssl_client_cert_from_pem(certificate).ssl_client_key_from_pem(key);
        }
        Ok(options.ssl_mode(match self.mode {
            TlsMode::Disable => MySqlSslMode::Disabled,
            TlsMode::Prefer => MySqlSslMode::Preferred,
            TlsMode::Require => MySqlSslMode::Required,
            TlsMode::Verify => MySqlSslMode::VerifyIdentity,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_elsewhere_is_verified_unless_the_url_says_otherwise() {
        for (url, mode) in [
            ("mysql://u@db/d", TlsMode::Verify),
            ("mysql://u@db/d?ssl-mode=REQUIRED", TlsMode::Require),
            ("mysql://u@db/d?socket=/run/mysqld.sock", TlsMode::Prefer),
            ("mariadb://u@localhost/d", TlsMode::Prefer),
            ("mysql://u@127.0.0.1/d?ssl-ca=ca.pem", TlsMode::Verify),
        ] {
            assert_eq!(UrlOptions::parse(url).unwrap().mode, mode, "{url}");
        }
    }
}
