//! Holds a cluster to its promises under faults.
//!
//! [`simulate`] plays a few minutes in the life of a cluster, with the real engine, in virtual time
//! and all from one seed. It yields a [`History`](history::History), and [`check`] says which
//! promises that breaks. The checker knows nothing of the simulation, so a history of real
//! processes can be given to it too.

mod check;
mod cluster;
pub mod graphs;
pub mod history;
pub mod pipelines;
mod readout;

pub use check::{Forgotten, Promise, Violation, check};
pub use cluster::{Options, Played, Sabotage, simulate};
pub use readout::read_records;
