//! The nth allowed day of each month, quarter or year.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use jiff::civil::Time;
use serde::{Deserialize, Serialize};

use super::ScheduleError;
use super::month::Month;
use super::text::{clock, ordinal, quoted, serde_as_text};
use super::units::Day;

/// Fires on the nth day of each month, quarter or year that the trigger's calendar allows.
///
/// A day counts if the calendar allows the time of the fire on it. Weekends count too, unless the
/// calendar or one of its bases excludes them.
///
/// ```
/// use campanile::schedule::{BusinessDay, BusinessPeriod, Schedule};
/// use jiff::civil::time;
///
/// let closing = BusinessDay::new(-1, BusinessPeriod::Quarter, time(17, 0, 0, 0));
/// let words = Schedule::from(closing).describe("");
/// assert_eq!(words, "at 17:00 on the last business day of each quarter");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct BusinessDay {
    /// Which day: 1 is the first, and -1 the last. A period with too few has no fire.
    pub nth: i16,
    /// What the days are counted in. The default is a month.
    #[serde(default)]
    pub of: BusinessPeriod,
    /// The time of day, in whole seconds.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub time: Time,
}

impl BusinessDay {
    /// At `time` on the nth allowed day of each period, counted from its end if `nth` is negative.
    pub fn new(nth: i16, of: BusinessPeriod, time: Time) -> Self {
        Self { nth, of, time }
    }

    pub(super) fn check(&self) -> Result<(), ScheduleError> {
        let Self { nth, of, .. } = *self;
        let most = match of {
            BusinessPeriod::Month => 31,
            BusinessPeriod::Quarter => 92,
            BusinessPeriod::Year => 366,
        };
        if (1..=most).contains(&nth.unsigned_abs()) {
            return Ok(());
        }
        Err(ScheduleError::new(format!(
            "a {of} has no business day {nth}; count from 1 to {most}, or from -1 for the last"
        )))
    }

    pub(super) fn describe(&self) -> String {
        let (time, nth) = (clock(self.time), ordinal(self.nth));
        format!("at {time} on the {nth} business day of each {}", self.of)
    }
}

/// What a [`BusinessDay`] is counted in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BusinessPeriod {
    /// A month.
    #[default]
    Month,
    /// Three months, from January, April, July or October.
    Quarter,
    /// A year, from January.
    Year,
}

impl BusinessPeriod {
    fn name(self) -> &'static str {
        match self {
            Self::Month => "month",
            Self::Quarter => "quarter",
            Self::Year => "year",
        }
    }

    /// The days of the period that a day lies in.
    pub(super) fn around(self, day: Day) -> Range<Day> {
        let months = match self {
            Self::Month => 1,
            Self::Quarter => 3,
            Self::Year => 12,
        };
        let first = Month::of(day).0.div_euclid(months) * months;
        Month(first).first_day()..Month(first + months).first_day()
    }
}

impl FromStr for BusinessPeriod {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let mut periods = [Self::Month, Self::Quarter, Self::Year].into_iter();
        periods.find(|period| period.name().eq_ignore_ascii_case(text)).ok_or_else(|| {
            let message = format!("unknown period {}; use month, quarter or year", quoted(text));
            ScheduleError::new(message).at(0..text.len())
        })
    }
}

impl fmt::Display for BusinessPeriod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

serde_as_text!(BusinessPeriod, "month, quarter or year");
