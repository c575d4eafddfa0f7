//! Opens the stores that releases have written, in `dumps/`. Every later release must keep this
//! green without a change to them.
//!
//! The tests set the store's clock, so they do the same on any date.

mod contents;
mod format2;
mod growth;
mod read;
mod released;
#[path = "../suite/daemon/sandbox.rs"]
#[allow(dead_code, reason = "the daemon's tests use the rest")]
mod sandbox;
mod views;
mod write;

use std::path::{Path, PathBuf};

use campanile_tests::Backend;

fn dumps() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("stored/dumps")
}

fn file_name(backend: Backend) -> String {
    format!("{backend:?}.sql").to_lowercase()
}
