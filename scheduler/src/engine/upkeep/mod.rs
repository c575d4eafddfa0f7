//! The loops that keep the store tidy and look for trouble. No fire waits for any of them.

pub(crate) mod gauges;
pub(crate) mod output;
mod stand_in;
pub(crate) mod survey;
pub(crate) mod tally;
mod tidy;
pub(crate) mod trim;
pub(crate) mod zone_data;
