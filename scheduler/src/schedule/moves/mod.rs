//! Occurrences whose day a calendar decides.
//!
//! Each has a *nominal* instant, which no calendar changes, and *lands* on the instant at which it
//! fires. `nearest` and `nth` are the two ways to land. `progress` keeps track by nominal instants,
//! so that an edit of the calendar neither doubles nor loses an occurrence.

mod mover;
mod nearest;
mod nth;
mod progress;

pub(super) use mover::{Mover, REACH, Setting};
pub(super) use nearest::NearestDay;
pub(super) use nth::NthDay;

#[cfg(test)]
mod model;
#[cfg(test)]
mod tests;
