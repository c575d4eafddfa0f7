//! Sets of weekdays.

use std::fmt;

use jiff::civil::Weekday;

use super::text::{WEEKDAYS, list, ranges, serde_as_text};
use super::units::{Day, weekday_of};

/// Some days of the week, written by name: `MON-FRI`, `SAT,SUN`.
///
/// ```
/// use campanile::schedule::Weekdays;
///
/// assert_eq!("mon-fri".parse(), Ok(Weekdays::MON_TO_FRI));
/// assert_eq!(Weekdays::WEEKEND.describe(), "Saturday and Sunday");
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Weekdays(u8);

impl Weekdays {
    /// All seven days, which is the default.
    pub const ALL: Self = Self(0b111_1111);
    /// Monday to Friday.
    pub const MON_TO_FRI: Self = Self(0b011_1110);
    /// Saturday and Sunday.
    pub const WEEKEND: Self = Self(0b100_0001);

    /// Whether the day is one of these.
    pub fn contains(self, day: Weekday) -> bool {
        self.0 >> day.to_sunday_zero_offset() & 1 == 1
    }

    /// Whether there is no day at all.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The days in English.
    pub fn describe(self) -> String {
        list(self.ranges(" to ", str::to_owned))
    }

    /// Sunday is bit 0.
    pub(super) fn from_bits(bits: u8) -> Self {
        Self(bits)
    }

    pub(super) fn has(self, day: Day) -> bool {
        self.0 >> weekday_of(day) & 1 == 1
    }

    pub(super) fn is_all(&self) -> bool {
        *self == Self::ALL
    }

    fn ranges(self, dash: &str, spell: fn(&str) -> String) -> Vec<String> {
        // Sunday goes beside Saturday if that is there, and otherwise leads.
        let week = if self.contains(Weekday::Saturday) { 1..=7 } else { 0..=6 };
        let days = week.filter(|day| self.0 >> (day % 7) & 1 == 1);
        ranges(days, dash, |day| spell(WEEKDAYS[day as usize % 7]))
    }
}

impl Default for Weekdays {
    fn default() -> Self {
        Self::ALL
    }
}

impl FromIterator<Weekday> for Weekdays {
    fn from_iter<I: IntoIterator<Item = Weekday>>(days: I) -> Self {
        Self(days.into_iter().fold(0, |set, day| set | 1 << day.to_sunday_zero_offset()))
    }
}

impl fmt::Display for Weekdays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.ranges("-", |name| name[..3].to_uppercase()).join(","))
    }
}

impl fmt::Debug for Weekdays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Weekdays({self})")
    }
}

serde_as_text!(Weekdays, "weekdays like \"MON-FRI\"");
