//! Who has been let in.

use std::sync::Arc;

use axum::http::request::Parts;

/// Someone who has been let in. Their actions are recorded under their name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operator {
    pub(crate) name: Arc<str>,
    pub(crate) may_act: bool,
}

impl Operator {
    /// Someone who may see and do everything.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), may_act: true }
    }

    /// Someone who may see everything, arguments and output included, and change nothing.
    pub fn read_only(name: &str) -> Self {
        Self { name: name.into(), may_act: false }
    }

    /// Whom the guard has let in.
    pub(crate) fn of(request: &Parts) -> &Self {
        request.extensions.get().expect("every route that asks is behind a guard")
    }
}
