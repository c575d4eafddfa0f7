//! iCalendar's dates and date-times.

use std::fmt;

use jiff::civil::{Date, Time};

use crate::schedule::Zone;
use crate::schedule::text::{clock, quoted};
use crate::schedule::units::{DAY, Day, Seconds, Wall, date_of, day_of, second_of_day, time_of};

#[derive(Clone, PartialEq, Eq)]
pub(in crate::schedule) enum Stamp {
    /// `20270301`
    Date(Day),
    /// `20270301T090000`, on the clock of whoever reads it.
    Floating(Wall),
    /// The same behind a `TZID`, or with a `Z` for UTC.
    Zoned(Wall, Zone),
}

impl Stamp {
    /// `zone` is the `TZID` of its line.
    pub fn parse(text: &str, zone: Option<&Zone>) -> Result<Self, String> {
        Self::read(text, zone).ok_or_else(|| {
            format!(
                "bad date {}: write 20270301, 20270301T090000 or 20270301T090000Z",
                quoted(text)
            )
        })
    }

    fn read(text: &str, zone: Option<&Zone>) -> Option<Self> {
        let digits = |text: &str, count: usize| {
            let sound = text.len() == count && text.bytes().all(|byte| byte.is_ascii_digit());
            let number: i32 = text.parse().ok().filter(|_| sound)?;
            Some((number / 10_000, (number / 100 % 100) as i8, (number % 100) as i8))
        };
        let (date, time) = match text.split_once(['T', 't']) {
            Some((date, time)) => (date, Some(time)),
            None => (text, None),
        };
        let (year, month, day) = digits(date, 8)?;
        let day = day_of(Date::new(year as i16, month, day).ok()?);
        let Some(time) = time else { return Some(Self::Date(day)) };
        let (time, zone) = match time.strip_suffix(['Z', 'z']) {
            Some(time) => (time, Some(Zone::utc())),
            None => (time, zone.cloned()),
        };
        let (hour, minute, second) = digits(time, 6)?;
        let wall = day * DAY + second_of_day(Time::new(hour as i8, minute, second, 0).ok()?);
        Some(zone.map_or(Self::Floating(wall), |zone| Self::Zoned(wall, zone)))
    }

    /// The time as it is written, with midnight for a date.
    pub fn written(&self) -> Wall {
        match *self {
            Self::Date(day) => day * DAY,
            Self::Floating(wall) | Self::Zoned(wall, _) => wall,
        }
    }

    /// Its instant for a reader in `zone`.
    pub fn instant(&self, zone: &Zone) -> Seconds {
        match self {
            Self::Zoned(wall, own) => own.resolve(*wall),
            _ => zone.resolve(self.written()),
        }
    }

    /// Its time on the clock of `zone`, even if that clock skips it.
    pub fn wall(&self, zone: &Zone) -> Wall {
        match self {
            Self::Zoned(_, own) if own != zone => zone.wall(self.instant(zone)),
            _ => self.written(),
        }
    }

    /// The last second that it covers, which for a date is the end of the day.
    pub fn last_second(&self, zone: &Zone) -> Seconds {
        match self {
            Self::Date(day) => zone.resolve((day + 1) * DAY) - 1,
            _ => self.instant(zone),
        }
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let date = date_of(self.written().div_euclid(DAY));
        match self {
            Self::Date(_) => write!(f, "{date}"),
            Self::Floating(wall) => write!(f, "{date} {}", clock(time_of(*wall))),
            Self::Zoned(wall, zone) => write!(f, "{date} {} {zone}", clock(time_of(*wall))),
        }
    }
}
