//! Trading a token for a cookie.

use askama::Template;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};

use super::view::{View, render};
use crate::address::{Address, Fields};
use crate::auth::Session;
use crate::problem::{Problem, Result};
use crate::{App, Tokens};

/// The name under which actions are recorded when none was given.
const NAMELESS: &str = "dashboard";
const LONGEST_NAME: usize = 48;

#[derive(Template)]
#[template(path = "sign-in.html")]
pub(super) struct SignIn {
    cx: View,
    next: String,
    name: String,
    refused: bool,
}

impl SignIn {
    pub(super) fn new(cx: View, next: String) -> Self {
        Self { cx, next, name: String::new(), refused: false }
    }
}

fn tokens(app: &App) -> Result<&Tokens> {
    let hosted = || Problem::not_found("signing in is up to the application around this dashboard");
    app.authorization.sign_in_tokens().ok_or_else(hosted)
}

pub(super) async fn ask(State(app): State<App>, request: Parts) -> Result<Response> {
    tokens(&app)?;
    render(SignIn::new(View::offline(&request, &app), String::new()))
}

pub(super) async fn enter(State(app): State<App>, request: Parts, form: Bytes) -> Result<Response> {
    let (cx, form) = (View::offline(&request, &app), Fields::parse(&form));
    let next = cx.address.local(form.text("next"));
    let name = form.text("name").trim().chars().filter(|c| !c.is_control());
    let name: String = name.take(LONGEST_NAME).collect();
    let Some(token) = tokens(&app)?.find(form.text("token").trim()) else {
        let page = render(SignIn { cx, next, name, refused: true })?;
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        return Ok((StatusCode::UNAUTHORIZED, challenge, page).into_response());
    };
    let session = Session { request: &request.headers, path: &cx.address.at("/") };
    let name = if name.is_empty() { NAMELESS } else { &name };
    let cookie = session.begin(token, name, jiff::Timestamp::now());
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&next)).into_response())
}

pub(super) async fn leave(request: Parts) -> impl IntoResponse {
    let address = Address::of(&request);
    let cookie = Session { request: &request.headers, path: &address.at("/") }.end();
    ([(header::SET_COOKIE, cookie)], Redirect::to(&address.at("/sign-in")))
}
