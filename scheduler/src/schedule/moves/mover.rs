//! What the ways to land have in common.

use crate::schedule::Zone;
use crate::schedule::calendars::Chain;
use crate::schedule::units::{DAY, Micros, SECOND};

/// An occurrence that has no allowed day within this many is dropped.
pub(super) const MOST_DAYS: i64 = 366;
/// No move is as long as this, whatever the zone's offsets.
pub(in crate::schedule) const REACH: Micros = (MOST_DAYS + 2) * DAY * SECOND;

pub(in crate::schedule) trait Mover {
    fn setting(&self) -> &Setting<'_>;

    /// The first nominal instant strictly after `after`.
    fn nominal_after(&self, after: Micros) -> Option<Micros>;

    /// Where the occurrence of a nominal instant fires, unless it is dropped.
    fn landing(&self, nominal: Micros) -> Option<Micros>;

    /// The first landing strictly after `after`, and no later than `through`.
    fn landing_after(&self, after: Micros, through: Micros) -> Option<Micros>;

    /// The nominal instants that land on `at`, in any order.
    fn nominals(&self, at: Micros) -> Vec<Micros>;

    /// The wall-clock time that a nominal instant has in the schedule, even if the clocks skip it.
    fn named_time(&self, nominal: Micros) -> Micros;

    /// Where an occurrence at a wall-clock time would land, if no time of day were excluded.
    fn aim(&self, wall: Micros) -> Option<Micros>;

    /// A wall-clock time before which all occurrences land on earlier days than `at`.
    fn first_source(&self, at: Micros) -> Micros;

    /// The latest wall-clock time from which an occurrence could land on `at`.
    fn last_source(&self, at: Micros) -> Micros;
}

/// A timing's zone, calendar and bounds, both of which are included.
#[derive(Clone, Copy)]
pub(in crate::schedule) struct Setting<'a> {
    pub zone: &'a Zone,
    pub chain: Chain<'a>,
    pub start: Micros,
    pub end: Micros,
}

/// Here wall-clock times are in microseconds too, since an interval's beats may lie between seconds.
impl Setting<'_> {
    pub(super) fn allows(&self, at: Micros) -> bool {
        self.chain.excluded_until(at.div_euclid(SECOND)).is_none()
    }

    pub(super) fn wall(&self, at: Micros) -> Micros {
        at + self.zone.period(at.div_euclid(SECOND)).offset * SECOND
    }

    /// The first pass of a time that comes twice, and the end of the gap for one that is skipped.
    pub(super) fn resolve(&self, wall: Micros) -> Micros {
        self.zone.resolve(wall.div_euclid(SECOND)) * SECOND + wall.rem_euclid(SECOND)
    }
}
