//! Doing things. `GET /do/VERB` asks, with a preview where there is one, and `POST` does it.
//!
//! The form is a page of its own, which the script shows over the page that linked to it.

mod action;
mod batches;

mod dead_letters;
mod nodes;
mod pauses;
mod schedule;
mod starts;
mod timing;

use askama::Template;
use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};

use self::action::{Action, Control, Question};
use super::view::{View, render};
use crate::App;
use crate::address::Fields;
use crate::problem::{Problem, Result};

pub(super) fn router() -> Router<App> {
    Router::new()
        .route("/do/pause", route(pauses::Pause))
        .route("/do/resume", route(pauses::Resume))
        .route("/do/standby", route(nodes::Mode::Standby))
        .route("/do/activate", route(nodes::Mode::Activate))
        .route("/do/drain", route(nodes::Mode::Drain))
        .route("/do/run", route(starts::Run))
        .route("/do/run-again", route(starts::RunStepAgain))
        .route("/do/backfill", route(starts::Backfill))
        .route("/do/cancel", route(starts::Cancel))
        .route("/do/close-batch", route(batches::End::Close))
        .route("/do/cancel-batch", route(batches::End::Cancel))
        .route("/do/add", route(schedule::Add))
        .route("/do/reschedule", route(schedule::Reschedule))
        .route("/do/delete", route(schedule::Delete))
        .route("/do/retry", route(dead_letters::Settle::Retry))
        .route("/do/discard", route(dead_letters::Settle::Discard))
}

#[derive(Template)]
#[template(path = "ask.html")]
struct Form {
    cx: View,
    question: Question,
    given: Fields,
    /// Why the last try was refused.
    refusal: Option<String>,
}

impl Form {
    fn back(&self) -> String {
        self.cx.address.local(self.given.text("back"))
    }
}

fn route(action: impl Action) -> MethodRouter<App> {
    get(move |cx, headers| ask(action, cx, headers))
        .post(move |cx, headers, form| perform(action, cx, headers, form))
}

async fn ask(action: impl Action, cx: View, headers: HeaderMap) -> Result<Response> {
    if !cx.may_act() {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this access is read-only"));
    }
    let mut given = cx.address.query.clone();
    let referrer = headers.get(header::REFERER).and_then(|url| url.to_str().ok()?.parse().ok());
    if let Some(page) = referrer.as_ref().and_then(axum::http::Uri::path_and_query) {
        given = given.or("back", page.as_str());
    }
    let question = action.ask(&cx, &given).await?;
    render(Form { cx, question, given, refusal: None })
}

async fn perform(action: impl Action, cx: View, sent: HeaderMap, form: Bytes) -> Result<Response> {
    let given = Fields::parse(&form);
    let name = cx.operator.as_ref().map_or("", |operator| &operator.name);
    match action.perform(&cx, &cx.app.client.as_operator(name), &given).await {
        Ok(done) if sent.contains_key("x-in-place") => {
            let tone = [("x-tone", if done.warns { "warn" } else { "good" })];
            let instead = done.instead.map(|page| [(header::LOCATION, page)]);
            Ok((tone, instead, done.message).into_response())
        }
        Ok(done) => {
            let page = done.instead.unwrap_or_else(|| cx.address.local(given.text("back")));
            Ok(Redirect::to(&page).into_response())
        }
        Err(Problem { status, detail, .. }) => {
            let question = action.ask(&cx, &given).await?;
            Ok((status, render(Form { cx, question, given, refusal: Some(detail) })?)
                .into_response())
        }
    }
}
