//! A parsed expression, and the search for its next match.

use crate::schedule::units::{
    ALL_SIXTY, DAY, Day, END_OF_DAYS, FIVE_WEEKS, Seconds, Wall, date_of, weekday_of,
};
use crate::schedule::{Zone, clock_rule};

pub(super) const FIRST_YEAR: u32 = 1970;
pub(super) const LAST_YEAR: u32 = 2199;
pub(super) const ALL_HOURS: u32 = (1 << 24) - 1;
pub(super) const ALL_DAYS: u32 = !1;
pub(super) const ALL_MONTHS: u16 = 0b1_1111_1111_1110;
const ALL_WEEKDAYS: u8 = 0b111_1111;

/// Each field as a set in which bit `n` stands for the value `n`. None is empty.
#[derive(Clone, PartialEq, Eq)]
pub(in crate::schedule) struct Fields {
    pub(super) seconds: u64,
    pub(super) minutes: u64,
    pub(super) hours: u32,
    pub(super) days: MonthDays,
    pub(super) months: u16,
    pub(super) weekdays: WeekDays,
    /// Unix's rule for two restricted day fields: a day may match either.
    pub(super) either_day: bool,
    /// Bit 0 is 1970. `None` is every year.
    pub(super) years: Option<[u64; 4]>,
    pub(super) hashed: bool,
    /// Whether it fires whenever the clock shows a match, or else once for each matching time.
    pub wall_clock: bool,
}

/// The day-of-month field: the union of five kinds of term.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct MonthDays {
    /// `n`
    pub plain: u32,
    /// `L-n`
    pub before_last: u32,
    /// `nW`
    pub near: u32,
    /// `L-nW`
    pub near_before_last: u32,
    /// `LW-n`
    pub before_last_weekday: u32,
}

/// The weekday field: the union of three kinds of term. In each set, Sunday is bit 0.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct WeekDays {
    /// `FRI`
    pub every: u8,
    /// `FRI#1` to `FRI#5`
    pub nth: [u8; 5],
    /// `FRIL`
    pub last: u8,
}

impl Fields {
    /// `* * * * * ?`
    pub(super) fn every_second() -> Self {
        Self {
            seconds: ALL_SIXTY,
            minutes: ALL_SIXTY,
            hours: ALL_HOURS,
            days: MonthDays { plain: ALL_DAYS, ..MonthDays::default() },
            months: ALL_MONTHS,
            weekdays: WeekDays::ALL,
            either_day: false,
            years: None,
            hashed: false,
            wall_clock: true,
        }
    }

    /// The first fire strictly after `after`, under the rule for clock changes.
    pub fn next_after(&self, after: Seconds, zone: &Zone) -> Option<Seconds> {
        clock_rule::next_fire(after, zone, self.wall_clock, |wall| self.next_wall(wall))
    }

    pub fn matches_every_day(&self) -> bool {
        self.any_day() && self.months == ALL_MONTHS && self.years.is_none()
    }

    pub fn names_years(&self) -> bool {
        self.years.is_some()
    }

    pub(super) fn covers_all_hours(&self) -> bool {
        self.hours == ALL_HOURS
    }

    /// The first matching wall-clock time at or after `from`.
    pub fn next_wall(&self, from: Wall) -> Option<Wall> {
        let from = from.max(0);
        let today = from / DAY;
        let later_today = self.next_time((from % DAY) as u32);
        let day = self.next_day(today + i64::from(later_today.is_none()))?;
        let time = later_today.filter(|_| day == today).unwrap_or_else(|| self.first_time());
        Some(day * DAY + i64::from(time))
    }

    pub fn matches_day(&self, day: Day) -> bool {
        let date = date_of(day);
        let (year, month, number) = (date.year() as u32, date.month() as u32, date.day() as u32);
        (0..END_OF_DAYS).contains(&day)
            && self.matches_month(year, month)
            && self.days_in(day + 1 - i64::from(number), month_length(year, month)) >> number & 1
                == 1
    }

    /// If a second of the day matches, a later one before which every second does.
    pub fn matches_until(&self, time: u32) -> Option<u32> {
        let (hour, minute, second) = (time / 3600, time / 60 % 60, time % 60);
        let hours = (self.hours >> hour).trailing_ones();
        let minutes = (self.minutes >> minute).trailing_ones();
        let seconds = (self.seconds >> second).trailing_ones();
        if hours == 0 || minutes == 0 || seconds == 0 {
            None
        } else if self.seconds != ALL_SIXTY {
            Some(time + seconds)
        } else if self.minutes != ALL_SIXTY {
            Some(hour * 3600 + (minute + minutes) * 60)
        } else {
            Some((hour + hours) * 3600)
        }
    }

    fn first_time(&self) -> u32 {
        self.hours.trailing_zeros() * 3600
            + self.minutes.trailing_zeros() * 60
            + self.seconds.trailing_zeros()
    }

    fn next_time(&self, from: u32) -> Option<u32> {
        let (hour, minute, second) = (from / 3600, from / 60 % 60, from % 60);
        let first_second = self.seconds.trailing_zeros();
        if self.hours >> hour & 1 == 1 {
            if self.minutes >> minute & 1 == 1
                && let Some(second) = next_bit(self.seconds, second)
            {
                return Some(hour * 3600 + minute * 60 + second);
            }
            if let Some(minute) = next_bit(self.minutes, minute + 1) {
                return Some(hour * 3600 + minute * 60 + first_second);
            }
        }
        let hour = next_bit(self.hours.into(), hour + 1)?;
        Some(hour * 3600 + self.minutes.trailing_zeros() * 60 + first_second)
    }

    fn next_day(&self, from: Day) -> Option<Day> {
        if from >= END_OF_DAYS {
            return None;
        }
        if self.matches_every_day() {
            return Some(from);
        }
        let date = date_of(from);
        let (mut year, mut month) = (date.year() as u32, date.month() as u32);
        let mut earliest = date.day() as u32;
        let mut first = from + 1 - i64::from(earliest);
        while year <= LAST_YEAR {
            let length = month_length(year, month);
            if self.matches_month(year, month)
                && let Some(number) = next_bit(self.days_in(first, length), earliest)
            {
                return Some(first + i64::from(number) - 1);
            }
            (first, earliest) = (first + i64::from(length), 1);
            (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
        }
        None
    }

    /// Whether the two day fields together leave no day out.
    pub(super) fn any_day(&self) -> bool {
        let (days, weekdays) = (self.days.plain == ALL_DAYS, self.any_weekday());
        if self.either_day { days || weekdays } else { days && weekdays }
    }

    pub(super) fn any_weekday(&self) -> bool {
        self.weekdays.every == ALL_WEEKDAYS
    }

    pub(super) fn matches_year(&self, year: u32) -> bool {
        let bit = (year - FIRST_YEAR) as usize;
        self.years.as_ref().is_none_or(|years| years[bit / 64] >> (bit % 64) & 1 == 1)
    }

    fn matches_month(&self, year: u32, month: u32) -> bool {
        self.months >> month & 1 == 1 && self.matches_year(year)
    }

    /// The matching days of the month that begins on `first`.
    fn days_in(&self, first: Day, length: u32) -> u64 {
        let first_weekday = weekday_of(first);
        let by_weekday = self.weekdays.in_month(first_weekday, length);
        let by_number = self.days.in_month(first_weekday, length);
        let days = if self.either_day { by_number | by_weekday } else { by_number & by_weekday };
        days & whole_month(length)
    }
}

impl WeekDays {
    pub const ALL: Self = Self { every: ALL_WEEKDAYS, nth: [0; 5], last: 0 };

    fn in_month(self, first_weekday: u32, length: u32) -> u64 {
        const ONE_WEEK: u64 = ALL_WEEKDAYS as u64;

        let each = |weekdays: u8| {
            let twice = u64::from(weekdays) << 7 | u64::from(weekdays);
            ((twice >> first_weekday & ONE_WEEK) * FIVE_WEEKS) << 1
        };
        let mut days = each(self.every) | each(self.last) & ONE_WEEK << (length - 6);
        if self.nth != [0; 5] {
            for (week, weekdays) in self.nth.into_iter().enumerate() {
                days |= each(weekdays) & ONE_WEEK << (7 * week + 1);
            }
        }
        days
    }
}

impl MonthDays {
    fn in_month(self, first_weekday: u32, length: u32) -> u64 {
        if self.before_last | self.near | self.near_before_last | self.before_last_weekday == 0 {
            return self.plain.into();
        }
        let from_last = |offsets: u32| offsets.reverse_bits() >> (31 - length);
        let mut days = u64::from(self.plain | from_last(self.before_last));
        let mut near =
            u64::from(self.near | from_last(self.near_before_last)) & whole_month(length);
        while let Some(day) = next_bit(near, 0) {
            near &= near - 1;
            days |= 1
                << match (first_weekday + day - 1) % 7 {
                    6 if day == 1 => 3,
                    6 => day - 1,
                    0 if day == length => day - 2,
                    0 => day + 1,
                    _ => day,
                };
        }
        let last_weekday = match (first_weekday + length - 1) % 7 {
            6 => length - 1,
            0 => length - 2,
            _ => length,
        };
        // As in Quartz.NET, an offset that would leave the month stops at its first day.
        let mut offsets = u64::from(self.before_last_weekday);
        while let Some(offset) = next_bit(offsets, 0) {
            offsets &= offsets - 1;
            days |= 1 << last_weekday.saturating_sub(offset).max(1);
        }
        days
    }
}

fn whole_month(length: u32) -> u64 {
    (2 << length) - 2
}

fn month_length(year: u32, month: u32) -> u32 {
    match month {
        2 if year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400)) => {
            29
        }
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

fn next_bit(set: u64, from: u32) -> Option<u32> {
    let rest = set >> from;
    (rest != 0).then(|| from + rest.trailing_zeros())
}
