//! Recurrence rules, as RFC 5545 defines them.
//!
//! `source` reads the text into `rule`s and `stamp`s. Given a start, a rule becomes a `pattern` of
//! wall-clock times, made of `days` and `times`. `recurrence` turns those into instants.

mod days;
mod describe;
mod pattern;
mod recurrence;
mod rule;
mod source;
mod stamp;
mod times;

pub(super) use pattern::Pattern;
pub(super) use recurrence::Recurrence;
pub(super) use rule::{Frequency, Rule};
pub use source::Rrule;
pub(super) use stamp::Stamp;
