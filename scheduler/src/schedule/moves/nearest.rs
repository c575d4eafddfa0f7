//! Landing at the same wall-clock time on the nearest allowed day before, or after.
//!
//! Only exclusions that depend on the date move an occurrence. A time that is excluded on every
//! day has nowhere to go, and is dropped wherever it lands.

use std::iter;

use super::mover::{MOST_DAYS, Mover, REACH, Setting};
use crate::schedule::handled::{A_DAY, midnight};
use crate::schedule::series::Series;
use crate::schedule::units::{DAY, Micros, SECOND};
use crate::schedule::zone::Period;
use crate::schedule::{Cursor, search};

/// Centuries of whole days. Only a calendar that changes by the second gets this far.
const MOST_PIECES: u32 = 1 << 18;

pub(in crate::schedule) struct NearestDay<'a> {
    pub setting: Setting<'a>,
    pub series: &'a Series<'a>,
    pub cursor: Cursor,
    /// 1 to the next day, and -1 to the previous.
    pub direction: i64,
}

impl NearestDay<'_> {
    /// What to add to a wall-clock time for each day that may move to it, the nearest first.
    fn shifts_to_sources(&self) -> impl Iterator<Item = Micros> {
        (1..=MOST_DAYS).map(|days| -self.direction * days * A_DAY)
    }

    /// Whether a wall-clock time is excluded by its date, and for how long that stays so.
    fn state_at(&self, wall: Micros) -> (bool, Micros) {
        let Setting { zone, chain, .. } = self.setting;
        let at = zone.resolve(wall.div_euclid(SECOND));
        let ((excluded, until), period) = (chain.dated_state(at), zone.period(at));
        (excluded, (until.min(period.end) + period.offset) * SECOND - wall)
    }

    /// Whether any part of the day from a wall-clock midnight is excluded by its date.
    fn is_ever_closed(&self, day: Micros) -> bool {
        let next = |&wall: &Micros| Some(wall + self.state_at(wall).1.max(SECOND));
        let mut pieces = iter::successors(Some(day), next).take_while(|&it| it < day + A_DAY);
        pieces.any(|wall| self.state_at(wall).0)
    }

    /// The first of `own` and of the same wall-clock time on other days that its date allows.
    fn nearest_open(&self, own: Micros, wall: Micros) -> Option<Micros> {
        let setting = &self.setting;
        let others = self.shifts_to_sources().map(|shift| setting.resolve(wall - shift));
        let is_open = |at: &Micros| !setting.chain.dated_state(at.div_euclid(SECOND)).0;
        iter::once(own).chain(others).find(is_open)
    }

    /// The first time that the clocks skipped, if a beat fires in its place.
    fn skipped_time(&self, beat: Micros) -> Option<Micros> {
        let zone = self.setting.zone;
        let time = self.series.skipped_time(beat.div_euclid(SECOND), self.cursor, zone)?;
        Some(time * SECOND + beat.rem_euclid(SECOND))
    }

    /// The first wall-clock time in a range that the schedule names. Clocks change on Sundays, and
    /// a 02:30 that is skipped there must still be 02:30 on Monday.
    fn first_time(&self, from: Micros, to: Micros) -> Option<Micros> {
        let zone = self.setting.zone;
        let first = zone.period(from.div_euclid(SECOND) - DAY);
        let near = |period: &Period| (period.end - DAY) * SECOND < to;
        let periods = iter::successors(Some(first), |it| near(it).then(|| zone.period(it.end)));
        periods.filter_map(|period| self.first_time_in(period, from)).min().filter(|&it| it < to)
    }

    fn first_time_in(&self, period: Period, from: Micros) -> Option<Micros> {
        let offset = period.offset * SECOND;
        let beat_after = |after| self.nominal_after(after).filter(|&it| it < period.end * SECOND);
        let beat = beat_after((from - offset).max(period.start * SECOND) - 1)?;
        let Some(skipped) = self.skipped_time(beat) else { return Some(beat + offset) };
        // The beat stands for all of the schedule's times up to the end of the gap.
        let fraction = beat.rem_euclid(SECOND);
        let from = (from.max(skipped) - fraction + SECOND - 1).div_euclid(SECOND);
        let pinned = self.series.pinned_from(from, self.cursor, self.setting.zone);
        let pinned = pinned.map(|time| time * SECOND + fraction).filter(|&it| it <= beat + offset);
        pinned.or_else(|| Some(beat_after(beat)? + offset))
    }

    /// The earliest wall-clock time that fires at `at` or later.
    fn first_wall_from(&self, at: Micros) -> Micros {
        let period = self.setting.zone.period(at.div_euclid(SECOND));
        let stopped = (period.start + period.previous_offset) * SECOND;
        if at == period.start * SECOND { stopped } else { self.setting.wall(at).max(stopped) }
    }

    /// Takes the piece of time from `wall` in which neither its own day nor the excluded days beside
    /// it change their state. Returns the first time in it that one of those moves to, and its end.
    fn moved_into_piece(&self, wall: Micros) -> (Option<Micros>, Micros) {
        let (closed, mut length) = self.state_at(wall);
        let mut first = None;
        for shift in self.shifts_to_sources().take_while(|_| !closed) {
            let source = wall + shift;
            let (excluded, lasts) = self.state_at(source);
            length = length.min(lasts);
            if !excluded {
                break;
            }
            let moved = self.first_time(source, source + length).map(|time| time - shift);
            first = first.into_iter().chain(moved).min();
        }
        (first.filter(|&first| first < wall + length), wall + length)
    }

    /// The first landing by the exclusions that depend on the date. It goes through the times that
    /// may be landed on, not through the beats, of which a weekend may have millions.
    fn sweep(&self, after: Micros, through: Micros) -> Option<Micros> {
        let setting = &self.setting;
        let (mut own, mut passed) = (self.nominal_after(after), after);
        let mut wall = self.first_wall_from(after + 1);
        for _ in 0..MOST_PIECES {
            // Once no beat that was passed can still land, go on to where the next one can.
            if self.direction < 0 || wall > passed + REACH {
                wall = wall.max(own? - REACH);
            }
            if wall - A_DAY > through {
                break;
            }
            let (moved, end) = self.moved_into_piece(wall);
            let moved = moved.map(|time| setting.resolve(time));
            while let Some(beat) = own.filter(|&beat| beat < setting.resolve(end)) {
                let (excluded, until) = setting.chain.dated_state(beat.div_euclid(SECOND));
                if !excluded {
                    return Some(moved.map_or(beat, |moved| moved.min(beat)));
                }
                passed = until * SECOND;
                own = self.nominal_after(passed - 1);
            }
            if moved.is_some() {
                return moved;
            }
            wall = end;
        }
        None
    }
}

impl Mover for NearestDay<'_> {
    fn setting(&self) -> &Setting<'_> {
        &self.setting
    }

    fn nominal_after(&self, after: Micros) -> Option<Micros> {
        let Setting { zone, start, end, .. } = self.setting;
        self.series.next_after(after.max(start - 1), self.cursor, zone).filter(|&at| at <= end)
    }

    fn landing(&self, nominal: Micros) -> Option<Micros> {
        self.nearest_open(nominal, self.named_time(nominal)).filter(|&at| self.setting.allows(at))
    }

    fn landing_after(&self, after: Micros, through: Micros) -> Option<Micros> {
        let Setting { zone, chain, .. } = self.setting;
        let landing_after = |after| self.sweep(after, through).filter(|&at| at <= through);
        search::first_allowed(after, landing_after, false, zone, chain)
    }

    fn nominals(&self, at: Micros) -> Vec<Micros> {
        // This is more than one time at the end of a gap, and none in the second pass of an hour.
        let (from, to) = (self.first_wall_from(at), self.setting.wall(at) + 1);
        let shifts = self.shifts_to_sources().take_while(|shift| self.state_at(from + shift).0);
        let moved = shifts.filter_map(|shift| self.first_time(from + shift, to + shift));
        let own = self.nominal_after(at - 1).filter(|&beat| beat == at);
        moved.map(|time| self.setting.resolve(time)).chain(own).collect()
    }

    fn named_time(&self, nominal: Micros) -> Micros {
        self.skipped_time(nominal).unwrap_or_else(|| self.setting.wall(nominal))
    }

    fn aim(&self, wall: Micros) -> Option<Micros> {
        self.nearest_open(self.setting.resolve(wall), wall)
    }

    fn first_source(&self, at: Micros) -> Micros {
        let day = midnight(self.setting.wall(at));
        let earlier = self.shifts_to_sources().map(|shift| day + shift);
        earlier.take_while(|&it| it < day && self.is_ever_closed(it)).last().unwrap_or(day)
    }

    fn last_source(&self, at: Micros) -> Micros {
        let wall = self.setting.wall(at);
        let later = self.shifts_to_sources().map(|shift| wall + shift);
        later.take_while(|&it| it > wall && self.state_at(it).0).last().unwrap_or(wall)
    }
}
