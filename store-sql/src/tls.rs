//! What a URL asks of TLS, and what to tell someone whose connection fails over it.
//!
//! sqlx always trusts the system's roots beside a named CA. That is safe only while the host's name
//! is checked too, so the modes that would check a CA alone are refused.

use std::io::ErrorKind;

use campanile::store::StoreResult;

use crate::fault::{Fault, Outcome};
use crate::parameters::{Parameters, bad_url};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TlsMode {
    Disable,
    /// Encrypts if the server can, and verifies nothing.
    Prefer,
    /// Encrypts, and verifies nothing.
    Require,
    /// Encrypts, and verifies the certificate and the name in it.
    Verify,
}

/// How one database's URLs spell the parameters of TLS.
pub(crate) struct Spelling {
    pub(crate) mode: &'static str,
    /// The values of `mode`, in the order of [`TlsMode`].
    pub(crate) modes: [&'static str; 4],
    /// The value of `mode` that would check a CA alone.
    pub(crate) verify_ca: &'static str,
    pub(crate) ca: &'static str,
    pub(crate) certificate: &'static str,
    pub(crate) key: &'static str,
    /// How to verify a name other than the host's.
    pub(crate) other_name: &'static str,
}

/// The TLS parameters of one URL.
#[derive(Clone)]
pub(crate) struct Tls {
    spelling: &'static Spelling,
    /// `None` leaves it to the host.
    mode: Option<TlsMode>,
    ca: Option<String>,
    /// The client's certificate and key.
    identity: Option<(String, String)>,
}

/// What the files hold now, as PEM.
#[derive(Default)]
pub(crate) struct Certificates {
    pub(crate) ca: Option<Vec<u8>>,
    pub(crate) identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl Tls {
    pub(crate) fn take(given: &mut Parameters, spelling: &'static Spelling) -> StoreResult<Self> {
        use TlsMode::*;
        let Spelling { mode: mode_name, modes, ca: ca_name, other_name, .. } = spelling;
        let verify = format!("`{mode_name}={}`", modes[Verify as usize]);
        let mut mode = None;
        if let Some(value) = given.take(mode_name).map(|value| value.to_ascii_lowercase()) {
            let mut all = [Disable, Prefer, Require, Verify].into_iter();
            mode = all.find(|&mode| modes[mode as usize] == value);
            if value == spelling.verify_ca {
                return Err(bad_url(format!(
                    "`{mode_name}={value}` is not supported, as it would accept any public \
                     certificate too; use {verify}, and if the server's certificate is for \
                     another name, {other_name}"
                )));
            } else if mode.is_none() {
                let modes = modes.join("`, `");
                return Err(bad_url(format!("`{mode_name}` supports only `{modes}`")));
            }
        }
        let ca = given.take(ca_name);
        // Like libpq, `disable` overrides a CA's file, but not `system`, which asks to verify.
        let is_unchecked = |ca: &str| match mode.get_or_insert(Verify) {
            Disable => ca == "system",
            Prefer | Require => true,
            Verify => false,
        };
        if ca.as_deref().is_some_and(is_unchecked) {
            return Err(bad_url(format!(
                "`{ca_name}` would not be checked in this `{mode_name}`; use {verify}, or leave \
                 `{ca_name}` out to verify nothing"
            )));
        }
        let Spelling { certificate, key, .. } = spelling;
        let identity = match (given.take(certificate), given.take(key)) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => {
                return Err(bad_url(format!("`{certificate}` and `{key}` must be given together")));
            }
        };
        Ok(Self { spelling, mode, ca: ca.filter(|ca| ca != "system"), identity })
    }

    pub(crate) fn mode(&self, is_local: bool) -> TlsMode {
        self.mode.unwrap_or(if is_local { TlsMode::Prefer } else { TlsMode::Verify })
    }

    /// Reads the files. Each connection does that anew, as they may have been rotated.
    pub(crate) fn certificates(&self, mode: TlsMode) -> Outcome<Certificates> {
        let (mut read, names) = (Certificates::default(), self.spelling);
        if let Some(ca) = self.ca.as_ref().filter(|_| mode != TlsMode::Disable) {
            read.ca = Some(pem(names.ca, ca, "CERTIFICATE", "x509")?);
        }
        if let Some((certificate, key)) =
            self.identity.as_ref().filter(|_| mode != TlsMode::Disable)
        {
            let certificate = pem(names.certificate, certificate, "CERTIFICATE", "x509")?;
            read.identity = Some((certificate, pem(names.key, key, "PRIVATE KEY", "pkey")?));
        }
        Ok(read)
    }
}

/// `value` is a path, or the PEM itself. `tool` is the command of OpenSSL that converts its kind.
fn pem(parameter: &str, value: &str, kind: &str, tool: &str) -> Outcome<Vec<u8>> {
    let refused = |cause| Fault::Refused(format!("the file that `{parameter}` names {cause}"));
    let bytes = match value.trim_start().starts_with("-----BEGIN") {
        true => value.into(),
        false => std::fs::read(value).map_err(|it| refused(format!("cannot be read: {it}")))?,
    };
    let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
    if !text.contains(&format!("{kind}-----")) {
        let kind = kind.to_lowercase();
        return Err(refused(format!(
            "holds no {kind} in PEM; convert DER with `openssl {tool} -inform der`"
        )));
    }
    if text.contains("BEGIN ENCRYPTED") || text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(refused("is encrypted; remove its password with `openssl pkey`".into()));
    }
    Ok(text.into())
}

impl Spelling {
    /// The refusal for a connection that failed over TLS, if this one did.
    ///
    /// It goes by the text, as the TLS library's own errors are not in reach through sqlx.
    pub(crate) fn refusal(&self, error: &sqlx::Error) -> Option<Fault> {
        let cause = match error {
            sqlx::Error::Tls(cause) => cause.to_string(),
            sqlx::Error::Io(cause) if cause.kind() == ErrorKind::InvalidData => cause.to_string(),
            _ => return None,
        };
        let Self {
            mode, modes: [disable, _, require, _], ca, certificate, key, other_name, ..
        } = self;
        let unverified =
            format!("on a network that you trust, `{mode}={require}` verifies nothing");
        let plain = format!("on a network that you trust, add `{mode}={disable}`");
        let private = format!("for a private CA, add `{ca}=/path/to/ca.pem`");
        let says = |words: &[&str]| words.iter().any(|word| cause.contains(word));
        Some(Fault::Refused(if says(&["built without TLS"]) {
            format!("this build has no TLS; turn on the store's `tls` feature, or, {plain}")
        } else if says(&["does not support TLS"]) {
            format!("the server offers no TLS; turn that on ({private}), or, {plain}")
        } else if says(&["UnknownIssuer", "BadSignature"]) {
            format!("no trusted CA has signed the server's certificate; {private}; {unverified}")
        } else if says(&["not valid for name", "NotValidForName"]) {
            format!(
                "{cause}; only its subjectAltName counts, so connect by a name in that, or \
                 {other_name}; {unverified}"
            )
        } else if says(&["CaUsedAsEndEntity"]) {
            format!(
                "the server's certificate is marked as a CA's; issue it with \
                 `basicConstraints=CA:FALSE` and a subjectAltName; {private}; {unverified}"
            )
        } else if says(&["UnsupportedCertVersion"]) {
            "a certificate is of X.509 version 1, which is not supported in any mode; issue it \
             again with a subjectAltName, which makes it version 3"
                .into()
        } else if says(&["KeyMismatch"]) {
            format!("`{key}` is not the key of `{certificate}`")
        } else if says(&["Invalid certificate"]) {
            // The rest of it is the whole file, which may hold a key too.
            format!("the file that `{ca}` names holds a damaged certificate")
        } else if says(&["Unsupported", "HandshakeFailure", "ProtocolVersion", "incompatible"]) {
            format!(
                "TLS failed: {cause}; the server needs TLS 1.2 or later with ECDHE, and a \
                 certificate signed with SHA-256 or better for a key of RSA (2048 bits or more), \
                 P-256, P-384 or Ed25519"
            )
        } else {
            format!("TLS failed: {cause}")
        }))
    }
}
