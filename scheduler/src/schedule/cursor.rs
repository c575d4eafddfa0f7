//! Places on a timetable.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::units::{Micros, instant};

/// How far a trigger has got. Only its [`Timetable`](super::Timetable) moves it.
///
/// It is stored by position, so fields and variants keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub(super) position: Position,
    /// Slot 0 of an interval, which gives the phase. Other schedules leave it at zero.
    pub(super) anchor: Micros,
    /// How much of a repeat count was used up before the anchor, when a misfire moved it.
    pub(super) spent: u32,
    /// Fires so far. Only schedules with a repeat count keep it.
    pub(super) fired: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Position {
    RunOut,
    Next(Micros),
    AwaitingRun,
}

impl Cursor {
    pub(super) fn anchored(anchor: Micros) -> Self {
        Self { position: Position::RunOut, anchor, spent: 0, fired: 0 }
    }

    /// The oldest unhandled occurrence. There is none once the schedule has run out, nor while a
    /// fixed delay awaits its run.
    pub(crate) fn next(self) -> Option<Timestamp> {
        self.next_micros().map(instant)
    }

    /// Whether this is a fixed delay that counts from the end of a run still to end.
    pub(crate) fn awaits_run(self) -> bool {
        self.position == Position::AwaitingRun
    }

    pub(crate) fn next_micros(self) -> Option<Micros> {
        match self.position {
            Position::Next(next) => Some(next),
            Position::RunOut | Position::AwaitingRun => None,
        }
    }
}

/// Consecutive occurrences of one trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Stretch {
    /// The earliest.
    pub first: Timestamp,
    /// The latest, which may be the same.
    pub last: Timestamp,
    /// How many there are, or `None` if there are too many to count quickly.
    pub count: Option<u64>,
}
