//! Every rule, as a pure function of state and a given `now`.
//!
//! The rules that change things work on a [`WorkingSet`]: the records that one transaction has read.

pub(crate) mod alerts;
mod backfill;
pub(crate) mod batch;
pub(crate) mod check_in;
pub(crate) mod chores;
pub(crate) mod claim;
mod cluster;
mod debounce;
pub(crate) mod declared;
pub(crate) mod dispatch;
pub(crate) mod edit;
pub(crate) mod every_node;
pub(crate) mod finish;
pub(crate) mod follow;
pub(crate) mod gates;
pub(crate) mod handover;
pub(crate) mod history;
pub(crate) mod hold;
pub(crate) mod inbox;
pub(crate) mod kinds;
pub(crate) mod limits;
pub(crate) mod line;
pub(crate) mod membership;
pub(crate) mod misfire;
pub(crate) mod notices;
pub(crate) mod occurrences;
pub(crate) mod output;
mod overlap;
pub(crate) mod pause;
pub(crate) mod paused;
mod periods;
pub(crate) mod pipeline;
mod rate;
pub(crate) mod reanchor;
pub(crate) mod reinstate;
pub(crate) mod request;
pub(crate) mod reservations;
pub(crate) mod retirement;
pub(crate) mod retry;
pub(crate) mod route;
pub(crate) mod runs;
#[cfg(test)]
pub(crate) mod samples;
pub(crate) mod service;
pub(crate) mod share;
mod step_ends;
pub(crate) mod steps;
pub(crate) mod succession;
pub(crate) mod takeover;
pub(crate) mod tally;
#[cfg(test)]
mod tests;
pub(crate) mod ties;
pub(crate) mod triggers;
pub(crate) mod trim;
pub(crate) mod turns;
pub(crate) mod unique;
pub(crate) mod untie;
mod working_set;

pub(crate) use cluster::ClusterState;
pub(crate) use working_set::{Subject, WorkingSet};
