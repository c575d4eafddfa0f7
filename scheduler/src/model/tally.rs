use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Moment, RecordId, Space};

/// The totals of one hour, by minutes since 1970. All nodes add to the same record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally(pub BTreeMap<i64, Totals>);

/// Runs added up. Lengths of time are in microseconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub runs: u64,
    pub failures: u64,
    pub missed: u64,
    /// How many of the runs have a lateness.
    pub timed: u64,
    pub lateness: u64,
    pub max_lateness: u64,
    pub duration: u64,
}

impl Tally {
    pub fn of(minutes: BTreeMap<i64, Totals>) -> Self {
        Self(minutes)
    }

    pub fn minute_of(at: Moment) -> i64 {
        at.micros().max(0) / 60_000_000
    }

    pub fn start_of(minute: i64) -> Moment {
        Moment::from_micros(minute * 60_000_000)
    }

    /// The record that holds a minute. Ids sort by time.
    pub fn id(minute: i64) -> RecordId {
        RecordId::new(Space::TALLY, format!("{:08}", minute / 60))
    }
}
