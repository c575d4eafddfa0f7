//! The wall-clock times of one rule from a given start, before `COUNT` and `UNTIL` end them.
//!
//! The RFC cuts time into periods of the rule's frequency, and keeps one in each `INTERVAL`. Which
//! are kept is arithmetic, so a search begins where it is asked to, and never at the start.

use foldhash::HashSet;

use super::days::Days;
use super::rule::{Frequency, Rule};
use super::times::{ALL_HOURS, Times};
use crate::schedule::month::Month;
use crate::schedule::units::{ALL_SIXTY, DAY, Day, END_OF_DAYS, Wall};

#[derive(Clone)]
pub(in crate::schedule) struct Pattern<'a> {
    rule: &'a Rule,
    start: Wall,
    days: Days<'a>,
    /// The times within each day, or within each period that is shorter.
    pub(super) times: Times,
    /// The number of the start's period, for those of a day or longer.
    first_period: i64,
}

impl<'a> Pattern<'a> {
    pub fn new(rule: &'a Rule, start: Wall) -> Self {
        let (day, time) = (start.div_euclid(DAY), start.rem_euclid(DAY));
        // A part that is finer than the frequency fills each period. The others select periods.
        let part = |unit: Frequency, given: Option<u64>, start: i64| match unit < rule.frequency {
            true => given.unwrap_or(1 << start),
            false => 1,
        };
        let times = Times {
            hours: part(Frequency::Hourly, rule.hours, time / 3600),
            minutes: part(Frequency::Minutely, rule.minutes, time / 60 % 60),
            seconds: part(Frequency::Secondly, rule.seconds, time % 60),
        };
        let days = Days::new(rule, Some(day));
        let mut pattern = Self { rule, start, days, times, first_period: 0 };
        pattern.first_period = pattern.period_of(day);
        // A start on 1 January may lie in the last week of the year before. That year is the
        // first only if the rule names that week.
        if !rule.weeks.is_empty() && pattern.days.first_from(day) != Some(day) {
            pattern.first_period = Month::of(day).year();
        }
        pattern
    }

    /// Whether no hour of a day that it fires on is without a fire.
    pub(super) fn covers_all_hours(&self) -> bool {
        let rule = self.rule;
        match rule.frequency.seconds() {
            Some(unit) => {
                unit * rule.interval <= 3600 && rule.hours.is_none_or(|it| it == ALL_HOURS)
            }
            None => self.times.hours == ALL_HOURS && rule.positions.is_empty(),
        }
    }

    /// Whether the first time of a day decides which others that day has.
    pub(super) fn days_are_alike(&self) -> bool {
        self.rule.positions.is_empty() || self.rule.frequency <= Frequency::Daily
    }

    /// The first time at or after `from`, if there is one before 2200.
    pub fn next_wall(&self, from: Wall) -> Option<Wall> {
        if self.times.count() == 0
            || self.days_are_alike() && self.pick(0, self.times.count()).is_none()
        {
            return None;
        }
        let from = from.max(self.start);
        match self.rule.frequency.seconds() {
            Some(unit) => self.next_in_short_periods(from, unit),
            None => self.next_in_long_periods(from).filter(|&wall| wall < END_OF_DAYS * DAY),
        }
    }

    /// The first index from `from` that `BYSETPOS` keeps among the `count` times of a period.
    fn pick(&self, from: i64, count: i64) -> Option<i64> {
        if self.rule.positions.is_empty() {
            return (from < count).then_some(from);
        }
        let kept = self.rule.positions.iter().filter_map(|nth| nth.among(count));
        kept.filter(|&index| index >= from).min()
    }

    fn next_in_long_periods(&self, from: Wall) -> Option<Wall> {
        let (today, a_day) = (from.div_euclid(DAY), self.times.count());
        let mut day = today;
        loop {
            day = self.days.first_from(day)?;
            let period = self.period_of(day);
            let to_next_kept = (self.first_period - period).rem_euclid(self.rule.interval);
            if to_next_kept > 0 {
                day = self.first_day_of(period + to_next_kept);
                continue;
            }
            let passed = if day == today { self.times.count_before(from - today * DAY) } else { 0 };
            if self.days_are_alike() {
                match self.pick(passed, a_day) {
                    Some(index) => return Some(day * DAY + self.times.at(index)),
                    None => day += 1,
                }
                continue;
            }
            let (first, end) = (self.first_day_of(period), self.first_day_of(period + 1));
            let passed = self.days.count(first..day) * a_day + passed;
            if let Some(index) = self.pick(passed, self.days.count(first..end) * a_day) {
                let day = self.days.nth(first..end, index / a_day)?;
                return Some(day * DAY + self.times.at(index % a_day));
            }
            day = end;
        }
    }

    fn next_in_short_periods(&self, from: Wall, unit: i64) -> Option<Wall> {
        let step = unit * self.rule.interval;
        let origin = self.start - self.start.rem_euclid(unit);
        let kept_from = |wall: Wall| wall + (origin - wall).rem_euclid(step);
        let selected = self.selected_periods();
        // A day goes as the time of its first period says, so each such time is tried once.
        let mut barren = HashSet::default();
        let mut period = kept_from(from - from.rem_euclid(unit));
        loop {
            let midnight = self.days.first_from(period.div_euclid(DAY))? * DAY;
            if period < midnight {
                period = kept_from(midnight);
                continue;
            }
            let first = period;
            while period < midnight + DAY && !barren.contains(&(first - midnight)) {
                let wanted = midnight + selected.first_from(period - midnight).unwrap_or(DAY);
                if wanted > period {
                    period = kept_from(wanted);
                    continue;
                }
                let passed = self.times.count_before((from - period).max(0));
                match self.pick(passed, self.times.count()) {
                    Some(index) => return Some(period + self.times.at(index)),
                    None => period += step,
                }
            }
            if first >= from {
                barren.insert(first - midnight);
            }
            period = kept_from(midnight + DAY);
        }
    }

    /// The times of day at which a period shorter than a day may begin.
    fn selected_periods(&self) -> Times {
        let rule = self.rule;
        let part = |unit: Frequency, given: Option<u64>, all: u64| match unit < rule.frequency {
            true => 1,
            false => given.unwrap_or(all),
        };
        Times {
            hours: part(Frequency::Hourly, rule.hours, ALL_HOURS),
            minutes: part(Frequency::Minutely, rule.minutes, ALL_SIXTY),
            seconds: part(Frequency::Secondly, rule.seconds, ALL_SIXTY),
        }
    }

    /// With `BYWEEKNO` a year is made of whole weeks, so that its first week is not cut in two.
    fn period_of(&self, day: Day) -> i64 {
        match self.rule.frequency {
            Frequency::Weekly => (day - self.first_day_of(0)).div_euclid(7),
            Frequency::Monthly => Month::of(day).0,
            Frequency::Yearly => {
                let year = Month::of(day).year();
                year + i64::from(day >= self.first_day_of(year + 1))
                    - i64::from(day < self.first_day_of(year))
            }
            _ => day,
        }
    }

    fn first_day_of(&self, period: i64) -> Day {
        /// Day 0 was a Thursday.
        const A_SUNDAY: Day = -4;
        match self.rule.frequency {
            Frequency::Weekly => A_SUNDAY + i64::from(self.rule.week_start) + 7 * period,
            Frequency::Monthly => Month(period).first_day(),
            Frequency::Yearly if self.rule.weeks.is_empty() => Month::january(period).first_day(),
            Frequency::Yearly => self.days.week_one(period),
            _ => period,
        }
    }
}
