//! Coming fires, for people to check.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::Time;
use serde::{Deserialize, Serialize};

use super::series::Series;
use super::text::clock;
use super::units::{DAY, SECOND, Seconds, Wall, floor, second_of_day, time_of};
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
        self.upcoming(cursor).map(move |at| {
            let second = floor(at).div_euclid(SECOND);
            let note = self.clock_change(cursor, second, previous.replace(second));
            Fire { at, due: self.due(at), note }
        })
    }

    fn clock_change(
        &self,
        cursor: Cursor,
        at: Seconds,
        previous: Option<Seconds>,
    ) -> Option<ClockChange> {
        let zone = &self.timing.zone;
        let period = zone.period(at);
        let wall = at + period.offset;
        let stopped = period.start + period.previous_offset;

        // The first time, from where the old clock stopped, that the schedule pins to the clock.
        let daily = |time: Wall| stopped + (time - stopped).rem_euclid(DAY);
        let pinned = match &self.series {
            Series::Cron(fields) if !fields.wall_clock => fields.next_wall(stopped),
            Series::Days(_) | Series::Months(_) => {
                Some(daily(zone.wall(cursor.anchor.div_euclid(SECOND))))
            }
            Series::Window(window) if at == period.start => {
                Some(daily(second_of_day(window.opens)))
            }
            _ => None,
        };
        match (pinned, &self.series) {
            (Some(time), _) if at == period.start && time < wall => {
                Some(ClockChange::Skipped(time_of(time)))
            }
            (None, Series::Cron(_)) if wall < stopped => {
                Some(ClockChange::SecondPass(time_of(wall)))
            }
            (None, _) | (_, Series::Window(_)) => {
                let same_series = |previous: &Seconds| match self.series {
                    Series::Window(_) => {
                        zone.wall(*previous).div_euclid(DAY) == wall.div_euclid(DAY)
                    }
                    Series::Cron(_) => at - previous < DAY,
                    _ => true,
                };
                let moved = period.offset - zone.period(previous.filter(same_series)?).offset;
                (moved != 0).then_some(ClockChange::Shifted(moved as i32))
            }
            (Some(_), _) => {
                let comes_again = wall >= period.end + zone.period(period.end).offset;
                comes_again.then(|| ClockChange::FirstPassOnly(time_of(wall)))
            }
        }
    }
}
