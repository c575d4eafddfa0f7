//! The cookie that a sign-in sets.
//!
//! It is signed with the token and stored nowhere, so every node that has the token accepts it,
//! and changing the token ends every session.

use axum::http::{HeaderMap, header};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::token::Token;
use super::{Operator, Tokens};
use crate::address::{cookies, decode, encode};

const LIFE_SECONDS: i64 = 12 * 3600;

/// Sets and clears the cookie of the router at `path`, for the browser that sent `request`.
pub(crate) struct Session<'a> {
    pub(crate) request: &'a HeaderMap,
    pub(crate) path: &'a str,
}

impl Session<'_> {
    /// The `Set-Cookie` value that begins a session.
    pub(crate) fn begin(&self, token: &Token, name: &str, now: Timestamp) -> String {
        let claim = format!("{}:{}", now.as_second() + LIFE_SECONDS, encode(name));
        self.cookie(&format!("{claim}:{}", sign(token, &claim)), LIFE_SECONDS)
    }

    /// The `Set-Cookie` value that makes the browser forget it.
    pub(crate) fn end(&self) -> String {
        self.cookie("", 0)
    }

    fn cookie(&self, value: &str, life: i64) -> String {
        // TLS ends at a proxy, so only the browser can say that it was used.
        let origin = self.request.get(header::ORIGIN);
        let secure = origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
        format!(
            "{}={value}; Path={}; Max-Age={life}; HttpOnly; SameSite=Lax{}",
            cookie_name(self.request),
            self.path.replace(';', "%3B"),
            if secure { "; Secure" } else { "" },
        )
    }

    pub(super) fn resume(tokens: &Tokens, request: &HeaderMap, now: Timestamp) -> Option<Operator> {
        cookies(request, &cookie_name(request)).find_map(|cookie| {
            let (claim, signature) = cookie.rsplit_once(':')?;
            let signed = |token: &&Token| sign(token, claim).as_bytes().ct_eq(signature.as_bytes());
            let token = tokens.iter().find(|token| signed(token).into())?;
            let (expiry, name) = claim.split_once(':')?;
            (now.as_second() < expiry.parse().ok()?)
                .then(|| Operator { name: decode(name).into(), may_act: token.may_act })
        })
    }
}

/// Browsers share cookies between the ports of a host, so two tunnels would sign each other out.
fn cookie_name(request: &HeaderMap) -> String {
    let host = request.get(header::HOST).and_then(|host| host.to_str().ok());
    match host.and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok()) {
        Some(port) => format!("campanile_session_{port}"),
        None => "campanile_session".into(),
    }
}

fn sign(token: &Token, claim: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(&token.digest).expect("HMAC takes any key");
    hex::encode(mac.chain_update(claim).finalize().into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resume(tokens: &Tokens, cookie: &str, second: i64) -> Option<Operator> {
        let request = HeaderMap::from_iter([(header::COOKIE, cookie.parse().unwrap())]);
        Session::resume(tokens, &request, Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn a_session_holds_until_it_expires_is_altered_or_its_token_changes() {
        let tokens =
            Tokens::new("allows-everything").unwrap().read_only("only-reads-things").unwrap();
        let session = Session { request: &HeaderMap::new(), path: "/" };
        let set = session.begin(
            tokens.find("only-reads-things").unwrap(),
            "zoë: a; b",
            Timestamp::UNIX_EPOCH,
        );
        let cookie = set.split(';').next().unwrap();

        let operator = Operator::read_only("zoë: a; b");
        assert_eq!(resume(&tokens, cookie, LIFE_SECONDS - 1), Some(operator));
        assert_eq!(resume(&tokens, cookie, LIFE_SECONDS), None);
        assert_eq!(resume(&tokens, &cookie.replace("=4", "=9"), 0), None);
        assert_eq!(resume(&Tokens::new("allows-everything").unwrap(), cookie, 0), None);
    }
}
