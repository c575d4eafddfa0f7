//! One page of a listing: an array, as the command line prints it, with the rest in headers.

use axum::Json;
use axum::http::header;
use axum::response::{AppendHeaders, IntoResponse, Response};
use campanile::inspect::Listing;
use serde::Serialize;

use crate::address::Address;

pub(super) struct Page<T>(pub(super) Listing<T>, pub(super) Address);

impl<T: Serialize> IntoResponse for Page<T> {
    fn into_response(self) -> Response {
        let Self(Listing { items, next, unreadable, .. }, address) = self;
        let next =
            next.map(|cursor| format!("<{}>; rel=\"next\"", address.with("cursor", &cursor)));
        let link = AppendHeaders(next.map(|link| (header::LINK, link)));
        let left_out =
            (!unreadable.is_empty()).then_some(("campanile-unreadable", unreadable.len()));
        (link, AppendHeaders(left_out), Json(items)).into_response()
    }
}
