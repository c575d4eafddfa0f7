//! The commands that only look.

pub(super) mod agenda;
pub(super) mod batches;
pub(super) mod dead;
pub(super) mod explain;
pub(super) mod health;
pub(super) mod jobs;
pub(super) mod listing;
pub(super) mod nodes;
pub(super) mod output;
pub(super) mod pipelines;
pub(super) mod runs;
pub(super) mod settings;
pub(super) mod triggers;
pub(super) mod words;
