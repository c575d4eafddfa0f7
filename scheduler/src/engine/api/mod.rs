//! What programs call.

pub(crate) mod builder;
mod extensions;
pub(crate) mod health;
pub(crate) mod scheduler;
pub(crate) mod signals;
mod start;
pub mod testing;
