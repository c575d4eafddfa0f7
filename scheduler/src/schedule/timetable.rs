//! The occurrences of one trigger, and every way in which its cursor moves over them.

use std::{fmt, iter};

use jiff::Timestamp;

use super::calendars::Chain;
use super::cursor::Position;
use super::series::Series;
use super::units::{Micros, SECOND, ceil, floor, instant, length};
use super::{Calendars, Cursor, ScheduleError, Stretch, Timing, search};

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
    /// That is not so for `0 0 30 2 *`, nor where the calendar excludes every slot. What
    /// [`table`](Self::table) refuses is not judged here, so that one mistake gives one error.
    pub fn can_ever_fire(&self, key: &str, calendars: &Calendars) -> bool {
        self.table(key, calendars).map_or(true, |table| table.has_any())
    }

    /// The occurrences of the trigger with this key. Making one is cheap.
    ///
    /// It fails if the calendar or one of its bases is unknown, or the interval is unusable.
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
        timing.schedule.check_interval()?;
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
            Series::At(at) => at - 1,
            _ if self.start >= now - START_GRACE => self.start - 1,
            _ => now,
        };
        self.seek(Cursor::anchored(anchor), after)
    }

    /// The first occurrence strictly after an instant, past or future, wherever the cursor stands.
    pub(crate) fn next_after(&self, cursor: Cursor, after: Timestamp) -> Option<Timestamp> {
        self.find(cursor, floor(after)).map(instant)
    }

    /// The occurrences from the cursor on, if each of them runs. A fixed delay has at most one,
    /// since the rest depend on how long the runs take.
    pub(crate) fn upcoming(&self, cursor: Cursor) -> impl Iterator<Item = Timestamp> + use<'_, 'a> {
        iter::successors(Some(cursor), |&cursor| Some(self.fire(cursor, cursor.next()?)))
            .map_while(Cursor::next)
    }

    /// The cursor once `occurrence` has been started.
    pub(crate) fn fire(&self, mut cursor: Cursor, occurrence: Timestamp) -> Cursor {
        if let Series::AfterRun(_) = self.series {
            return Cursor { position: Position::AwaitingRun, ..cursor };
        }
        if self.timing.schedule.repeat().is_some() {
            cursor.fired = cursor.fired.saturating_add(1);
        }
        self.seek(cursor, floor(occurrence))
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
        (self.seek(cursor, through), Some(stretch))
    }

    /// Moves to the first occurrence strictly after an instant, backwards or forwards, in the same
    /// phase. A fixed delay that awaits its run goes on waiting.
    pub(crate) fn rewind(&self, mut cursor: Cursor, after: Timestamp) -> Cursor {
        if cursor.awaits_run() {
            return cursor;
        }
        let after = floor(after).max(self.start - 1);
        // An anchor more than a step ahead was set by a clock that has since been put back.
        if let Some(step) = self.series.step()
            && cursor.anchor > after
        {
            cursor.anchor -= (cursor.anchor - after - 1) / step * step;
        }
        self.seek(cursor, after)
    }

    /// Starts a fixed interval afresh, with `at` as its next slot. With `forfeit`, the whole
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
            return self.find(Cursor::anchored(self.start), self.start - 1).is_some();
        }
        // The phase is yet to be set, so any second that the calendar allows could be a slot.
        let series = Series::Every { step: SECOND, repeat: None };
        Self { series, ..self.clone() }.find(Cursor::anchored(0), 0).is_some()
    }

    fn seek(&self, cursor: Cursor, after: Micros) -> Cursor {
        let used_up = self.timing.schedule.repeat().is_some_and(|repeat| cursor.fired > repeat);
        let next = if used_up { None } else { self.find(cursor, after) };
        Cursor { position: next.map_or(Position::RunOut, Position::Next), ..cursor }
    }

    fn find(&self, cursor: Cursor, after: Micros) -> Option<Micros> {
        self.find_through(cursor, after, self.end)
    }

    fn find_through(&self, cursor: Cursor, after: Micros, through: Micros) -> Option<Micros> {
        let zone = &self.timing.zone;
        let slot_after =
            |after| self.series.next_after(after, cursor, zone).filter(|&at| at <= through);
        let after = after.max(self.start - 1);
        match self.chain {
            None => slot_after(after),
            Some(chain) => search::first_allowed(after, slot_after, zone, chain),
        }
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
        let next = |after| self.find_through(cursor, after, through.min(self.end));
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
