//! The pages. Each is rendered whole on the server; `assets/dashboard.js` only fetches it again.

mod ansi;
mod assets;
mod chart;
mod clock;
mod forms;
mod pages;
mod sign_in;
mod timeline;
mod tone;
mod view;

use askama::Template;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::Response;
use axum::routing::{any, get, post};

use self::view::{View, render};
use crate::problem::{Problem, Result};
use crate::{App, guard};

pub(crate) fn router(app: &App) -> Router<App> {
    let door = Router::new()
        .route("/sign-in", get(sign_in::ask).post(sign_in::enter))
        .route("/sign-out", post(sign_in::leave))
        .route_layer(from_fn(guard::strangers));
    Router::new()
        .route("/", get(pages::overview::page))
        .route("/triggers", get(pages::triggers::list))
        .route("/trigger", get(pages::triggers::one))
        .route("/jobs", get(pages::jobs::list))
        .route("/job", get(pages::jobs::one))
        .route("/trend", get(pages::jobs::trend))
        .route("/batches", get(pages::batches::list))
        .route("/batch", get(pages::batches::one))
        .route("/pipelines", get(pages::pipelines::list))
        .route("/timeline", get(timeline::page))
        .route("/runs", get(pages::runs::list))
        .route("/run", get(pages::runs::one))
        .route("/start", get(pages::runs::requested))
        .route("/output", get(pages::output::download))
        .route("/dead-letters", get(pages::runs::dead_letters))
        .route("/nodes", get(pages::cluster::nodes))
        .route("/calendars", get(pages::cluster::calendars))
        .route("/actions", get(pages::cluster::actions))
        .merge(forms::router())
        // A fallback would clash with the host's own.
        .route("/{*rest}", any(async || Problem::not_found("there is no such page")))
        .route_layer(from_fn_with_state(app.clone(), guard::visitors))
        .merge(door)
        .route_layer(from_fn_with_state(app.clone(), explain_problems))
        .merge(assets::router())
}

#[derive(Template)]
#[template(path = "trouble.html")]
struct Trouble {
    cx: View,
    problem: Problem,
}

impl Trouble {
    /// Whether the page should keep trying, and turn into the one that was asked for.
    fn may_pass(&self) -> bool {
        self.problem.status.is_server_error()
    }
}

/// Turns a problem into a page with the same status, and a 401 into the sign-in form.
async fn explain_problems(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let (cx, returnable) = (View::offline(&head, &app), head.method == Method::GET);
    let (mut head, body) = next.run(Request::from_parts(head, body)).await.into_parts();
    let Some(problem) = head.extensions.remove::<Problem>() else {
        return Ok(Response::from_parts(head, body));
    };
    let page = match app.authorization.sign_in_tokens() {
        Some(_) if problem.status == StatusCode::UNAUTHORIZED => {
            let next = if returnable { cx.address.whole() } else { cx.address.at("/") };
            render(sign_in::SignIn::new(cx, next))
        }
        _ => render(Trouble { cx, problem }),
    };
    head.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    head.headers.remove(header::CONTENT_LENGTH);
    Ok(Response::from_parts(head, page?.into_body()))
}
