//! The occurrences of one trigger, and every way in which its cursor moves over them.

use std::{fmt, iter};

use jiff::Timestamp;

use super::calendars::Chain;
use super::cursor::{Landing, Position, Progress};
use super::moves::{Mover, NearestDay, NthDay, REACH, Setting};
use super::series::Series;
use super::units::{Micros, SECOND, ceil, floor, instant, last_instant, length};
use super::{Calendars, Cursor, IfExcluded, ScheduleError, Stretch, Timing, search};

/// A start this little before a trigger is stored still fires, so "start now" means now.
const START_GRACE: Micros = 60 * SECOND;
/// Longer stretches are not counted one by one.
const MOST_COUNTED: u64 = 128;

/// The occurrences of a [`Timing`], for one trigger key and the calendars as they stand.
///
/// Made by [`Timing::table`].
#[derive(Clone)]
pub struct Timetable<'a> {
    pub(super) timing: &'a Timing,
    pub(super) series: Series<'a>,
    chain: Option<Chain<'a>>,
    /// The bounds, both included.
    start: Micros,
    end: Micros,
    jitter: Micros,
}

impl Timing {
    /// Whether it has any occurrence at all, past or future.
    ///
    /// That is not so for `0 0 30 2 *`, nor where the calendar excludes every beat. What
    /// [`table`](Self::table) refuses is not judged here, so that one mistake gives one error.
    pub fn can_ever_fire(&self, key: &str, calendars: &Calendars) -> bool {
        self.table(key, calendars).map_or(true, |table| table.has_any())
    }

    /// The occurrences of the trigger with this key. Making one is cheap.
    ///
    /// It fails if the calendar or one of its bases is unknown, or the schedule is unusable.
    pub fn table<'a>(
        &'a self,
        key: &'a str,
        calendars: &'a Calendars,
    ) -> Result<Timetable<'a>, ScheduleError> {
        Timetable::new(self, key, calendars)
    }
}

impl<'a> Timetable<'a> {
    pub(super) fn new(
        timing: &'a Timing,
        key: &str,
        calendars: &'a Calendars,
    ) -> Result<Self, ScheduleError> {
        timing.check_usable()?;
        Ok(Self {
            timing,
            series: Series::new(timing, key),
            chain: timing.calendar.as_deref().map(|name| calendars.chain(name)).transpose()?,
            start: ceil(timing.start.unwrap_or(Timestamp::MIN)),
            end: floor(timing.end.unwrap_or(Timestamp::MAX)),
            jitter: length(timing.jitter_for(key)),
        })
    }

    /// The timing that this was made from.
    pub(crate) fn timing(&self) -> &'a Timing {
        self.timing
    }

    /// When an occurrence is to start: at its instant plus this key's jitter.
    pub fn due(&self, occurrence: Timestamp) -> Timestamp {
        if self.jitter == 0 { occurrence } else { instant(ceil(occurrence) + self.jitter) }
    }

    /// The latest instant whose occurrence, if it has one, is due at `now`.
    pub(crate) fn due_through(&self, now: Timestamp) -> Timestamp {
        if self.jitter == 0 { now } else { instant(floor(now) - self.jitter) }
    }

    /// The cursor of a trigger that is first stored, or edited, at `now`.
    pub(crate) fn begin(&self, now: Timestamp) -> Cursor {
        let now = floor(now);
        let anchor = match self.timing.start {
            _ if !self.series.has_phase() => 0,
            Some(_) => self.start,
            None => now + self.series.step().unwrap_or(0),
        };
        let after = match self.series {
            Series::At(at) => at - 1 - self.reach_back(),
            _ if self.start >= now - START_GRACE => (self.start - 1).min(now),
            _ => now,
        };
        self.seek(Cursor::anchored(anchor), after)
    }

    /// The first occurrence strictly after an instant, past or future, wherever the cursor stands.
    pub(crate) fn next_after(&self, cursor: Cursor, after: Timestamp) -> Option<Timestamp> {
        let after = floor(after);
        // After an edit of the calendar, the cursor may stand on a fire that makes up for another,
        // and some of those beyond it may have been handled.
        let found = match (cursor.progress().next, self.mover(cursor)) {
            (Some(own), Some(mover)) if own.at <= after => {
                mover.unhandled_after(cursor.progress(), after, last_instant()).map(|it| it.at)
            }
            (own, _) => {
                let own = own.map(|own| own.at).filter(|&at| at > after);
                self.find(cursor, after).into_iter().chain(own).min()
            }
        };
        found.map(instant)
    }

    /// The instant that an occurrence was moved from, if it was.
    pub(crate) fn nominal(&self, cursor: Cursor, occurrence: Timestamp) -> Option<Timestamp> {
        let at = floor(occurrence);
        let landing = self.landing(cursor, at)?;
        let nominal = match self.series {
            // It is off its day only where it makes up for an edit of the calendar.
            Series::BusinessDay(_) => self.mover(cursor)?.landing(landing.latest)?,
            _ => self.mover(cursor)?.least_moved(cursor.progress(), landing),
        };
        (nominal != at).then(|| instant(nominal))
    }

    /// The schedule's first beat after an instant, if the calendar excludes it, and where it is
    /// moved to.
    pub(crate) fn excluded_after(
        &self,
        cursor: Cursor,
        after: Timestamp,
    ) -> Option<(Timestamp, Option<Timestamp>)> {
        let beat = self.chain.and_then(|_| self.beat_after(cursor, floor(after), self.end))?;
        let landing = || self.mover(cursor)?.landing(beat).map(instant);
        self.excludes(instant(beat)).then(|| (instant(beat), landing()))
    }

    /// Whether an occurrence that is still to come has been handled at another instant, before an
    /// edit of the calendar moved it here.
    pub(crate) fn was_handled_elsewhere(&self, cursor: Cursor, occurrence: Timestamp) -> bool {
        cursor.progress().has_begun && cursor.next().is_none_or(|next| occurrence < next)
    }

    #[cfg(test)]
    pub(crate) fn upcoming(&self, cursor: Cursor) -> impl Iterator<Item = Timestamp> + use<'_, 'a> {
        self.cursors(cursor).map(|(_, at)| at)
    }

    /// The occurrences from the cursor on, if each of them runs, and the cursor that stands on
    /// each. A fixed delay has at most one, since the rest depend on how long the runs take.
    pub(super) fn cursors(
        &self,
        mut cursor: Cursor,
    ) -> impl Iterator<Item = (Cursor, Timestamp)> + use<'_, 'a> {
        let mut fired = None;
        iter::from_fn(move || {
            cursor = fired.map_or(cursor, |at| self.fire(cursor, at));
            fired = cursor.next();
            Some((cursor, fired?))
        })
    }

    /// The cursor once `occurrence` has been started.
    pub(crate) fn fire(&self, mut cursor: Cursor, occurrence: Timestamp) -> Cursor {
        if let Series::AfterRun(_) = self.series {
            return Cursor { position: Position::AwaitingRun, ..cursor };
        }
        if self.timing.schedule.repeat().is_some() {
            cursor.fired = cursor.fired.saturating_add(1);
        }
        self.seek(self.having_handled(cursor, floor(occurrence)), floor(occurrence))
    }

    /// Arms a fixed delay that awaits its run. Any other cursor stays as it is.
    pub(crate) fn after_run(&self, cursor: Cursor, ended: Timestamp) -> Cursor {
        match self.series {
            Series::AfterRun(delay) if cursor.awaits_run() => {
                let anchor = ceil(ended) + delay;
                self.seek(Cursor::anchored(anchor), anchor - 1)
            }
            _ => cursor,
        }
    }

    /// Drops every unhandled occurrence up to and including `through`.
    pub(crate) fn skip_through(
        &self,
        cursor: Cursor,
        through: Timestamp,
    ) -> (Cursor, Option<Stretch>) {
        let through = floor(through);
        let Some(first) = cursor.next_micros().filter(|&first| first <= through) else {
            return (cursor, None);
        };
        let (last, count) = self.last_through(cursor, first, through);
        let stretch = Stretch { first: instant(first), last: instant(last), count };
        (self.seek(self.having_handled(cursor, last), through), Some(stretch))
    }

    /// Moves to the first occurrence strictly after an instant, backwards or forwards, in the same
    /// phase. A fixed delay that awaits its run goes on waiting.
    pub(crate) fn rewind(&self, mut cursor: Cursor, after: Timestamp) -> Cursor {
        if cursor.awaits_run() {
            return cursor;
        }
        let from = floor(after).max(self.start - 1);
        // An anchor more than a step ahead was set by a clock that has since been put back.
        if let Some(step) = self.series.step()
            && cursor.anchor > from
        {
            cursor.anchor -= (cursor.anchor - from - 1) / step * step;
        }
        let rewound = self.seek(cursor.with_progress(Progress::FRESH), floor(after));
        // What has landed by then has been handled, wherever a later edit of the calendar moves it.
        match cursor.progress().has_begun && self.mover(cursor).is_some() {
            true => rewound.with_progress(Progress { has_begun: true, ..rewound.progress() }),
            false => rewound,
        }
    }

    /// The cursor after a change of the calendar or of zone data, when every occurrence up to
    /// `handled` has been dealt with. One that the change moves is neither doubled nor lost.
    pub(crate) fn retime(&self, cursor: Cursor, handled: Timestamp) -> Cursor {
        match self.mover(cursor) {
            Some(_) if self.is_used_up(cursor) => cursor,
            Some(mover) => {
                cursor.with_progress(mover.after_edit(cursor.progress(), floor(handled)))
            }
            None => self.rewind(cursor, handled),
        }
    }

    /// The cursor of a trigger whose timing was `old` until `now`. If only the way in which its
    /// occurrences move has changed, that counts as an edit of the calendar.
    pub(crate) fn begin_in_place_of(&self, old: &Timing, was: Cursor, now: Timestamp) -> Cursor {
        let fresh = self.begin(now);
        let Timing { calendar, if_excluded, jitter, .. } = self.timing.clone();
        let same_beats = *self.timing == Timing { calendar, if_excluded, jitter, ..old.clone() };
        match (was.position, fresh.position) {
            (Position::Moving(_), Position::Moving(_)) if same_beats => self.retime(was, now),
            _ => fresh,
        }
    }

    /// Starts a fixed interval afresh, with `at` as its next beat. With `forfeit`, the whole
    /// intervals that have passed since the cursor's occurrence come off the repeat count.
    pub(crate) fn restart(&self, mut cursor: Cursor, at: Timestamp, forfeit: bool) -> Cursor {
        let at = floor(at);
        if let (Series::Every { step, repeat: Some(repeat) }, Some(missed)) =
            (&self.series, cursor.next_micros())
        {
            let lost = if forfeit { (at - missed) / step } else { 0 };
            cursor.fired = (i64::from(cursor.fired) + lost).clamp(0, (*repeat).into()) as u32;
            cursor.spent = cursor.fired;
        }
        self.seek(Cursor { anchor: at, ..cursor }, at - 1)
    }

    /// Whether the calendar excludes an instant.
    pub(crate) fn excludes(&self, at: Timestamp) -> bool {
        self.chain.is_some_and(|chain| chain.excluded_until(floor(at).div_euclid(SECOND)).is_some())
    }

    pub(super) fn has_any(&self) -> bool {
        if !self.series.has_phase() || self.timing.start.is_some() {
            let before_all = self.start - 1 - self.reach_back();
            return self.find(Cursor::anchored(self.start), before_all).is_some();
        }
        // The phase is yet to be set, so any second that the calendar allows could be a beat.
        let series = Series::Every { step: SECOND, repeat: None };
        Self { series, ..self.clone() }.find(Cursor::anchored(0), 0).is_some()
    }

    fn seek(&self, cursor: Cursor, after: Micros) -> Cursor {
        let position = match self.mover(cursor) {
            _ if self.is_used_up(cursor) => Position::RunOut,
            Some(mover) => Position::Moving(mover.seek(cursor.progress(), after)),
            None => self.find(cursor, after).map_or(Position::RunOut, Position::Next),
        };
        Cursor { position, ..cursor }
    }

    fn is_used_up(&self, cursor: Cursor) -> bool {
        self.timing.schedule.repeat().is_some_and(|repeat| cursor.fired > repeat)
    }

    /// The way in which excluded occurrences move: -1 to earlier days, and 1 to later ones.
    fn direction(&self) -> Option<i64> {
        match (self.timing.if_excluded, &self.series) {
            (IfExcluded::Skip, _) | (_, Series::BusinessDay(_)) => None,
            (IfExcluded::Previous, _) => Some(-1),
            (IfExcluded::Next, _) => Some(1),
        }
    }

    /// How far before its beat an occurrence may fire.
    fn reach_back(&self) -> Micros {
        if self.direction() == Some(-1) { REACH } else { 0 }
    }

    /// Says where occurrences land, if the calendar decides their days.
    fn mover(&self, cursor: Cursor) -> Option<Box<dyn Mover + '_>> {
        let (chain, zone) = (self.chain?, self.timing.effective_zone());
        let setting = Setting { zone, chain, start: self.start, end: self.end };
        Some(match &self.series {
            &Series::BusinessDay(day) => Box::new(NthDay { setting, day }),
            series => {
                let direction = self.direction()?;
                Box::new(NearestDay { setting, series, cursor, direction })
            }
        })
    }

    /// What the fire at an instant stands for. The cursor knows that of its own fire best, since
    /// the calendar may have changed since it was set.
    fn landing(&self, cursor: Cursor, at: Micros) -> Option<Landing> {
        let progress = cursor.progress();
        progress.next.filter(|own| own.at == at).or_else(|| {
            let mover = self.mover(cursor)?;
            let is_ahead = progress.next.is_some_and(|own| own.at < at);
            let open = is_ahead.then(|| mover.unhandled_after(progress, at - 1, at)).flatten();
            Some(open.unwrap_or_else(|| mover.landing_at(at)))
        })
    }

    /// Notes the nominal instants of the fires from the cursor's own to the one at `last`.
    fn having_handled(&self, cursor: Cursor, last: Micros) -> Cursor {
        let Position::Moving(progress) = cursor.position else { return cursor };
        let Some(mover) = self.mover(cursor) else { return cursor };
        cursor.with_progress(mover.having_handled(progress, last))
    }

    fn find(&self, cursor: Cursor, after: Micros) -> Option<Micros> {
        match self.mover(cursor) {
            Some(mover) => mover.landing_after(after, last_instant()),
            None => self.find_through(cursor, after, self.end),
        }
    }

    fn beat_after(&self, cursor: Cursor, after: Micros, through: Micros) -> Option<Micros> {
        let (after, zone) = (after.max(self.start - 1), self.timing.effective_zone());
        self.series.next_after(after, cursor, zone).filter(|&at| at <= through)
    }

    fn find_through(&self, cursor: Cursor, after: Micros, through: Micros) -> Option<Micros> {
        let beat_after = |after| self.beat_after(cursor, after, through);
        let Some(chain) = self.chain else { return beat_after(after) };
        let (alike, zone) = (self.series.days_are_alike(), self.timing.effective_zone());
        search::first_allowed(after, beat_after, alike, zone, chain)
    }

    /// The last occurrence from `first` to `through`, and how many there are if that is cheap.
    fn last_through(
        &self,
        cursor: Cursor,
        first: Micros,
        through: Micros,
    ) -> (Micros, Option<u64>) {
        if let Series::AfterRun(_) = self.series {
            return (first, Some(1));
        }
        let mover = self.mover(cursor);
        let next = |after| match &mover {
            Some(mover) => mover.unhandled_after(cursor.progress(), after, through).map(|it| it.at),
            None => self.find_through(cursor, after, through.min(self.end)),
        };
        let even_step = self.series.step().filter(|_| self.chain.is_none());
        let mut last = first;
        if even_step.is_none() {
            for count in 1..=MOST_COUNTED {
                match next(last) {
                    Some(later) => last = later,
                    None => return (last, Some(count)),
                }
            }
        }
        // Bisect: `last` is an occurrence, and there is none between `limit` and `through`.
        let mut limit = through;
        while let Some(later) = next(last) {
            let middle = later + (limit - later) / 2;
            match next(middle) {
                Some(later) => last = later,
                None => (last, limit) = (later, middle),
            }
        }
        (last, even_step.map(|step| ((last - first) / step + 1) as u64))
    }
}

impl fmt::Debug for Timetable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timetable").field("timing", self.timing).finish_non_exhaustive()
    }
}
