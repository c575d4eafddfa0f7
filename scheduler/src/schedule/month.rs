//! Months and years as stretches of days.

use super::units::{Day, date_of};

/// A month, counted from January of the year 0.
#[derive(Clone, Copy)]
pub(super) struct Month(pub i64);

impl Month {
    pub fn of(day: Day) -> Self {
        let date = date_of(day);
        Self(i64::from(date.year()) * 12 + i64::from(date.month()) - 1)
    }

    pub fn january(year: i64) -> Self {
        Self(year * 12)
    }

    pub fn year(self) -> i64 {
        self.0.div_euclid(12)
    }

    /// January is 1.
    pub fn number(self) -> u32 {
        self.0.rem_euclid(12) as u32 + 1
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn first_day(self) -> Day {
        const MARCH_OF_YEAR_0: Day = -719_468;
        // In a year that starts in March, the leap day comes last and moves no month.
        let (year, month) = ((self.0 - 2).div_euclid(12), (self.0 - 2).rem_euclid(12));
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        MARCH_OF_YEAR_0 + 365 * year + leap_days + (153 * month + 2) / 5
    }
}
