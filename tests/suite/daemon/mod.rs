//! The daemon and its files, through the real binary.

mod check;
mod cluster;
mod commands;
mod connections;
mod cron_next;
mod crontabs;
mod deploy;
mod descriptors;
mod environment;
mod example;
mod folders;
mod forgetting;
mod hooks;
mod http;
mod kinds;
mod languages;
mod limits;
mod log;
mod output;
mod reordering;
pub(crate) mod sandbox;
mod signals;
mod tls;
mod watchdog;
mod zones;
