//! A schedule's beats, before its bounds and calendar are applied.

use std::borrow::Cow;

use jiff::Span;

use super::cron::Fields;
use super::rrule::Recurrence;
use super::units::{
    DAY, Day, Micros, SECOND, Seconds, Wall, ceil, date_of, day_of, length, second_of_day,
};
use super::{BusinessDay, CalendarUnit, Cursor, DailyWindow, Schedule, Timing, Zone};

/// A [`Schedule`] in the form that the arithmetic needs.
#[derive(Clone)]
pub(super) enum Series<'a> {
    Cron(Cow<'a, Fields>),
    At(Micros),
    Every {
        step: Micros,
        repeat: Option<u32>,
    },
    Days(i64),
    Months(i64),
    Window(&'a DailyWindow),
    /// Each run moves the anchor. The later beats stand in for one that is excluded or skipped.
    AfterRun(Micros),
    Rrule(Box<Recurrence<'a>>),
    /// It has no beats without its calendar.
    BusinessDay(BusinessDay),
}

impl<'a> Series<'a> {
    pub fn new(timing: &'a Timing, key: &str) -> Self {
        match timing.schedule {
            Schedule::Cron(ref cron) => Self::Cron(cron.fields_for(key, timing.wall_clock)),
            Schedule::At(at) => Self::At(ceil(at)),
            Schedule::Every { interval, repeat } => Self::Every { step: length(interval), repeat },
            Schedule::CalendarInterval { count, unit } => match unit {
                CalendarUnit::Day => Self::Days(count.into()),
                CalendarUnit::Week => Self::Days(7 * i64::from(count)),
                CalendarUnit::Month => Self::Months(count.into()),
                CalendarUnit::Year => Self::Months(12 * i64::from(count)),
            },
            Schedule::DailyWindow(ref window) => Self::Window(window),
            Schedule::AfterRun(delay) => Self::AfterRun(length(delay)),
            Schedule::Rrule(ref rrule) => {
                Self::Rrule(Box::new(Recurrence::new(rrule, timing.start, timing.effective_zone())))
            }
            Schedule::BusinessDay(day) => Self::BusinessDay(day),
        }
    }

    /// Whether the beats depend on the cursor's anchor.
    pub fn has_phase(&self) -> bool {
        matches!(self, Self::Every { .. } | Self::Days(_) | Self::Months(_) | Self::AfterRun(_))
    }

    /// Whether the first beat of a day decides which others that day has.
    pub fn days_are_alike(&self) -> bool {
        !matches!(self, Self::Rrule(recurrence) if !recurrence.days_are_alike())
    }

    /// Whether it fires whenever the clock shows a match, even for the second time.
    pub fn follows_wall_clock(&self) -> bool {
        match self {
            Self::Cron(fields) => fields.wall_clock,
            Self::Rrule(recurrence) => recurrence.follows_wall_clock(),
            _ => false,
        }
    }

    /// The first time from `from` that the schedule pins to the clock, so that it fires once
    /// whatever the clocks do. For those with one such time of day, the date is not looked at.
    pub fn pinned_from(&self, from: Wall, cursor: Cursor, zone: &Zone) -> Option<Wall> {
        let daily = |time: Wall| Some(from + (time - from).rem_euclid(DAY));
        match self {
            Self::Cron(fields) if !fields.wall_clock => fields.next_wall(from),
            Self::Rrule(recurrence) => recurrence.pinned_from(from),
            Self::Days(_) | Self::Months(_) => daily(zone.wall(cursor.anchor.div_euclid(SECOND))),
            Self::Window(window) => daily(second_of_day(window.opens)),
            Self::BusinessDay(day) => daily(second_of_day(day.time)),
            _ => None,
        }
    }

    /// The first time that the clocks skipped, if the beat in this second fires in its place.
    pub fn skipped_time(&self, beat: Seconds, cursor: Cursor, zone: &Zone) -> Option<Wall> {
        let period = Some(zone.period(beat)).filter(|period| period.start == beat)?;
        let pinned = self.pinned_from(beat + period.previous_offset, cursor, zone);
        pinned.filter(|&time| time < beat + period.offset)
    }

    /// The elapsed time between beats, where that is fixed.
    pub fn step(&self) -> Option<Micros> {
        match *self {
            Self::Every { step, .. } | Self::AfterRun(step) => Some(step),
            _ => None,
        }
    }

    /// The first beat strictly after `after`. Endless intervals also reach back before their
    /// anchor, so that the past can be backfilled.
    pub fn next_after(&self, after: Micros, cursor: Cursor, zone: &Zone) -> Option<Micros> {
        let anchor = cursor.anchor;
        let beat = |step: Micros| (after - anchor).div_euclid(step) + 1;
        match *self {
            Self::Cron(ref fields) => {
                Some(fields.next_after(after.div_euclid(SECOND), zone)? * SECOND)
            }
            Self::Rrule(ref recurrence) => {
                Some(recurrence.next_after(after.div_euclid(SECOND))? * SECOND)
            }
            Self::BusinessDay(_) => None,
            Self::At(at) => (at > after).then_some(at),
            Self::Every { step, repeat: None } => Some(anchor + beat(step) * step),
            Self::Every { step, repeat: Some(repeat) } => {
                let beat = beat(step).max(0);
                (beat + i64::from(cursor.spent) <= repeat.into()).then_some(anchor + beat * step)
            }
            Self::AfterRun(step) => Some(anchor + beat(step).max(0) * step),
            Self::Window(window) => window.next_after(after, zone),
            Self::Days(days) => {
                let nth = |first, n| Some(first + n * days);
                keeping_wall_time(
                    after,
                    anchor,
                    zone,
                    |first, day| (day - first).div_euclid(days),
                    nth,
                )
            }
            Self::Months(months) => {
                let month = |day| {
                    let date = date_of(day);
                    i64::from(date.year()) * 12 + i64::from(date.month())
                };
                let nth = |first, n| {
                    let span = Span::new().try_months(n * months).ok()?;
                    date_of(first).checked_add(span).ok().map(day_of)
                };
                let steps = |first, day| (month(day) - month(first)).div_euclid(months);
                keeping_wall_time(after, anchor, zone, steps, nth)
            }
        }
    }
}

/// The first beat after `after` that shows the anchor's time of day.
///
/// Given the anchor's day, `steps` says how many whole steps lie before another day, and `nth`
/// says which day a step falls on.
fn keeping_wall_time(
    after: Micros,
    anchor: Micros,
    zone: &Zone,
    steps: impl Fn(Day, Day) -> i64,
    nth: impl Fn(Day, i64) -> Option<Day>,
) -> Option<Micros> {
    let wall = zone.wall(anchor.div_euclid(SECOND));
    let (first, time) = (wall.div_euclid(DAY), wall.rem_euclid(DAY));
    let yesterday = zone.wall(after.div_euclid(SECOND)).div_euclid(DAY) - 1;
    let mut n = steps(first, yesterday);
    loop {
        // The anchor is a beat even if it lies in the second pass of a repeated hour.
        let beat = match n {
            0 => anchor,
            _ => zone.resolve(nth(first, n)? * DAY + time) * SECOND + anchor.rem_euclid(SECOND),
        };
        if beat > after {
            return Some(beat);
        }
        n += 1;
    }
}
