//! What the templates call.

pub(super) use askama::Template;
pub(super) use axum::response::Response;
pub(super) use campanile::inspect::*;

pub(super) use super::words::{breakable, brief, exit, fires, indented, options};
pub(super) use crate::dashboard::chart::Chart;
pub(super) use crate::dashboard::clock::{OnPage, counted, number, span};
pub(super) use crate::dashboard::tone::{Tone, Toned};
pub(super) use crate::dashboard::view::{View, render};
pub(super) use crate::problem::Result;
