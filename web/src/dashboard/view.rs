//! What every page knows: who looks, from where, and when.

use std::fmt::Display;
use std::str::FromStr;

use askama::Template;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use campanile::Scope;
use campanile::inspect::{Paging, WallClock};
use jiff::Timestamp;

use super::assets;
use super::clock::OnPage;
use crate::address::{Address, cookies, encode};
use crate::problem::{Problem, Result};
use crate::{App, Operator};

/// The pages in the menu: path, name, and the letter that follows `g` to go there.
pub(super) const MENU: [(&str, &str, char); 11] = [
    ("overview", "Overview", 'o'),
    ("triggers", "Triggers", 't'),
    ("jobs", "Jobs", 'j'),
    ("batches", "Batches", 'b'),
    ("pipelines", "Pipelines", 'p'),
    ("timeline", "Timeline", 'l'),
    ("runs", "Runs", 'r'),
    ("dead-letters", "Dead letters", 'd'),
    ("nodes", "Nodes", 'n'),
    ("calendars", "Calendars", 'c'),
    ("actions", "Actions", 'a'),
];

pub(super) struct View {
    pub(super) app: App,
    pub(super) address: Address,
    pub(super) operator: Option<Operator>,
    pub(super) clock: WallClock,
    /// `light`, `dark`, or empty to follow the system.
    pub(super) theme: &'static str,
}

impl FromRequestParts<App> for View {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self> {
        let mut view = Self::offline(request, app);
        view.clock.now = app.client.now().await?;
        Ok(view)
    }
}

impl View {
    /// A view that has not asked the store for the time, for pages that must work without it.
    pub(super) fn offline(request: &Parts, app: &App) -> Self {
        let cookie = |name| cookies(&request.headers, name).next().unwrap_or_default();
        let zone = cookie("campanile_zone").parse().unwrap_or_default();
        let theme = ["light", "dark"].into_iter().find(|&theme| theme == cookie("campanile_theme"));
        Self {
            app: app.clone(),
            address: Address::of(request),
            operator: request.extensions.get().cloned(),
            clock: WallClock::new(Timestamp::now(), zone),
            theme: theme.unwrap_or_default(),
        }
    }

    pub(super) fn may_act(&self) -> bool {
        self.operator.as_ref().is_some_and(|operator| operator.may_act)
    }

    // What was asked

    pub(super) fn asked(&self, name: &str) -> &str {
        self.address.query.text(name)
    }

    pub(super) fn given(&self, name: &str) -> Option<&str> {
        self.address.query.get(name)
    }

    pub(super) fn filter<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.address.query.get(name).map(str::parse).transpose();
        parsed.map_err(|error| Problem::invalid(format!("{name}: {error}")))
    }

    /// An instant, given with its offset or as the viewer's clock shows it.
    pub(super) fn instant(&self, name: &str) -> Result<Option<Timestamp>> {
        match self.filter(name) {
            Err(_) => self.filter(name)?.map(|wall| self.clock.read(wall)).transpose(),
            exact => exact,
        }
    }

    /// The same instant, as the value of a field for a date and time.
    pub(super) fn wall_clock(&self, name: &str) -> String {
        let at = self.instant(name).unwrap_or_default();
        at.map(|at| self.clock.written(at)).unwrap_or_default()
    }

    /// What was typed to name something exactly, without stray spaces.
    pub(super) fn named(&self, name: &str) -> Option<&str> {
        self.given(name).map(str::trim).filter(|text| !text.is_empty())
    }

    pub(super) fn is_filtered(&self) -> bool {
        !self.address.query.query().is_empty()
    }

    pub(super) fn paging(&self) -> Paging {
        Paging::default().cursor(self.address.query.get("cursor"))
    }

    // Addresses

    pub(super) fn asset(&self, name: &str) -> String {
        format!("{}/assets/{name}?v={:x}", self.address.base, *assets::VERSION)
    }

    pub(super) fn section(&self, name: &str) -> String {
        self.address.at(&format!("/{}", if name == "overview" { "" } else { name }))
    }

    /// Whether this is that page of the menu, or the page of one of its items.
    pub(super) fn is_in(&self, section: &str) -> bool {
        match self.address.path.trim_start_matches('/') {
            "" => section == "overview",
            "batch" => section == "batches",
            "trend" => section == "jobs",
            "start" => section == "runs",
            page => section == page || section.strip_suffix('s') == Some(page),
        }
    }

    /// Keys go in the query, since browsers and proxies rewrite `..` and `%2F` in a path.
    pub(super) fn link(&self, page: &str, name: &str, value: impl Display) -> String {
        format!("{}/{page}?{name}={}", self.address.base, encode(&value.to_string()))
    }

    pub(super) fn trigger(&self, key: &str) -> String {
        self.link("trigger", "key", key)
    }

    pub(super) fn job(&self, key: &str) -> String {
        self.link("job", "key", key)
    }

    pub(super) fn run(&self, id: &campanile::RunId) -> String {
        self.link("run", "id", id)
    }

    /// The form that asks before doing something.
    pub(super) fn form(&self, verb: &str, name: &str, value: impl Display) -> String {
        self.link(&format!("do/{verb}"), name, value)
    }

    pub(super) fn resume(&self, scope: &Scope) -> String {
        match scope {
            Scope::Trigger(key) => self.form("resume", "trigger", key),
            Scope::Job(key) => self.form("resume", "job", key),
            Scope::Batch(name) => self.form("resume", "batch", name),
            Scope::Kind(name) => self.form("resume", "kind", name),
            Scope::Group(name) => self.form("resume", "group", name),
            _ => self.form("resume", "all", "true"),
        }
    }
}

pub(super) fn render(page: impl Template) -> Result<Response> {
    let failed = |error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error);
    Ok(Html(page.render().map_err(failed)?).into_response())
}

/// An error's message, which begins in lower case, as a sentence.
pub(super) fn sentence(message: &str) -> String {
    let mut text = message.to_owned();
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    text + if message.ends_with(['.', '?']) { "" } else { "." }
}

/// Whether a choice is the one that a query names.
pub(super) fn reads_as(choice: impl std::fmt::Display, text: &str) -> bool {
    choice.to_string() == text
}
