//! Holds the manual to the product: its code, its files, its commands and its links.

mod blocks;
mod code;
mod commands;
mod examples;
mod limits;
mod links;
mod page;
mod recipes;
#[path = "../suite/daemon/sandbox.rs"]
#[allow(dead_code, reason = "the daemon's tests use the rest")]
mod sandbox;
mod terminal;
mod tutorials;
mod workflows;
