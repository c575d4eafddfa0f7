//! PostgreSQL's URLs, read as libpq reads them.

use std::net::IpAddr;
use std::time::Duration;

use campanile::store::StoreResult;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::hosts::{Host, Hosts};
use crate::endpoint::DIAL_DEADLINE;
use crate::fault::Outcome;
use crate::parameters::{Parameter, Parameters, bad_url};
use crate::tls::{Spelling, Tls, TlsMode};
use crate::url::{ServerUrl, connect_options, is_local, port};

pub(super) static SPELLING: Spelling = Spelling {
    mode: "sslmode",
    modes: ["disable", "prefer", "require", "verify-full"],
    verify_ca: "verify-ca",
    ca: "sslrootcert",
    certificate: "sslcert",
    key: "sslkey",
    other_name: "make that name the host and add `hostaddr=ADDRESS`",
};

const USE_TLS: &str = "remove it, and let `sslmode=verify-full` authenticate the server";
const USE_MODE: &str = "write `sslmode=verify-full` instead";
const NO_REVOCATION: &str = "remove it, as revocation is not checked";
const NEEDLESS: &str = "remove it, as the store sees to that by itself";

/// sqlx reads the variables of those that are passed on to it.
const PARAMETERS: &[Parameter] = &[
    Parameter::new(&["host"]).variable("PGHOST"),
    Parameter::new(&["hostaddr"]).variable("PGHOSTADDR"),
    Parameter::new(&["port"]).variable("PGPORT"),
    Parameter::new(&["dbname"]),
    Parameter::new(&["user"]),
    Parameter::new(&["password"]),
    Parameter::new(&["application_name"]),
    Parameter::new(&["options"]),
    Parameter::new(&["options[]"]),
    Parameter::new(&["statement-cache-capacity"]),
    Parameter::new(&["connect_timeout"]).variable("PGCONNECT_TIMEOUT"),
    Parameter::new(&["sslmode", "ssl-mode"]).variable("PGSSLMODE"),
    Parameter::new(&["sslrootcert", "ssl-root-cert", "ssl-ca"]).variable("PGSSLROOTCERT"),
    Parameter::new(&["sslcert", "ssl-cert"]).variable("PGSSLCERT"),
    Parameter::new(&["sslkey", "ssl-key"]).variable("PGSSLKEY"),
    Parameter::new(&["target_session_attrs"])
        .variable("PGTARGETSESSIONATTRS")
        .one_of(&["read-write", "primary", "any"])
        .advice("the store needs the server that takes writes"),
    // These are allowed the values that ask for nothing but what happens anyway.
    Parameter::new(&["channel_binding"])
        .variable("PGCHANNELBINDING")
        .one_of(&["prefer", "disable"])
        .advice(USE_TLS),
    Parameter::new(&["gssencmode"])
        .variable("PGGSSENCMODE")
        .one_of(&["prefer", "disable"])
        .advice(USE_TLS),
    Parameter::new(&["client_encoding"]).one_of(&["UTF8", "UTF-8"]),
    Parameter::new(&["load_balance_hosts"]).one_of(&["disable"]),
    Parameter::new(&["sslnegotiation"]).one_of(&["postgres"]),
    Parameter::new(&["sslsni"]).one_of(&["1"]),
    Parameter::new(&["ssl_min_protocol_version"])
        .variable("PGSSLMINPROTOCOLVERSION")
        .one_of(&["TLSv1", "TLSv1.1", "TLSv1.2"])
        .advice("remove it, and set the parameter of that name on the server"),
    Parameter::new(&["sslcertmode"]).variable("PGSSLCERTMODE").one_of(&["allow"]),
    Parameter::new(&["requiressl"]).variable("PGREQUIRESSL").one_of(&["0"]).advice(USE_MODE),
    Parameter::refused(&["ssl", "sslaccept"], USE_MODE),
    Parameter::refused(&["requirepeer"], "remove it, as the socket's owner is not checked")
        .variable("PGREQUIREPEER"),
    Parameter::refused(&["require_auth"], USE_TLS).variable("PGREQUIREAUTH"),
    Parameter::refused(&["sslcrl"], NO_REVOCATION).variable("PGSSLCRL"),
    Parameter::refused(&["sslcrldir"], NO_REVOCATION).variable("PGSSLCRLDIR"),
    Parameter::refused(&["sslpassword"], "remove the key's password with `openssl pkey`"),
    Parameter::refused(&["passfile"], "set the variable PGPASSFILE instead"),
    Parameter::refused(&["service"], "write the service's settings into the URL"),
    Parameter::refused(
        &["schema", "currentSchema", "search_path"],
        "write `options=-csearch_path%3DNAME` instead",
    ),
    Parameter::refused(&["pgbouncer", "connection_limit", "pool_timeout"], NEEDLESS),
    Parameter::refused(&["keepalives", "keepalives_idle", "tcp_user_timeout"], NEEDLESS),
];

pub(super) fn hosts(url: &str) -> StoreResult<Hosts> {
    let ServerUrl { user, password, hosts, database, parameters: mut given } =
        ServerUrl::parse(url, PARAMETERS)?;
    // To libpq, every part of a URL is another way to give a parameter.
    let (names, ports): (Vec<_>, Vec<_>) = hosts.into_iter().unzip();
    let ports = if ports.concat().is_empty() { String::new() } else { ports.join(",") };
    let parts = [("user", user), ("password", password), ("dbname", database)];
    for (name, value) in parts.into_iter().chain([("host", names.join(",")), ("port", ports)]) {
        if !value.is_empty() && !given.has(name) {
            given.push(name, value);
        }
    }
    given.fill_from_environment()?;

    let tls = Tls::take(&mut given, &SPELLING)?;
    let deadline = given.take("connect_timeout").map_or(Ok(DIAL_DEADLINE), |it| seconds(&it))?;
    let must_write = given.take("target_session_attrs").is_some_and(|wanted| wanted != "any");
    let places = places(&mut given)?;
    let hosts = places.iter().map(|place| host(place, &given, tls.clone()));
    Ok(Hosts::new(hosts.collect::<StoreResult<_>>()?, must_write, deadline))
}

fn seconds(text: &str) -> StoreResult<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (1..=3600).contains(seconds));
    let cause = "`connect_timeout` must be a whole number of seconds, from 1 to 3600";
    seconds.map(Duration::from_secs).ok_or_else(|| bad_url(cause))
}

/// The `host`, `hostaddr` and `port` of each server. What is left out is empty.
fn places(given: &mut Parameters) -> StoreResult<Vec<[String; 3]>> {
    let mut list = |name| match given.take(name) {
        Some(list) => Vec::from_iter(list.split(',').map(|item| item.trim().to_owned())),
        None => Vec::new(),
    };
    let (names, addresses, mut ports) = (list("host"), list("hostaddr"), list("port"));
    let count = names.len().max(addresses.len()).max(1);
    if let [port] = &ports[..] {
        ports = vec![port.clone(); count];
    }
    let lists = [names, addresses, ports];
    if lists.iter().any(|list| ![0, count].contains(&list.len())) {
        return Err(bad_url("`host`, `hostaddr` and `port` must list equally many servers"));
    }
    let nth = |nth| lists.each_ref().map(|list| list.get(nth).cloned().unwrap_or_default());
    Ok((0..count).map(nth).collect())
}

fn host([name, address, number]: &[String; 3], rest: &Parameters, tls: Tls) -> StoreResult<Host> {
    if !address.is_empty() && address.parse::<IpAddr>().is_err() {
        return Err(bad_url("`hostaddr` must be an IP address"));
    }
    if !number.is_empty() {
        port(number)?;
    }
    let name = if name.is_empty() { address } else { name };
    let own = [("host", &**name), ("hostaddr", &**address), ("port", &**number)];
    let own = own.into_iter().filter(|(_, value)| !value.is_empty());
    let options: PgConnectOptions = connect_options("postgres", rest.free_form().chain(own))?;
    let mode = match options.get_socket().is_some() || options.get_host().starts_with('/') {
        // The server offers no TLS on a socket, so libpq ignores the mode there.
        true => TlsMode::Disable,
        false => {
            tls.mode(is_local(options.get_host()) && (address.is_empty() || is_local(address)))
        }
    };
    Ok(Host::new(options.clone(), move || with_tls(options.clone(), &tls, mode)))
}

fn with_tls(mut options: PgConnectOptions, tls: &Tls, mode: TlsMode) -> Outcome<PgConnectOptions> {
    let read = tls.certificates(mode)?;
    // sqlx has taken the variable for a path, even if it says `system` or the URL overrides it.
    if read.ca.is_some() || std::env::var_os("PGSSLROOTCERT").is_some() {
        options = options.ssl_root_cert_from_pem(read.ca.unwrap_or_default());
    }
    if let Some((certificate, key)) = read.identity {
        options = options.ssl_client_cert_from_pem(certificate).ssl_client_key_from_pem(key);
    }
    Ok(options.ssl_mode(match mode {
        TlsMode::Disable => PgSslMode::Disable,
        TlsMode::Prefer => PgSslMode::Prefer,
        TlsMode::Require => PgSslMode::Require,
        TlsMode::Verify => PgSslMode::VerifyFull,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(url: &str) -> String {
        let hosts = hosts(url).unwrap();
        format!("{} {:?}", hosts.location(), hosts.current().options().unwrap().get_ssl_mode())
    }

    #[test]
    fn urls_name_what_they_name_to_libpq() {
        for (url, meant) in [
            ("postgres://u@a:1/d\n", "postgres://u@a:1/d VerifyFull"),
            ("postgres://u:p,q@a:1,[::1]:2/d", "postgres://u@a:1,[::1]:2/d VerifyFull"),
            ("postgres://u@a,b/d?port=7", "postgres://u@a:7,b:7/d VerifyFull"),
            ("postgres:///?host=a,b&port=1,2&user=u&dbname=d", "postgres://u@a:1,b:2/d VerifyFull"),
            ("postgres://u@localhost:1/d", "postgres://u@localhost:1/d Prefer"),
            ("postgres://u@localhost:1/d?host=a", "postgres://u@a:1/d VerifyFull"),
            (
                "postgres://u@localhost:1/d?hostaddr=10.0.0.1",
                "postgres://u@localhost:1/d VerifyFull",
            ),
            ("postgres://u@[::1]:1/d?sslrootcert=system", "postgres://u@[::1]:1/d VerifyFull"),
            ("postgres://u@/d?host=/run&port=1&sslmode=require", "postgres://u@/run:1/d Disable"),
            ("postgres://u@%2Frun:1/d", "postgres://u@/run:1/d Disable"),
            (
                "postgresql://u.x@a:1/d?sslmode=require&connect_timeout=15",
                "postgres://u.x@a:1/d Require",
            ),
            (
                "postgres://u@a:1/d?options=endpoint%3Dx&sslmode=disable",
                "postgres://u@a:1/d Disable",
            ),
        ] {
            assert_eq!(reading(url), meant, "{url}");
        }
    }

    /// The shapes that their consoles print. Nothing is dialled.
    #[test]
    fn the_urls_of_managed_services_work_or_say_what_to_change() {
        for (service, url, said) in [
            ("RDS", "postgres://u:p@a/d?sslmode=verify-full&sslrootcert=system", "VerifyFull"),
            ("Heroku", "postgres://u:p@a:5432/d", "VerifyFull"),
            ("DigitalOcean, Aiven", "postgresql://u:p@a:25060/d?sslmode=require", "Require"),
            ("Azure", "postgres://u@server:p@a:1/d?sslmode=require", "u@server@a:1/d Require"),
            ("Cloud SQL", "postgres://u:p@/d?host=/cloudsql/p:r:i&port=1", "p:r:i:1/d Disable"),
            ("Fly", "postgres://u:p@a:5432/d?sslmode=disable", "Disable"),
            ("Neon", "postgresql://u:p@a/d?sslmode=require&options=endpoint%3Dep-a", "Require"),
            (
                "Neon",
                "postgresql://u:p@a/d?sslmode=require&channel_binding=require",
                "remove it, and let `sslmode=verify-full`",
            ),
            ("Supabase", "postgresql://postgres.ref:p@a:6543/postgres", "VerifyFull"),
            ("Supabase", "postgres://u:p@a/d?sslmode=require&supa=base-pooler.x", "remove it"),
            ("Vercel", "postgres://u:p@a/d?pgbouncer=true&connect_timeout=15", "remove it"),
            (
                "PlanetScale",
                "postgresql://u:p@a/d?sslmode=verify-full&sslnegotiation=direct",
                "`sslnegotiation` supports only `postgres`; remove it",
            ),
        ] {
            let answer = hosts(url).map_or_else(|refusal| refusal.to_string(), |_| reading(url));
            assert!(answer.contains(said), "{service}: {answer}");
        }
    }

    #[test]
    fn both_forms_of_options_reach_the_server() {
        let hosts = hosts("postgres://u@a/d?options=-ca%3D1&options[b]=2").unwrap();
        assert_eq!(hosts.current().options().unwrap().get_options(), Some("-ca=1 -c b=2"));
    }
}
