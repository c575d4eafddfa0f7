//! The commands that change something.

pub(super) mod backfill;
pub(super) mod calendar;
pub(super) mod cluster;
pub(super) mod define;
pub(super) mod delete;
pub(super) mod enqueue;
pub(super) mod pause;
