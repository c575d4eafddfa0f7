//! The kinds of schedule.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::text::{clock, quoted, serde_as_text};
use super::{
    BusinessDay, Cron, DailyWindow, IntoCron, IntoInstant, Rrule, ScheduleError, duration_text,
    format_duration,
};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
const LONGEST_INTERVAL_DAYS: u64 = 36_600;

/// A pattern of instants.
///
/// As JSON it is an object with one key: `{"cron": "0 9 * * MON"}`, `{"every": {"interval": "90s"}}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Schedule {
    /// Whenever the zone's clock matches an expression.
    Cron(Cron),
    /// Once.
    At(Timestamp),
    /// At a fixed interval of elapsed time, which keeps its phase however long the runs take.
    Every {
        /// The time between fires.
        #[serde(with = "duration_text")]
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        interval: Duration,
        /// How many fires follow the first, or `None` for no limit. Beats that are skipped or
        /// excluded count too.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repeat: Option<u32>,
    },
    /// Every so many days, weeks, months or years, at the wall-clock time of the start.
    ///
    /// Steps count from the start, so 31 January is followed by 28 February and 31 March.
    CalendarInterval {
        /// How many units lie between fires.
        count: u32,
        /// The unit.
        unit: CalendarUnit,
    },
    /// In steps through a window of each day.
    DailyWindow(Box<DailyWindow>),
    /// A fixed delay after the previous run has ended.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    AfterRun(#[serde(with = "duration_text")] Duration),
    /// By a recurrence rule of RFC 5545.
    Rrule(Rrule),
    /// On the nth day of each month, quarter or year that the calendar allows.
    BusinessDay(BusinessDay),
}

impl Schedule {
    /// By a cron expression.
    pub fn cron(expression: impl IntoCron) -> Result<Self, ScheduleError> {
        expression.into_cron().map(Self::Cron)
    }

    /// By a recurrence rule, such as `FREQ=WEEKLY;BYDAY=MO,TH`.
    pub fn rrule(text: impl AsRef<str>) -> Result<Self, ScheduleError> {
        text.as_ref().parse().map(Self::Rrule)
    }

    /// Once, at an instant.
    pub fn at(instant: impl IntoInstant) -> Result<Self, ScheduleError> {
        instant.into_instant().map(Self::At)
    }

    /// At a fixed interval, without end.
    pub fn every(interval: Duration) -> Self {
        Self::Every { interval, repeat: None }
    }

    /// At a fixed interval, once and then `repeat` more times.
    pub fn repeating(interval: Duration, repeat: u32) -> Self {
        Self::Every { interval, repeat: Some(repeat) }
    }

    /// Every `count` days, weeks, months or years, keeping the wall-clock time.
    pub fn calendar_interval(count: u32, unit: CalendarUnit) -> Self {
        Self::CalendarInterval { count, unit }
    }

    /// A fixed delay after each run ends.
    pub fn after_run(delay: Duration) -> Self {
        Self::AfterRun(delay)
    }

    /// How many fires follow the first, if the schedule has such a count.
    pub fn repeat(&self) -> Option<u32> {
        match self {
            Self::Every { repeat, .. } => *repeat,
            Self::DailyWindow(window) => window.repeat,
            _ => None,
        }
    }

    /// The schedule in English, with any `H` worked out for the trigger's key.
    pub fn describe(&self, key: &str) -> String {
        let pattern = match self {
            Self::Cron(cron) => cron.for_key(key).describe(),
            Self::At(instant) => format!("once at {instant}"),
            Self::Every { interval, .. } => format!("every {}", format_duration(*interval)),
            Self::CalendarInterval { count: 1, unit } => format!("every {unit}"),
            Self::CalendarInterval { count, unit } => format!("every {count} {unit}s"),
            Self::DailyWindow(window) => format!(
                "every {} from {} to {} {}",
                format_duration(window.interval),
                clock(window.opens),
                clock(window.closes),
                match window.weekdays.is_all() {
                    true => "every day".into(),
                    false => format!("on {}", window.weekdays.describe()),
                }
            ),
            Self::AfterRun(delay) => format!("{} after each run ends", format_duration(*delay)),
            Self::Rrule(rrule) => rrule.describe(),
            Self::BusinessDay(day) => day.describe(),
        };
        match self.repeat() {
            None => pattern,
            Some(0) => format!("{pattern}, once only"),
            Some(repeat) => format!("{pattern}, {} times in all", u64::from(repeat) + 1),
        }
    }

    /// Refuses a step that the arithmetic cannot use.
    pub(super) fn check_interval(&self) -> Result<(), ScheduleError> {
        let (name, interval) = match self {
            Self::Cron(_) | Self::At(_) | Self::Rrule(_) => return Ok(()),
            Self::BusinessDay(day) => return day.check(),
            Self::Every { interval, .. } => ("interval", *interval),
            Self::DailyWindow(window) => ("interval", window.interval),
            Self::AfterRun(delay) => ("delay", *delay),
            Self::CalendarInterval { count, unit } => {
                ("interval", Duration::from_secs(86_400 * unit.fewest_days() * u64::from(*count)))
            }
        };
        if (SHORTEST_INTERVAL..=Duration::from_secs(86_400 * LONGEST_INTERVAL_DAYS))
            .contains(&interval)
        {
            return Ok(());
        }
        let interval = format_duration(interval);
        Err(ScheduleError::new(format!(
            "the {name} is {interval}; it must be from 1ms to 100 years"
        )))
    }
}

impl From<Cron> for Schedule {
    fn from(cron: Cron) -> Self {
        Self::Cron(cron)
    }
}

impl From<Rrule> for Schedule {
    fn from(rrule: Rrule) -> Self {
        Self::Rrule(rrule)
    }
}

impl From<BusinessDay> for Schedule {
    fn from(day: BusinessDay) -> Self {
        Self::BusinessDay(day)
    }
}

impl From<DailyWindow> for Schedule {
    fn from(window: DailyWindow) -> Self {
        Self::DailyWindow(Box::new(window))
    }
}

/// The unit of a [`Schedule::CalendarInterval`]. For hours and less, use [`Schedule::Every`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CalendarUnit {
    /// A day on the wall clock, which may be 23 or 25 hours long.
    Day,
    /// Seven such days.
    Week,
    /// A month. In one that lacks the start's day, its last day fires.
    Month,
    /// Twelve months.
    Year,
}

impl CalendarUnit {
    fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Year => "year",
        }
    }

    fn fewest_days(self) -> u64 {
        match self {
            Self::Day => 1,
            Self::Week => 7,
            Self::Month => 28,
            Self::Year => 365,
        }
    }
}

impl FromStr for CalendarUnit {
    type Err = ScheduleError;

    /// Singular or plural, in any case.
    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let singular = text.strip_suffix(['s', 'S']).unwrap_or(text);
        let mut units = [Self::Day, Self::Week, Self::Month, Self::Year].into_iter();
        units.find(|unit| unit.name().eq_ignore_ascii_case(singular)).ok_or_else(|| {
            let message = format!("unknown unit {}; use day, week, month or year", quoted(text));
            ScheduleError::new(message).at(0..text.len())
        })
    }
}

impl fmt::Display for CalendarUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

serde_as_text!(CalendarUnit, "day, week, month or year");
