//! Fixtures for testing campanile on real databases, processes and faulty networks.
//!
//! [`on_backends!`] runs a test on each [`Backend`], which gives it an empty [`Database`]. A test
//! of faults takes a [`Server`] of its own, or puts a [`Relay`] before the shared one. Fixtures
//! panic when they fail, and leave nothing behind however the test process ends.

mod authority;
mod backend;
mod database;
mod faketime;
mod port;
mod relay;
mod replicated;
mod server;
mod validators;
mod wait;

pub use authority::{Authority, Issued};
pub use backend::Backend;
pub use database::Database;
pub use faketime::Faketime;
pub use port::Port;
pub use relay::Relay;
pub use replicated::{Replicated, Replication};
pub use server::Server;
pub use validators::python;
pub use wait::{Answer, PATIENCE, eventually};
