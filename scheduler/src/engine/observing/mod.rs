//! Listeners and metrics.

pub(crate) mod events;
pub(crate) mod listeners;
pub(crate) mod meters;
pub(crate) mod observer;
