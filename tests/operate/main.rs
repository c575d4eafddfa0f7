//! The operator's commands, as transcripts of the real binary.
//!
//! After a deliberate change, `INSTA_UPDATE=always` rewrites the snapshots: read their diff.

mod advice;
mod cluster;
mod crontab;
mod desk;
mod limits;
#[path = "../suite/daemon/sandbox.rs"]
#[allow(dead_code, reason = "the daemon's tests use the rest")]
mod sandbox;
mod schedules;
mod scripting;
mod workflows;
