//! What programs call.

pub(crate) mod builder;
mod extensions;
pub(crate) mod health;
pub(crate) mod scheduler;
mod signals;
mod start;
pub mod testing;
