//! Landing on the nth allowed day of a period. The nominal instant is where the period begins.

use std::iter;
use std::ops::Range;

use super::mover::{Mover, Setting};
use crate::schedule::BusinessDay;
use crate::schedule::units::{DAY, Day, END_OF_DAYS, Micros, SECOND, second_of_day};

pub(in crate::schedule) struct NthDay<'a> {
    pub setting: Setting<'a>,
    pub day: BusinessDay,
}

impl NthDay<'_> {
    /// The period of an instant and those after it, within the years 1970 to 2199.
    fn periods_from(&self, at: Micros) -> impl Iterator<Item = Range<Day>> {
        let day = self.setting.wall(at).div_euclid(DAY * SECOND).clamp(0, END_OF_DAYS);
        let around = |day| self.day.of.around(day);
        iter::successors(Some(around(day)), move |period| Some(around(period.end)))
            .take_while(|period| period.start < END_OF_DAYS)
    }

    fn begins(&self, period: &Range<Day>) -> Micros {
        self.setting.resolve(period.start * DAY * SECOND)
    }

    fn fire_in(&self, period: Range<Day>) -> Option<Micros> {
        let (setting, BusinessDay { nth, time, .. }) = (&self.setting, self.day);
        let times = period.map(|day| setting.resolve((day * DAY + second_of_day(time)) * SECOND));
        let mut allowed = times.filter(|&at| setting.allows(at));
        let index = usize::from(nth.unsigned_abs()).checked_sub(1)?;
        let found = if nth > 0 { allowed.nth(index) } else { allowed.nth_back(index) };
        found.filter(|at| (setting.start..=setting.end).contains(at))
    }
}

impl Mover for NthDay<'_> {
    fn setting(&self) -> &Setting<'_> {
        &self.setting
    }

    fn nominal_after(&self, after: Micros) -> Option<Micros> {
        self.periods_from(after).map(|period| self.begins(&period)).find(|&at| at > after)
    }

    fn landing(&self, nominal: Micros) -> Option<Micros> {
        self.fire_in(self.periods_from(nominal).next()?)
    }

    fn landing_after(&self, after: Micros, through: Micros) -> Option<Micros> {
        let periods = self.periods_from(after.max(self.setting.start - 1));
        let last = through.min(self.setting.end);
        let periods = periods.take_while(|period| self.begins(period) <= last);
        let mut fires = periods.filter_map(|period| self.fire_in(period));
        fires.find(|&at| at > after).filter(|&at| at <= through)
    }

    fn nominals(&self, at: Micros) -> Vec<Micros> {
        self.periods_from(at).take(1).map(|period| self.begins(&period)).collect()
    }

    fn named_time(&self, nominal: Micros) -> Micros {
        self.first_source(nominal)
    }

    fn aim(&self, wall: Micros) -> Option<Micros> {
        self.landing(self.setting.resolve(wall))
    }

    fn first_source(&self, at: Micros) -> Micros {
        self.periods_from(at).next().map_or(END_OF_DAYS, |period| period.start) * DAY * SECOND
    }

    fn last_source(&self, at: Micros) -> Micros {
        self.first_source(at)
    }
}
