//! What every file of routes uses.

pub(super) use axum::Json;
pub(super) use axum::http::StatusCode;
pub(super) use campanile::inspect::*;
pub(super) use jiff::Timestamp;
pub(super) use serde::Deserialize;
pub(super) use utoipa::{IntoParams, ToSchema};
pub(super) use utoipa_axum::routes;

pub(super) use super::extract::{Body, Caller, Path, Query, Search};
pub(super) use super::page::Page;
pub(super) use crate::address::Address;
pub(super) use crate::problem::{Problem, Result};

#[derive(serde::Serialize, utoipa::ToSchema)]
pub(super) struct Affected {
    /// How many there were.
    pub(super) count: u64,
}

pub(super) type Routes = utoipa_axum::router::OpenApiRouter<crate::App>;
