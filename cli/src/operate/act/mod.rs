//! The commands that change something.

pub(super) mod backfill;
pub(super) mod batches;
pub(super) mod calendar;
pub(super) mod cluster;
pub(super) mod dead;
pub(super) mod define;
pub(super) mod delete;
mod doubts;
pub(super) mod enqueue;
pub(super) mod pause;
pub(super) mod retention;
pub(super) mod run;
pub(super) mod transfer;
pub(super) mod waiting;
