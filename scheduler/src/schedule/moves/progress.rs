//! Moving a cursor over landings, so that each nominal instant is handled once.
//!
//! Under one calendar, it is enough to take the landings in order. An edit may carry an occurrence
//! across the present, though: one that has run into the future, or one that has not into the past.

use std::iter;

use super::mover::{MOST_DAYS, Mover};
use crate::schedule::cursor::{Landing, Progress};
use crate::schedule::units::{DAY, Micros, SECOND, last_instant};

const A_DAY: Micros = DAY * SECOND;
/// Enough to look at each beat of a schedule that fires every minute for a week.
const MOST_COMPARED: usize = 10_080;

impl dyn Mover + '_ {
    /// The first landing after `after` with an occurrence that has not been handled.
    pub fn unhandled_after(
        &self,
        progress: Progress,
        mut after: Micros,
        through: Micros,
    ) -> Option<Landing> {
        let latest = progress.handled();
        let again = latest.and_then(|latest| self.landing(latest)).filter(|&at| at > after);
        if let Some((latest, again)) = latest.zip(again) {
            // A day that moved is handled time by time, so its later times may still be open.
            let time = |at: Micros| self.setting().wall(at).rem_euclid(A_DAY);
            let is_older = |nominal| progress.next.is_some_and(|next| nominal < next.earliest);
            let is_handled = |nominal: Micros| {
                nominal <= latest && (time(nominal) <= time(latest) || is_older(nominal))
            };
            for _ in 0..MOST_COMPARED {
                after = self.landing_after(after, through)?;
                let open = self.nominals(after).into_iter().filter(|&it| !is_handled(it));
                if let Some(landing) = Landing::of(after, open) {
                    return Some(landing);
                }
            }
            after = after.max(again);
        }
        self.landing_after(after, through).map(|at| self.landing_at(at))
    }

    /// A landing with its nominal instants under the calendar as it stands.
    pub fn landing_at(&self, at: Micros) -> Landing {
        Landing::of(at, self.nominals(at)).unwrap_or(Landing { at, earliest: at, latest: at })
    }

    /// The next landing after an edit of the calendar, when all up to `after` has been handled.
    ///
    /// Occurrences that now land before that have not run. They fire at once, or if the calendar
    /// excludes the present, on the next allowed day; but no later than the next regular fire.
    pub fn after_edit(&self, progress: Progress, after: Micros) -> Option<Landing> {
        let regular = self.unhandled_after(progress, after, last_instant());
        let overtaken = self.overtaken(progress, after);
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

    /// The unhandled nominal instants that land no later than `after`, each with its landing.
    fn overtaken(&self, progress: Progress, after: Micros) -> Vec<(Micros, Micros)> {
        let Some(next) = progress.next else { return Vec::new() };
        let handled = progress.handled().unwrap_or(next.earliest).max(next.earliest);
        let later = iter::successors(self.nominal_after(handled), |&it| self.nominal_after(it));
        let nominals = iter::once(next.earliest).chain(later).take(MOST_COMPARED);
        let landings = nominals.filter_map(|nominal| Some((nominal, self.landing(nominal)?)));
        // Landings keep the order of their nominal instants, except within a day.
        let near = landings.take_while(|&(_, landing)| landing <= after + A_DAY);
        near.filter(|&(_, landing)| landing <= after).collect()
    }
}
