//! The HTTP API and the dashboard: over loopback, in a browser, and from the binary.

mod api;
mod browser;
mod chromium;
mod cluster;
mod daemon;
mod guards;
mod limits;
mod pages;
mod questions;
#[path = "../suite/daemon/sandbox.rs"]
#[allow(dead_code, reason = "the daemon's tests use the rest")]
mod sandbox;
mod site;
mod truth;
mod verdict;
mod workflows;
