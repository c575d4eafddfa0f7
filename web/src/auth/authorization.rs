//! The ways of being let in.

use std::sync::Arc;

use axum::http::request::Parts;

use super::operator::Operator;
use super::session::Session;
use super::token::Tokens;

type Judge = dyn Fn(&Parts) -> Option<Operator> + Send + Sync;

/// How requests are let in. There is no default: whoever mounts the router chooses.
#[derive(Clone)]
pub struct Authorization(Kind);

#[derive(Clone)]
enum Kind {
    Tokens(Tokens),
    Host(Arc<Judge>),
}

impl Authorization {
    /// By a bearer token, or for pages by a sign-in with that token.
    pub fn tokens(tokens: Tokens) -> Self {
        Self(Kind::Tokens(tokens))
    }

    /// By the host's own sign-in: `judge` names who is asking, or gives `None` for a 401.
    ///
    /// It sees the request's headers, and the extensions that the host's middleware has set.
    /// Cross-site requests are refused before it is asked.
    ///
    /// ```
    /// use campanile_web::{Authorization, Operator};
    ///
    /// #[derive(Clone)]
    /// struct User { name: String, admin: bool }
    ///
    /// let authorization = Authorization::by_host(|request| {
    ///     let user = request.extensions.get::<User>()?;
    ///     Some(if user.admin { Operator::new(&user.name) } else { Operator::read_only(&user.name) })
    /// });
    /// ```
    pub fn by_host(judge: impl Fn(&Parts) -> Option<Operator> + Send + Sync + 'static) -> Self {
        Self(Kind::Host(Arc::new(judge)))
    }

    /// The tokens to sign in with, unless signing in is the host's business.
    pub(crate) fn sign_in_tokens(&self) -> Option<&Tokens> {
        match &self.0 {
            Kind::Tokens(tokens) => Some(tokens),
            Kind::Host(_) => None,
        }
    }

    /// Who is calling the API.
    pub(crate) fn caller(&self, request: &Parts) -> Option<Operator> {
        match &self.0 {
            Kind::Tokens(tokens) => tokens.bearer(&request.headers),
            Kind::Host(judge) => judge(request),
        }
    }

    /// Who is asking for a page.
    pub(crate) fn visitor(&self, request: &Parts) -> Option<Operator> {
        self.caller(request).or_else(|| {
            Session::resume(self.sign_in_tokens()?, &request.headers, jiff::Timestamp::now())
        })
    }
}

impl std::fmt::Debug for Authorization {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Authorization").finish_non_exhaustive()
    }
}
