//! The tests that need more than one crate, in one program so that they link once.

mod conformance;
mod daemon;
mod fixtures;
mod sql;
