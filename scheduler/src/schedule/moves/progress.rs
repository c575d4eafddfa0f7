//! Moving a cursor over landings, so that each nominal instant is handled once.
//!
//! Under one calendar, it is enough to take the landings in order. An edit may carry an occurrence
//! across the present, though: one that has run into the future, or one that has not into the past.

use std::iter;

use super::mover::{MOST_DAYS, Mover, REACH};
use crate::schedule::cursor::{Landing, Progress};
use crate::schedule::handled::{A_DAY, Handled, midnight, on_day_of};
use crate::schedule::units::{Micros, SECOND, last_instant};

/// Enough to look at each beat of a schedule that fires every minute for a day.
const MOST_COMPARED: usize = 1440;

impl dyn Mover + '_ {
    /// Stands on the first landing after `after` with an occurrence that has not been handled.
    pub fn seek(&self, progress: Progress, after: Micros) -> Progress {
        if progress == Progress::FRESH {
            return self.after_edit(progress, after);
        }
        let next = self.unhandled_after(progress, after, last_instant());
        let through = next.map_or(after + REACH, |next| next.earliest);
        // What the calendar has moved into the past stays owed, until `after_edit` makes it up.
        let from = progress.owed_from.map_or(through, |owed| owed - 1);
        let owed = self.unhandled(progress.handled, from, through).next().map(|it| it.0);
        Progress { next, owed_from: owed.or(next.map(|next| next.earliest)), ..progress }
    }

    /// The first landing after `after` with an occurrence that has not been handled.
    pub fn unhandled_after(
        &self,
        progress: Progress,
        mut after: Micros,
        through: Micros,
    ) -> Option<Landing> {
        let setting = self.setting();
        // A mark that has landed has nothing to hold back. Where a calendar closes only a part of
        // a day, it may even stand for occurrences that are still to come.
        let handled = match progress.has_begun {
            true => progress.handled.retain(|mark| !self.has_landed(mark, after)),
            false => Handled::NOTHING,
        };
        loop {
            for _ in 0..MOST_COMPARED {
                after = self.landing_after(after, through)?;
                let nominals = Some(self.nominals(after)).filter(|all| !all.is_empty());
                let nominals = nominals.unwrap_or_else(|| vec![after]).into_iter();
                let open = nominals.filter(|&it| handled.through(self.named_time(it)).is_none());
                if let Some(landing) = Landing::of(after, open) {
                    return Some(landing);
                }
            }
            after = after.max(setting.resolve(handled.alike_through(setting.wall(after))));
        }
    }

    /// A landing with its nominal instants under the calendar as it stands.
    pub fn landing_at(&self, at: Micros) -> Landing {
        Landing::of(at, self.nominals(at)).unwrap_or(Landing { at, earliest: at, latest: at })
    }

    /// The nominal instant that a fire is known by, which is its own if it has one.
    pub fn least_moved(&self, progress: Progress, landing: Landing) -> Micros {
        let Landing { at, earliest, latest } = landing;
        // A fire that makes up for others may lie among them without being one of them.
        let is_own = (earliest + 1..latest).contains(&at)
            && self.unhandled(progress.handled, at - 1, at).next().is_some();
        match is_own {
            true => at,
            false if at - earliest <= latest - at => earliest,
            false => latest,
        }
    }

    /// Notes that the next fire has run or been dropped, and those after it up to the one at `last`.
    pub fn having_handled(&self, progress: Progress, last: Micros) -> Progress {
        let mut handled = progress.handled;
        if let Some(Landing { at, latest, .. }) = progress.next {
            // The calendar may have changed since this fire was set, so go no further than it did.
            let latest = self.named_time(latest);
            let has_landed = |mark| self.has_landed(mark, at);
            handled = handled.with_all_before(self.first_source(at).min(latest + 1));
            handled = handled.with_mark(latest, has_landed);
            // A fire that makes up for others comes at a later time of day than theirs.
            let mark = on_day_of(latest, self.setting().wall(at));
            if mark > latest && has_landed(mark) {
                handled = handled.with_mark(mark, has_landed);
            }
        }
        if progress.next.is_none_or(|next| next.at < last) {
            handled = self.with_landed(handled, last);
        }
        Progress { handled, has_begun: true, ..progress }
    }

    /// The progress after an edit of the calendar, when all up to `after` has been handled.
    pub fn after_edit(&self, mut progress: Progress, after: Micros) -> Progress {
        let overtaken = self.overtaken(progress, after);
        if !progress.has_begun && overtaken.is_empty() {
            progress.handled = self.with_landed(Handled::NOTHING, after);
        }
        let regular = self.unhandled_after(progress, after, last_instant());
        let next = self.making_up(&overtaken, regular, after);
        let owed_from = next.map(|next| {
            let from = self.setting().resolve(progress.handled.before) - 1;
            let mut earlier = self.unhandled(progress.handled, from, next.earliest);
            earlier.find(|&(_, landing)| landing > after).map_or(next.earliest, |it| it.0)
        });
        Progress { next, owed_from, ..progress }
    }

    /// Occurrences that an edit has moved into the past fire at once, or if the calendar excludes
    /// the present, on the next allowed day; but no later than the next regular fire.
    fn making_up(
        &self,
        overtaken: &[(Micros, Micros)],
        regular: Option<Landing>,
        after: Micros,
    ) -> Option<Landing> {
        let Some(&(_, missed)) = overtaken.first() else { return regular };
        let setting = self.setting();
        let at_once = (after.div_euclid(SECOND) + 1) * SECOND;
        let days =
            (1..=2 * MOST_DAYS).map(|days| setting.resolve(setting.wall(missed) + days * A_DAY));
        let allowed = iter::once(at_once).chain(days).find(|&at| at > after && setting.allows(at));
        let at = allowed.into_iter().chain(regular.map(|it| it.at)).min()?;
        let joined = regular.filter(|it| it.at == at).map(|it| [it.earliest, it.latest]);
        Landing::of(at, overtaken.iter().map(|it| it.0).chain(joined.into_iter().flatten()))
    }

    /// Owed nominal instants that land no later than `after`, each with its landing. The first and
    /// the last of each day are among them.
    fn overtaken(&self, progress: Progress, after: Micros) -> Vec<(Micros, Micros)> {
        let Some(owed_from) = progress.owed_from else { return Vec::new() };
        let (setting, is_past) = (self.setting(), |it: &(Micros, Micros)| it.1 <= after);
        let own = progress.next.and_then(|it| Some((it.earliest, self.landing(it.earliest)?)));
        let mut found = Vec::from_iter(own.filter(is_past));
        let mut from = owed_from - 1;
        while let Some(first) = self.nominal_after(from).filter(|&it| it <= after + REACH) {
            // Landings keep the order of their nominal instants, except within a day.
            let wall = self.named_time(first);
            if self.aim(wall).is_some_and(|landing| landing > after + 2 * A_DAY) {
                break;
            }
            let end = (setting.resolve(midnight(wall) + A_DAY) - 1).max(first);
            found.extend(self.unhandled(progress.handled, from, end).filter(is_past));
            // A day may have too many beats to look at each, so bisect for its last.
            let (mut last, mut limit) = (found.last().filter(|it| it.0 >= first).copied(), end);
            while let Some((nominal, _)) = last.filter(|it| it.0 < limit) {
                let middle = nominal + (limit - nominal) / 2;
                match self.unhandled(progress.handled, middle, limit).next().filter(is_past) {
                    Some(later) => last = Some(later),
                    None => limit = middle,
                }
            }
            found.extend(last);
            from = end;
        }
        found
    }

    /// The first unhandled nominal instants within `after` and `through`, each with its landing.
    fn unhandled(
        &self,
        handled: Handled,
        mut after: Micros,
        through: Micros,
    ) -> impl Iterator<Item = (Micros, Micros)> {
        let setting = self.setting();
        let steps = iter::from_fn(move || {
            let nominal = self.nominal_after(after).filter(|&it| it <= through)?;
            let wall = self.named_time(nominal);
            if let Some(end) = handled.through(wall) {
                after = nominal.max(setting.resolve(end));
                return Some(None);
            }
            let landing = self.landing(nominal);
            after = nominal;
            if landing.is_none()
                && let Some(aim) = self.aim(wall)
                && let Some(until) = setting.chain.excluded_until(aim.div_euclid(SECOND))
            {
                // Its time of day is excluded, and so are those of the beats right behind it.
                let end = (wall + (until * SECOND - aim)).min(midnight(wall) + A_DAY);
                after = nominal.max(setting.resolve(end) - 1);
            }
            Some(landing.map(|landing| (nominal, landing)))
        });
        steps.take(MOST_COMPARED).flatten()
    }

    /// Adds all that lands no later than `at` under the calendar as it stands.
    fn with_landed(&self, handled: Handled, at: Micros) -> Handled {
        let handled = handled.with_all_before(self.first_source(at));
        let (mark, has_landed) = (self.last_source(at), |mark| self.has_landed(mark, at));
        if has_landed(mark) { handled.with_mark(mark, has_landed) } else { handled }
    }

    fn has_landed(&self, wall: Micros, by: Micros) -> bool {
        self.aim(wall).is_some_and(|landing| landing <= by)
    }
}
