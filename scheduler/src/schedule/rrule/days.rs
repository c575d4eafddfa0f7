//! The days that a rule's `BY` parts let through, worked out a month at a time.

use std::iter;
use std::ops::Range;

use super::rule::{Frequency, Ordinal, Rule};
use super::times::{nth_bit, size};
use crate::schedule::month::Month;
use crate::schedule::units::{Day, END_OF_DAYS, FIVE_WEEKS, weekday_of};

#[derive(Clone)]
pub(super) struct Days<'a> {
    rule: &'a Rule,
    /// The rule's parts, or what the start gives in their place.
    pub months: Option<u64>,
    pub weekdays: u8,
    start_day: Option<Ordinal>,
}

impl<'a> Days<'a> {
    pub fn new(rule: &'a Rule, start: Option<Day>) -> Self {
        let taken = |takes: bool| start.filter(|_| takes);
        let month = taken(rule.takes_month_from_start()).map(|day| 1 << Month::of(day).number());
        let weekday = taken(rule.takes_weekday_from_start()).map(|day| 1 << weekday_of(day));
        let start_day = taken(rule.takes_day_from_start())
            .map(|day| Ordinal((day - Month::of(day).first_day() + 1) as i16));
        Self {
            rule,
            months: rule.months.or(month),
            weekdays: weekday.unwrap_or(rule.weekdays),
            start_day,
        }
    }

    pub fn month_days(&self) -> &[Ordinal] {
        if self.start_day.is_some() { self.start_day.as_slice() } else { &self.rule.month_days }
    }

    pub fn first_from(&self, from: Day) -> Option<Day> {
        let rule = self.rule;
        let only_weekdays = self.months.is_none()
            && self.month_days().is_empty()
            && (rule.year_days.is_empty() && rule.weeks.is_empty() && rule.nth_weekdays.is_empty());
        if only_weekdays {
            let fits = |day: &Day| self.weekdays == 0 || self.weekdays >> weekday_of(*day) & 1 == 1;
            return (from..END_OF_DAYS).find(fits);
        }
        self.nth(from..END_OF_DAYS, 0)
    }

    pub fn count(&self, within: Range<Day>) -> i64 {
        self.by_month(within).map(|(_, days)| size(days)).sum()
    }

    /// The one at an index, where the first has 0.
    pub fn nth(&self, within: Range<Day>, mut index: i64) -> Option<Day> {
        self.by_month(within).find_map(|(first, days)| {
            let found = (index < size(days)).then(|| first + nth_bit(days, index));
            index -= size(days);
            found
        })
    }

    /// The day on which the first week of a year begins: the first with four days in that year.
    pub fn week_one(&self, year: i64) -> Day {
        let fourth = Month::january(year).first_day() + 3;
        fourth - i64::from((weekday_of(fourth) + 7 - self.rule.week_start) % 7)
    }

    /// The first day of each month, and a set in which that day is bit 0.
    fn by_month(&self, within: Range<Day>) -> impl Iterator<Item = (Day, u64)> {
        let first = (!within.is_empty()).then(|| Month::of(within.start));
        let months = iter::successors(first, |month| Some(month.next()));
        let months = months.map(|month| (month, month.first_day()));
        let end = within.end;
        months.take_while(move |&(_, first)| first < end).map(move |(month, first)| {
            (first, self.in_month(month, first) & bits_of(within.clone(), first))
        })
    }

    fn in_month(&self, month: Month, first: Day) -> u64 {
        if self.months.is_some_and(|months| months >> month.number() & 1 == 0) {
            return 0;
        }
        let rule = self.rule;
        let whole_month = first..month.next().first_day();
        let whole_year = || {
            let january = |year| Month::january(year).first_day();
            january(month.year())..january(month.year() + 1)
        };
        // Cuts a stretch into pieces of `length` days, and gives the bits of those that are picked.
        let picked = |ordinals: &[Ordinal], stretch: Range<Day>, length: i64| {
            let count = (stretch.end - stretch.start) / length;
            let starts = ordinals.iter().filter_map(|nth| nth.among(count));
            let starts = starts.map(|index| stretch.start + index * length);
            starts.fold(0, |set, day| set | bits_of(day..day + length, first))
        };

        let mut days = bits_of(whole_month.clone(), first);
        if !self.month_days().is_empty() {
            days &= picked(self.month_days(), whole_month.clone(), 1);
        }
        if !rule.year_days.is_empty() {
            days &= picked(&rule.year_days, whole_year(), 1);
        }
        if !rule.weeks.is_empty() {
            // A year's first and last weeks may reach into its neighbours.
            days &= (month.year() - 1..=month.year() + 1).fold(0, |set, year| {
                set | picked(&rule.weeks, self.week_one(year)..self.week_one(year + 1), 7)
            });
        }
        if self.weekdays != 0 || !rule.nth_weekdays.is_empty() {
            let twice = u64::from(self.weekdays) << 7 | u64::from(self.weekdays);
            let plain = (twice >> weekday_of(first) & 0b111_1111) * FIVE_WEEKS;
            days &= rule.nth_weekdays.iter().fold(plain, |set, &(nth, weekday)| {
                let stretch =
                    if self.numbers_by_month() { whole_month.clone() } else { whole_year() };
                let earliest =
                    stretch.start + i64::from((weekday + 7 - weekday_of(stretch.start)) % 7);
                let day = nth.among((stretch.end - earliest + 6) / 7).map(|n| earliest + 7 * n);
                set | day.map_or(0, |day| bits_of(day..day + 1, first))
            });
        }
        days
    }

    /// Whether `2FR` is the second Friday of a month, and not of the year.
    pub fn numbers_by_month(&self) -> bool {
        self.rule.frequency == Frequency::Monthly || self.rule.months.is_some()
    }
}

/// Those of some days that lie in the 31 from `first`, which is bit 0.
fn bits_of(days: Range<Day>, first: Day) -> u64 {
    let below = |day: Day| (1 << (day - first).clamp(0, 31)) - 1;
    below(days.end) & !below(days.start)
}
