//! One calendar of excluded times.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use jiff::civil::{Date, Time};
use serde::{Deserialize, Serialize};

use super::text::{MONTHS, clock, list, quoted, ranges, serde_as_text};
use super::units::{DAY, Day, Seconds, date_of, second_of_day};
use super::{Cron, ScheduleError, Weekdays, Zone};

/// A description names at most this many dates.
const MOST_NAMED: usize = 5;

/// Times at which the triggers that name this calendar do not fire.
///
/// An excluded occurrence is dropped, unless its trigger says to [move it](super::IfExcluded).
///
/// ```
/// use campanile::schedule::{Calendar, Weekdays};
/// use jiff::civil::date;
///
/// let weekends = Calendar::weekly(Weekdays::WEEKEND).in_zone("Europe/Rome".parse()?);
/// assert_eq!(weekends.describe(), "excludes Saturday and Sunday (Europe/Rome)");
/// let closed = Calendar::holiday([date(2027, 12, 24)]).with_base("weekends");
/// assert_eq!(closed.base(), Some("weekends"));
/// # Ok::<(), campanile::schedule::ScheduleError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Calendar {
    /// What is excluded.
    pub excludes: Exclusion,
    /// The zone of its dates and times, which need not be its triggers'.
    #[serde(default, skip_serializing_if = "Zone::is_utc")]
    pub zone: Zone,
    /// The name of another calendar whose exclusions apply too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Arc<str>>,
    /// A note for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whether its holidays were read from a feed, and so are known only up to the last of them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub feed: bool,
}

/// What a [`Calendar`] excludes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Exclusion {
    /// These dates.
    Holiday(BTreeSet<Date>),
    /// These days of every year.
    Annual(BTreeSet<MonthDay>),
    /// These days (1 to 31) of every month.
    Monthly(BTreeSet<u8>),
    /// These days of every week.
    Weekly(Weekdays),
    /// A range of every day, in whole seconds. It crosses midnight if `to` is before `from`.
    Daily {
        /// The first second of the range.
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        from: Time,
        /// The last second of the range.
        #[cfg_attr(feature = "openapi", schema(value_type = String))]
        to: Time,
        /// Excludes everything but the range.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        inverted: bool,
    },
    /// Every second that the expression matches. `* * 2 * * ?` is the whole hour from 02:00.
    Cron(Cron),
}

impl Calendar {
    /// A calendar in UTC, with no base.
    pub fn new(excludes: Exclusion) -> Self {
        Self { excludes, zone: Zone::utc(), base: None, description: None, feed: false }
    }

    /// Excludes whole dates.
    pub fn holiday(dates: impl IntoIterator<Item = Date>) -> Self {
        Self::new(Exclusion::Holiday(dates.into_iter().collect()))
    }

    /// Excludes the same days every year.
    pub fn annual(days: impl IntoIterator<Item = MonthDay>) -> Self {
        Self::new(Exclusion::Annual(days.into_iter().collect()))
    }

    /// Excludes the same days (1 to 31) every month.
    pub fn monthly(days: impl IntoIterator<Item = u8>) -> Self {
        Self::new(Exclusion::Monthly(days.into_iter().collect()))
    }

    /// Excludes weekdays.
    pub fn weekly(days: Weekdays) -> Self {
        Self::new(Exclusion::Weekly(days))
    }

    /// Excludes a range of every day, both ends included.
    pub fn daily(from: Time, to: Time) -> Self {
        Self::new(Exclusion::Daily { from, to, inverted: false })
    }

    /// Excludes all of every day except a range, both ends of which are allowed.
    pub fn daily_outside(from: Time, to: Time) -> Self {
        Self::new(Exclusion::Daily { from, to, inverted: true })
    }

    /// Excludes every second that an expression matches.
    pub fn cron(expression: Cron) -> Self {
        Self::new(Exclusion::Cron(expression))
    }

    /// Reads its dates and times in this zone.
    #[must_use]
    pub fn in_zone(self, zone: Zone) -> Self {
        Self { zone, ..self }
    }

    /// Also excludes whatever the calendar of this name does.
    #[must_use]
    pub fn with_base(self, name: impl Into<Arc<str>>) -> Self {
        Self { base: Some(name.into()), ..self }
    }

    /// Adds a note for people.
    #[must_use]
    pub fn with_description(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// The name of its base calendar.
    pub fn base(&self) -> Option<&str> {
        self.base.as_deref()
    }

    /// The last date of a [feed](Self::feed). Later holidays are not known to it.
    pub fn last_known_date(&self) -> Option<Date> {
        match &self.excludes {
            Exclusion::Holiday(dates) if self.feed => dates.last().copied(),
            _ => None,
        }
    }

    /// Every setting that is impossible. An empty list of dates is not: it may be filled later.
    pub fn problems(&self) -> Vec<ScheduleError> {
        let messages = match &self.excludes {
            _ if self.feed && self.last_known_date().is_none() => {
                vec!["a feed is a holiday calendar with at least one date".into()]
            }
            Exclusion::Monthly(days) => (days.iter().filter(|day| !(1..=31).contains(*day)))
                .map(|day| format!("a month has no day {day}; days are from 1 to 31"))
                .collect(),
            Exclusion::Weekly(days) if days.is_empty() => {
                vec!["a weekly calendar needs at least one weekday".into()]
            }
            Exclusion::Cron(cron) if cron.is_hashed() => {
                vec!["a calendar is shared by its triggers, so its expression cannot use H".into()]
            }
            _ => Vec::new(),
        };
        messages.into_iter().map(ScheduleError::new).collect()
    }

    /// The calendar in English.
    pub fn describe(&self) -> String {
        let what = match &self.excludes {
            Exclusion::Holiday(dates) => match (dates.first(), dates.last()) {
                (Some(first), Some(last)) if dates.len() > MOST_NAMED => {
                    format!("{} dates from {first} to {last}", dates.len())
                }
                (Some(_), _) => list(dates),
                (None, _) => "no dates".into(),
            },
            Exclusion::Annual(days) if (1..=MOST_NAMED).contains(&days.len()) => {
                let name = |it: &MonthDay| format!("{} {}", it.day, MONTHS[it.month as usize - 1]);
                format!("{} of every year", list(days.iter().map(name)))
            }
            Exclusion::Annual(days) => format!("{} days of every year", days.len()),
            Exclusion::Monthly(days) if days.is_empty() => "no days".into(),
            Exclusion::Monthly(days) => {
                let named =
                    ranges(days.iter().map(|&day| day.into()), " to ", |day| day.to_string());
                let plural = if days.len() == 1 { "" } else { "s" };
                format!("day{plural} {} of every month", list(named))
            }
            Exclusion::Weekly(days) => days.describe(),
            Exclusion::Daily { from, to, inverted } => {
                let but = if *inverted { "all but " } else { "" };
                format!("{but}{} to {} every day", clock(*from), clock(*to))
            }
            Exclusion::Cron(cron) => format!("fires {}", cron.describe()),
        };
        let what = if self.feed { format!("{what} from a feed") } else { what };
        match self.base() {
            Some(base) => format!("excludes {what} ({}), and whatever {base:?} does", self.zone),
            None => format!("excludes {what} ({})", self.zone),
        }
    }

    /// If this calendar alone excludes a second, a later one before which it excludes them all.
    pub(super) fn excluded_until(&self, at: Seconds) -> Option<Seconds> {
        let period = self.zone.period(at);
        let wall = at + period.offset;
        let time = wall.rem_euclid(DAY);
        let until = self.excludes.time_until(time)?;
        self.excludes.applies_on(wall.div_euclid(DAY)).then(|| period.end.min(at + until - time))
    }

    /// A second later than an allowed one, before which this calendar excludes none. It does not
    /// serve for a daily range.
    pub(super) fn allowed_until(&self, at: Seconds) -> Seconds {
        let (wall, day_ends) = (self.zone.wall(at), self.zone.spell_end(at));
        match &self.excludes {
            Exclusion::Cron(cron) if self.applies_on_day_of(at) => cron
                .fields()
                .next_wall(wall)
                .map_or(day_ends, |next| day_ends.min(at + next - wall)),
            _ => day_ends,
        }
    }

    /// Whether what it excludes depends on the date.
    pub(super) fn is_dated(&self) -> bool {
        match &self.excludes {
            Exclusion::Daily { .. } => false,
            Exclusion::Cron(cron) => !cron.fields().matches_every_day(),
            _ => true,
        }
    }

    pub(super) fn names_years(&self) -> bool {
        matches!(&self.excludes, Exclusion::Cron(cron) if cron.fields().names_years())
    }

    pub(super) fn applies_on_day_of(&self, at: Seconds) -> bool {
        self.excludes.applies_on(self.zone.wall(at).div_euclid(DAY))
    }
}

/// Every kind excludes certain times of day on certain days.
impl Exclusion {
    fn applies_on(&self, day: Day) -> bool {
        match self {
            Self::Holiday(dates) => dates.contains(&date_of(day)),
            Self::Annual(days) => days.contains(&date_of(day).into()),
            Self::Monthly(days) => days.contains(&(date_of(day).day() as u8)),
            Self::Weekly(days) => days.has(day),
            Self::Daily { .. } => true,
            Self::Cron(cron) => cron.fields().matches_day(day),
        }
    }

    /// If a second of such a day is excluded, a later one before which all are.
    fn time_until(&self, time: i64) -> Option<i64> {
        match *self {
            Self::Daily { from, to, inverted } => {
                let (from, past) = (second_of_day(from), second_of_day(to) + 1);
                let inside = match from < past {
                    true => (from..past).contains(&time),
                    false => !(past..from).contains(&time),
                };
                let edge = if inside { past } else { from };
                (inside != inverted).then_some(if edge > time { edge } else { DAY })
            }
            Self::Cron(ref cron) => cron.fields().matches_until(time as u32).map(i64::from),
            _ => Some(DAY),
        }
    }
}

/// A day of the year, written `12-25`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MonthDay {
    month: i8,
    day: i8,
}

impl MonthDay {
    /// Fails if no year has such a day.
    pub fn new(month: i8, day: i8) -> Result<Self, ScheduleError> {
        const LEAP_YEAR: i16 = 2000;
        Date::new(LEAP_YEAR, month, day)
            .map(Self::from)
            .map_err(|_| ScheduleError::new(format!("no year has day {day} of month {month}")))
    }
}

impl From<Date> for MonthDay {
    fn from(date: Date) -> Self {
        Self { month: date.month(), day: date.day() }
    }
}

impl FromStr for MonthDay {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let read =
            |(month, day): (&str, &str)| Self::new(month.parse().ok()?, day.parse().ok()?).ok();
        text.split_once('-').and_then(read).ok_or_else(|| {
            let why = "write the month and then the day, as in 12-25";
            ScheduleError::new(format!("bad day of the year {}: {why}", quoted(text)))
                .at(0..text.len())
        })
    }
}

impl fmt::Display for MonthDay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}-{:02}", self.month, self.day)
    }
}

serde_as_text!(MonthDay, "a month and day like \"12-25\"");
