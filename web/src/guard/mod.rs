//! What every request passes before its handler, and every response after it.

mod cross_site;
mod headers;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use tokio::time::timeout;

pub(crate) use self::headers::harden;
use crate::problem::{Problem, Result};
use crate::{App, Authorization, Operator, limits};

/// The route whose handler takes its turn at the store itself, since that depends on the job.
const ENQUEUE: &str = "/api/enqueue";

/// Guards the API.
pub(crate) async fn callers(app: State<App>, request: Request, next: Next) -> Result<Response> {
    admit(&app, Authorization::caller, request, next).await
}

/// Guards the metrics, which need no turn at the store and matter most when that is away.
pub(crate) async fn scrapers(app: State<App>, request: Request, next: Next) -> Result<Response> {
    let (head, _) = request.into_parts();
    app.authorization.caller(&head).ok_or_else(unknown)?;
    Ok(next.run(Request::from_parts(head, Body::empty())).await)
}

/// Guards the pages, which also take a session.
pub(crate) async fn visitors(app: State<App>, request: Request, next: Next) -> Result<Response> {
    admit(&app, Authorization::visitor, request, next).await
}

/// Guards signing in and out.
pub(crate) async fn strangers(request: Request, next: Next) -> Result<Response> {
    let (head, body) = request.into_parts();
    cross_site::refuse(&head)?;
    Ok(next.run(receive(head, body, limits::SIGN_IN_BODY).await?).await)
}

async fn admit(
    app: &App,
    identify: fn(&Authorization, &Parts) -> Option<Operator>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    cross_site::refuse(&head)?;
    let operator = identify(&app.authorization, &head).ok_or_else(unknown)?;
    // Going by the method means that no route can forget the check.
    let acts = !head.method.is_safe();
    if acts && !operator.may_act {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this access is read-only"));
    }
    head.extensions.insert(operator);
    let request = receive(head, body, limits::BODY).await?;

    let answer = async {
        let takes_own_turn = request.uri().path() == ENQUEUE;
        let _turn = if takes_own_turn { None } else { Some(app.turns.acquire().await) };
        let response = next.run(request).await;
        if acts {
            app.status.forget();
        }
        response
    };
    timeout(limits::ANSWERING, answer).await.map_err(|_| {
        Problem::unavailable("the store did not answer in time; a change may still take effect")
    })
}

fn unknown() -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "a valid token or sign-in is needed")
}

/// Reads the whole body first, so that a slow sender holds up nobody else.
async fn receive(head: Parts, body: Body, limit: usize) -> Result<Request> {
    let limited = |request: &mut Request| DefaultBodyLimit::max(limit).apply(request);
    let mut sending = Request::new(body);
    limited(&mut sending);
    let bytes = timeout(limits::SENDING, Bytes::from_request(sending, &()))
        .await
        .map_err(|_| {
            let detail = format!("the body did not arrive within {:?}", limits::SENDING);
            Problem::new(StatusCode::REQUEST_TIMEOUT, detail)
        })?
        .map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                Problem::new(status, format!("the body is over the limit of {limit} bytes"))
            }
            status => Problem::new(status, rejection.body_text()),
        })?;
    let mut request = Request::from_parts(head, bytes.into());
    limited(&mut request);
    Ok(request)
}
