//! The parts of a request, refused as problems that name what is wrong.

use axum::body::Bytes;
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::Method;
use axum::http::request::Parts;
use campanile::Client;
use campanile::inspect::Paging;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::address::Address;
use crate::problem::{Problem, Result};
use crate::{App, Operator};

/// The client, which records each change under the caller's name.
pub(super) struct Caller(pub(super) Client);

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self> {
        Ok(Self(app.client.as_operator(&Operator::of(request).name)))
    }
}

/// The route's one parameter. Those of the host's prefix come before it.
pub(super) struct Path<T = String>(pub(super) T);

impl<T: std::str::FromStr<Err: std::fmt::Display>> FromRequestParts<App> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self> {
        let all = extract::RawPathParams::from_request_parts(request, app).await;
        let all = all.map_err(|rejection| Problem::invalid(rejection.body_text()))?;
        let (_, own) = all.iter().last().unwrap_or_default();
        own.parse().map(Self).map_err(Problem::invalid)
    }
}

/// A query. A misspelt filter is refused, since it would otherwise match everything.
pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned + IntoParams> FromRequestParts<App> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &App) -> Result<Self> {
        refuse_others(request, names::<T>())?;
        parse(request).map(Self)
    }
}

/// The query of a listing: a filter, and which page.
pub(super) struct Search<F> {
    pub(super) filter: F,
    pub(super) paging: Paging,
    pub(super) address: Address,
}

impl<F: DeserializeOwned + IntoParams> FromRequestParts<App> for Search<F> {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &App) -> Result<Self> {
        refuse_others(request, [names::<F>(), names::<Paging>()].concat())?;
        Ok(Self { filter: parse(request)?, paging: parse(request)?, address: Address::of(request) })
    }
}

pub(super) fn names<T: IntoParams>() -> Vec<String> {
    T::into_params(|| None).into_iter().map(|parameter| parameter.name).collect()
}

pub(super) fn refuse_unknown(
    mut given: impl Iterator<Item = impl AsRef<str>>,
    known: &[String],
) -> Result<(), String> {
    given.find(|name| !known.iter().any(|known| known == name.as_ref())).map_or(Ok(()), |name| {
        Err(format!("unknown parameter {:?}; there are {}", name.as_ref(), known.join(", ")))
    })
}

fn refuse_others(request: &Parts, known: Vec<String>) -> Result<()> {
    let given = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    refuse_unknown(given.map(|(name, _)| name), &known).map_err(Problem::invalid)
}

fn parse<T: DeserializeOwned>(request: &Parts) -> Result<T> {
    let query = extract::Query::try_from_uri(&request.uri);
    query.map(|query| query.0).map_err(|rejection| Problem::invalid(rejection.body_text()))
}

/// A JSON object, whatever the request calls it. A `POST` without a body counts as `{}`.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequest<App> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Result<Self> {
        let is_post = request.method() == Method::POST;
        let bytes = Bytes::from_request(request, app).await.map_err(Problem::invalid)?;
        let text = match bytes.trim_ascii() {
            [] if is_post => b"{}",
            text @ [b'{', ..] => text,
            _ => return Err(Problem::invalid("the body must be a JSON object")),
        };
        let json = axum::Json::from_bytes(text);
        json.map(|json| Self(json.0)).map_err(|rejection| Problem::invalid(rejection.body_text()))
    }
}

impl FromRequestParts<App> for Address {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &App) -> Result<Self> {
        Ok(Self::of(request))
    }
}
