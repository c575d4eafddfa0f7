//! Supervised tasks that last as long as their node, and the work that it starts with.

pub(crate) mod context;
mod gate;
mod keeper;
pub(crate) mod service;
pub(crate) mod supervisor;
