//! Shared secrets.

use axum::http::{HeaderMap, header};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::Operator;

/// Wrong guesses are not slowed, since that would let anyone lock the operators out.
const SHORTEST: usize = 16;
const LONGEST: usize = 1024;
/// The name under which a bearer's actions are recorded.
const BEARER: &str = "api";

/// The token that allows everything, and optionally one that only reads.
#[derive(Clone)]
pub struct Tokens(Vec<Token>);

/// Only a digest is kept, so a comparison takes as long whatever the lengths.
#[derive(Clone)]
pub(crate) struct Token {
    pub(super) digest: [u8; 32],
    pub(super) may_act: bool,
}

/// Why a text cannot be a token. It never repeats the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadToken {
    /// It could be guessed, or could not be sent in a header.
    #[error("a token is {SHORTEST} to {LONGEST} printable ASCII characters, without blanks")]
    Malformed,
    /// It would allow more than it says.
    #[error("the read-only token must differ from the one that allows everything")]
    Reused,
}

impl Tokens {
    /// One token, which allows everything. Make it random, and at least 16 characters long.
    pub fn new(token: &str) -> Result<Self, BadToken> {
        Self(Vec::new()).with(token, true)
    }

    /// Adds a token that sees everything and changes nothing.
    pub fn read_only(self, token: &str) -> Result<Self, BadToken> {
        self.with(token, false)
    }

    fn with(mut self, text: &str, may_act: bool) -> Result<Self, BadToken> {
        if !(SHORTEST..=LONGEST).contains(&text.len())
            || !text.bytes().all(|b| b.is_ascii_graphic())
        {
            return Err(BadToken::Malformed);
        } else if self.find(text).is_some() {
            return Err(BadToken::Reused);
        }
        self.0.push(Token { digest: Sha256::digest(text).into(), may_act });
        Ok(self)
    }

    pub(crate) fn find(&self, offered: &str) -> Option<&Token> {
        let digest = Sha256::digest(offered);
        self.iter().find(|token| token.digest.ct_eq(&digest).into())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Token> {
        self.0.iter()
    }

    pub(super) fn bearer(&self, headers: &HeaderMap) -> Option<Operator> {
        let (scheme, offered) =
            headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let token = self.find(offered.trim()).filter(|_| scheme.eq_ignore_ascii_case("bearer"))?;
        Some(Operator { name: BEARER.into(), may_act: token.may_act })
    }
}

impl std::fmt::Debug for Tokens {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}
