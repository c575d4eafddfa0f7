//! Steps through a window of each day.

use std::time::Duration;

use jiff::civil::Time;
use serde::{Deserialize, Serialize};

use super::text::clock;
use super::units::{DAY, Micros, SECOND, length, second_of_day};
use super::{ScheduleError, Weekdays, Zone, duration_text};

/// Fires when a window opens on each chosen day, and then at every step until it closes.
///
/// Both ends are included and count in whole seconds. Steps are elapsed time, also on a day when
/// the clocks change.
///
/// ```
/// use campanile::schedule::{DailyWindow, Schedule, Weekdays};
/// use jiff::civil::time;
/// use std::time::Duration;
///
/// let office = DailyWindow::new(time(9, 0, 0, 0), time(17, 0, 0, 0), Duration::from_secs(4320));
/// let schedule = Schedule::from(office.on(Weekdays::MON_TO_FRI));
/// assert_eq!(schedule.describe(""), "every 1h12m from 09:00 to 17:00 on Monday to Friday");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DailyWindow {
    /// The first fire of the day.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub opens: Time,
    /// The latest time of day that may fire.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub closes: Time,
    /// The step between fires.
    #[serde(with = "duration_text")]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub interval: Duration,
    /// The days on which the window opens.
    #[serde(default, skip_serializing_if = "Weekdays::is_all")]
    pub weekdays: Weekdays,
    /// How many fires follow the first, in total rather than per day. Only fires that run count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<u32>,
}

impl DailyWindow {
    /// A window that opens every day, without end.
    pub fn new(opens: Time, closes: Time, interval: Duration) -> Self {
        Self { opens, closes, interval, weekdays: Weekdays::ALL, repeat: None }
    }

    /// Opens only on these days.
    #[must_use]
    pub fn on(self, weekdays: Weekdays) -> Self {
        Self { weekdays, ..self }
    }

    /// Ends after this many fires have followed the first.
    #[must_use]
    pub fn repeat(self, repeat: u32) -> Self {
        Self { repeat: Some(repeat), ..self }
    }

    pub(super) fn problems(&self) -> impl Iterator<Item = ScheduleError> {
        let backwards = (self.closes < self.opens).then(|| {
            ScheduleError::new(format!(
                "the daily window closes ({}) before it opens ({}); \
                 to cross midnight, use two triggers",
                clock(self.closes),
                clock(self.opens)
            ))
        });
        let no_days = self.weekdays.is_empty();
        let no_days = no_days.then(|| ScheduleError::new("the daily window has no weekdays"));
        backwards.into_iter().chain(no_days)
    }

    pub(super) fn next_after(&self, after: Micros, zone: &Zone) -> Option<Micros> {
        let step = length(self.interval);
        let today = zone.wall(after.div_euclid(SECOND)).div_euclid(DAY);
        (today..=today + 8).filter(|&day| self.weekdays.has(day)).find_map(|day| {
            let edge = |time| zone.resolve(day * DAY + second_of_day(time)) * SECOND;
            let opens = edge(self.opens);
            let next = opens + ((after - opens).div_euclid(step) + 1).max(0) * step;
            (next <= edge(self.closes)).then_some(next)
        })
    }
}
