//! Signs requests by the convention of <https://www.standardwebhooks.com>.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use campanile::Timestamp;
use ring::hmac;

/// The error never repeats the secret.
pub(crate) fn signing_key(secret: &str) -> Result<hmac::Key, String> {
    match BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)) {
        Ok(key) if key.len() >= 24 => Ok(hmac::Key::new(hmac::HMAC_SHA256, &key)),
        _ => Err("a signing secret is `whsec_` and at least 24 bytes in base64".into()),
    }
}

/// The headers that vouch for a body. The receiver holds the instant against its own wall clock.
pub(super) fn headers(key: &hmac::Key, id: &str, body: &[u8]) -> [(&'static str, String); 3] {
    let sent = Timestamp::now().as_second().to_string();
    let tag = hmac::sign(key, &[format!("{id}.{sent}.").as_bytes(), body].concat());
    let signature = format!("v1,{}", BASE64_STANDARD.encode(tag));
    [("webhook-id", id.into()), ("webhook-timestamp", sent), ("webhook-signature", signature)]
}
