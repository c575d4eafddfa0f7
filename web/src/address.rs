//! Paths, queries and cookies.

use std::borrow::Cow;

use axum::extract::OriginalUri;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// For values in a query or a cookie, where a key may keep its slashes.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/').remove(b'@');

pub(crate) fn encode(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, ESCAPED)
}

pub(crate) fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

/// The values of the cookies with this name. Routers at nested paths each set their own.
pub(crate) fn cookies<'a>(request: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> {
    let lines = request.get_all(header::COOKIE).into_iter();
    // Another application's cookie in the same line need not be text.
    let pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs.filter_map(move |pair| {
        str::from_utf8(pair).ok()?.trim().strip_prefix(name)?.strip_prefix('=')
    })
}

/// The pairs of a query or a form, in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fields(Vec<(String, String)>);

impl Fields {
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// A field's value, unless it is missing or was left empty.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next().filter(|value| !value.is_empty())
    }

    /// A field's value, or nothing.
    pub(crate) fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// The fields whose names start with a prefix, without it.
    pub(crate) fn under(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, &**value)))
    }

    /// These fields with one replaced. An empty value removes it.
    pub(crate) fn with(mut self, name: &str, value: &str) -> Self {
        self.0.retain(|(own, _)| own != name);
        self.0.push((name.into(), value.into()));
        self
    }

    /// These fields, with a value for one that has none.
    pub(crate) fn or(self, name: &str, value: &str) -> Self {
        if self.get(name).is_some() { self } else { self.with(name, value) }
    }

    /// Those that are not empty, with a leading `?` if there are any.
    pub(crate) fn query(&self) -> String {
        let set = self.0.iter().filter(|(_, value)| !value.is_empty());
        let pair = |(index, (name, value)): (usize, &(String, String))| {
            format!("{}{}={}", if index == 0 { '?' } else { '&' }, encode(name), encode(value))
        };
        set.enumerate().map(pair).collect()
    }
}

/// Where a request was sent.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    /// Where the host has mounted the router: empty, or like `/ops/cron`.
    pub(crate) base: String,
    /// The rest of the path.
    pub(crate) path: String,
    pub(crate) query: Fields,
}

impl Address {
    pub(crate) fn of(request: &Parts) -> Self {
        let path = request.uri.path();
        let whole = request.extensions.get::<OriginalUri>().map_or(path, |uri| uri.path());
        Self {
            base: whole.strip_suffix(path).unwrap_or(whole).into(),
            path: path.into(),
            query: Fields::parse(request.uri.query().unwrap_or_default().as_bytes()),
        }
    }

    /// A path of the router, as the outside must write it.
    pub(crate) fn at(&self, path: &str) -> String {
        match path {
            // axum's `nest` does not match its prefix with a slash after it.
            "/" if !self.base.is_empty() => self.base.clone(),
            _ => format!("{}{path}", self.base),
        }
    }

    /// This address with one field of its query replaced.
    pub(crate) fn with(&self, name: &str, value: &str) -> String {
        self.at(&self.path) + &self.query.clone().with(name, value).query()
    }

    pub(crate) fn whole(&self) -> String {
        self.at(&self.path) + &self.query.query()
    }

    /// `wanted` if a redirect to it stays on this site, or else the first page.
    pub(crate) fn local(&self, wanted: &str) -> String {
        let plain = wanted.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        match plain && wanted.starts_with('/') && !wanted.starts_with("//") {
            true => wanted.into(),
            false => self.at("/"),
        }
    }
}
