//! The choices for an occurrence that a calendar excludes.

use std::fmt;
use std::str::FromStr;

use super::ScheduleError;
use super::text::{quoted, serde_as_text};

/// What becomes of an occurrence that its trigger's calendar excludes.
///
/// A moved occurrence keeps its wall-clock time, and those that land on one instant run once.
///
/// ```
/// use campanile::schedule::{Calendar, Calendars, IfExcluded, Schedule, Timing, Weekdays};
///
/// let calendars = Calendars::from_iter([("closed", Calendar::weekly(Weekdays::WEEKEND))]);
/// let month_end = Timing::new(Schedule::cron("0 0 9 L * ?")?).calendar("closed");
/// let timing = month_end.if_excluded(IfExcluded::Previous);
/// let table = timing.table("report", &calendars)?;
/// let fire = table.preview("2027-01-01T00:00:00Z".parse()?).next().unwrap();
/// assert_eq!(fire.at.to_string(), "2027-01-29T09:00:00Z");
/// assert_eq!(fire.nominal, Some("2027-01-31T09:00:00Z".parse()?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum IfExcluded {
    /// `skip`: it is dropped.
    #[default]
    Skip,
    /// `previous`: it moves to the nearest allowed day before.
    Previous,
    /// `next`: it moves to the nearest allowed day after.
    Next,
}

impl IfExcluded {
    /// Its name in files, JSON and listings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Skip => "skip",
            Self::Previous => "previous",
            Self::Next => "next",
        }
    }

    pub(super) fn is_skip(&self) -> bool {
        *self == Self::Skip
    }
}

impl FromStr for IfExcluded {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let mut choices = [Self::Skip, Self::Previous, Self::Next].into_iter();
        choices.find(|choice| choice.name() == text).ok_or_else(|| {
            let message = format!("unknown choice {}; use skip, previous or next", quoted(text));
            ScheduleError::new(message).at(0..text.len())
        })
    }
}

impl fmt::Display for IfExcluded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

serde_as_text!(IfExcluded, "skip, previous or next");
