//! Each page asks the client, and hands the answers to its template.

pub(super) mod cluster;
pub(super) mod jobs;
pub(super) mod overview;
mod prelude;
pub(super) mod runs;
pub(super) mod triggers;
mod words;
