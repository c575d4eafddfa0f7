//! The HTTP API and the dashboard: over loopback, in a browser, and from the binary.

mod api;
mod browser;
mod chromium;
mod daemon;
mod guards;
mod limits;
mod pages;
#[path = "../suite/daemon/sandbox.rs"]
#[allow(dead_code, reason = "the daemon's tests use the rest")]
mod sandbox;
mod site;
mod verdict;
mod workflows;
