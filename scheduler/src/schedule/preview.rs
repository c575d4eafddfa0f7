//! Coming fires, for people to check.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::Time;
use serde::{Deserialize, Serialize};

use super::series::Series;
use super::text::clock;
use super::units::{DAY, SECOND, Seconds, floor, time_of};
use super::{Cursor, Timetable};

/// One coming occurrence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Fire {
    /// Its scheduled instant.
    pub at: Timestamp,
    /// When it is to start: the same, plus any jitter.
    pub due: Timestamp,
    /// What a clock change does to it, if anything.
    pub note: Option<ClockChange>,
    /// The instant that it was moved from, because the calendar excludes that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nominal: Option<Timestamp>,
}

impl Fire {
    /// What is unusual about it, in a few words: a move by the calendar, or a clock change.
    pub fn remark(&self) -> Option<String> {
        let moved = self.nominal.map(|nominal| format!("moved from {nominal}"));
        let remarks = moved.into_iter().chain(self.note.map(|note| note.to_string()));
        remarks.reduce(|first, second| format!("{first}; {second}"))
    }
}

/// How a clock change affects a fire. It displays as a short note.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ClockChange {
    /// The clocks jump over this time of day, so it fires when the gap ends.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    Skipped(Time),
    /// This time of day comes twice, and only the first fires.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    FirstPassOnly(Time),
    /// This time of day has come before, and fires again.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    SecondPass(Time),
    /// The clocks have moved by this many seconds since the previous fire. The schedule goes by
    /// elapsed time, so its wall-clock times move with them.
    Shifted(i32),
}

impl fmt::Display for ClockChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Skipped(time) => {
                write!(f, "the clocks skip {}, so this fires when the gap ends", clock(time))
            }
            Self::FirstPassOnly(time) => {
                write!(f, "the clocks show {} twice, and only the first fires", clock(time))
            }
            Self::SecondPass(time) => {
                write!(f, "the clocks show {} for the second time, and it fires again", clock(time))
            }
            Self::Shifted(seconds) => {
                let way = if seconds > 0 { "forward" } else { "back" };
                let by = std::time::Duration::from_secs(seconds.unsigned_abs().into());
                write!(f, "the clocks have gone {way} by {}", super::format_duration(by))
            }
        }
    }
}

impl<'a> Timetable<'a> {
    /// The fires strictly after an instant, for a trigger that is first stored at that instant.
    ///
    /// A fixed delay has only one, since the rest depend on how long the runs take.
    pub fn preview(&self, after: Timestamp) -> impl Iterator<Item = Fire> + use<'_, 'a> {
        let (cursor, _) = self.skip_through(self.begin(after), after);
        self.preview_from(cursor)
    }

    /// The fires of a stored trigger, from its cursor on.
    pub(crate) fn preview_from(&self, cursor: Cursor) -> impl Iterator<Item = Fire> + use<'_, 'a> {
        let mut previous = None;
        self.cursors(cursor).map(move |(cursor, at)| {
            let second = floor(at).div_euclid(SECOND);
            let note = self.clock_change(cursor, second, previous.replace(second));
            Fire { at, due: self.due(at), note, nominal: self.nominal(cursor, at) }
        })
    }

    fn clock_change(
        &self,
        cursor: Cursor,
        at: Seconds,
        previous: Option<Seconds>,
    ) -> Option<ClockChange> {
        let (zone, series) = (self.timing.effective_zone(), &self.series);
        let period = zone.period(at);
        let wall = at + period.offset;
        if let Some(time) = series.skipped_time(at, cursor, zone) {
            return Some(ClockChange::Skipped(time_of(time)));
        }
        let same_series = match series {
            _ if series.follows_wall_clock() && wall < period.start + period.previous_offset => {
                return Some(ClockChange::SecondPass(time_of(wall)));
            }
            _ if series.follows_wall_clock() => previous.filter(|previous| at - previous < DAY),
            Series::Window(_) => {
                previous.filter(|&it| zone.wall(it).div_euclid(DAY) == wall.div_euclid(DAY))
            }
            Series::At(_) | Series::Every { .. } | Series::AfterRun(_) => previous,
            _ => {
                let comes_again = wall >= period.end + zone.period(period.end).offset;
                return comes_again.then(|| ClockChange::FirstPassOnly(time_of(wall)));
            }
        };
        let moved = period.offset - zone.period(same_series?).offset;
        (moved != 0).then_some(ClockChange::Shifted(moved as i32))
    }
}
