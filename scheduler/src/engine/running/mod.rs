//! The runs in progress on this node, and the handlers that they call.

pub(crate) mod call;
pub(crate) mod context;
pub(crate) mod handler;
pub(crate) mod middleware;
pub(crate) mod pulse;
mod recent;
pub(crate) mod result;
pub(crate) mod run;
pub(crate) mod runs;
