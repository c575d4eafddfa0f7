//! Each page asks the client, and hands the answers to its template.

pub(super) mod batches;
pub(super) mod cluster;
mod graph;
pub(super) mod jobs;
pub(super) mod near;
pub(super) mod output;
pub(super) mod overview;
pub(super) mod pipelines;
mod prelude;
pub(super) mod runs;
pub(super) mod triggers;
pub(super) mod words;
