//! A schedule with its zone, bounds, jitter and calendar.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{IfExcluded, Schedule, ScheduleError, Zone, duration_text, format_duration};
use crate::setters::setters;

const LONGEST_JITTER: Duration = Duration::from_secs(366 * 86_400);

/// Everything that decides when a trigger fires.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Timing {
    /// The pattern of instants.
    pub schedule: Schedule,
    /// The zone whose wall clock the pattern follows.
    #[serde(default, skip_serializing_if = "Zone::is_utc")]
    pub zone: Zone,
    /// The earliest occurrence allowed. An interval takes its phase from it, and a recurrence rule
    /// its `DTSTART`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Timestamp>,
    /// The latest occurrence allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<Timestamp>,
    /// Every fire is put off by the same part of this window, chosen by the trigger's key.
    #[serde(default, with = "duration_text", skip_serializing_if = "Duration::is_zero")]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub jitter: Duration,
    /// The name of a [`Calendar`](super::Calendar) whose excluded times never fire.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calendar: Option<Arc<str>>,
    /// What becomes of an occurrence that the calendar excludes. The start and the end hold for
    /// the instant that it is moved from.
    #[serde(default, skip_serializing_if = "IfExcluded::is_skip")]
    pub if_excluded: IfExcluded,
    /// How a cron expression meets a clock change. `true` fires whenever the clock shows a match:
    /// in both passes of a repeated hour, and not for a time that is skipped. `false` fires once for
    /// each matching time. Unless set, it is `true` for an expression that covers all 24 hours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wall_clock: Option<bool>,
}

setters!(Timing {
    zone: value<Zone>,
    start: option<Timestamp>,
    end: option<Timestamp>,
    jitter: value<Duration>,
    calendar: text,
    if_excluded: value<IfExcluded>,
    wall_clock: option<bool>,
});

impl Timing {
    /// The schedule in UTC, with no bounds, jitter or calendar.
    pub fn new(schedule: Schedule) -> Self {
        let (zone, jitter, if_excluded) = (Zone::utc(), Duration::ZERO, IfExcluded::Skip);
        Self {
            schedule,
            zone,
            start: None,
            end: None,
            jitter,
            calendar: None,
            if_excluded,
            wall_clock: None,
        }
    }

    /// The zone that it follows: its own, or the one that a recurrence rule's `DTSTART` names.
    pub fn effective_zone(&self) -> &Zone {
        match &self.schedule {
            Schedule::Rrule(rrule) => rrule.zone().unwrap_or(&self.zone),
            _ => &self.zone,
        }
    }

    /// Refuses what no timetable can be made from.
    pub(super) fn check_usable(&self) -> Result<(), ScheduleError> {
        self.schedule.check_interval()?;
        let fault = match &self.schedule {
            Schedule::Rrule(rrule) => return rrule.check_start(self.start, self.effective_zone()),
            Schedule::BusinessDay(_) if self.calendar.is_none() => {
                "business days need a calendar that excludes the other days, such as weekends"
            }
            Schedule::AfterRun(_) if !self.if_excluded.is_skip() => {
                "a fixed delay has no day of its own to move from; leave if_excluded out"
            }
            _ => return Ok(()),
        };
        Err(ScheduleError::new(fault))
    }

    /// Whether it is meant to fire just once.
    pub fn is_one_shot(&self) -> bool {
        matches!(self.schedule, Schedule::At(_)) || self.schedule.repeat() == Some(0)
    }

    /// An instant after which the schedule has no beat, if it names one.
    pub(crate) fn last_bound(&self) -> Option<Timestamp> {
        match self.schedule {
            Schedule::At(at) => Some(at),
            _ => self.end,
        }
    }

    /// Every setting that is impossible or contradicts another.
    pub fn problems(&self) -> Vec<ScheduleError> {
        let mut problems = Vec::from_iter(self.check_usable().err());
        if let Schedule::DailyWindow(window) = &self.schedule {
            problems.extend(window.problems());
        }
        let mut report = |message: String| problems.push(ScheduleError::new(message));
        match (&self.schedule, self.start, self.end) {
            (_, Some(start), Some(end)) if end < start => {
                report(format!("the end ({end}) is before the start ({start})"));
            }
            (&Schedule::At(at), Some(start), _) if at < start => {
                report(format!("the only fire ({at}) is before the start ({start})"));
            }
            (&Schedule::At(at), _, Some(end)) if at > end => {
                report(format!("the only fire ({at}) is after the end ({end})"));
            }
            _ => {}
        }
        if self.wall_clock.is_some() && !matches!(self.schedule, Schedule::Cron(_)) {
            report("wall_clock applies only to a cron expression".into());
        }
        if self.calendar.is_none() && !self.if_excluded.is_skip() {
            report(format!("if_excluded is {}, but there is no calendar", self.if_excluded));
        }
        if !self.zone.is_utc() && self.zone != *self.effective_zone() {
            let (zone, named) = (&self.zone, self.effective_zone());
            report(format!("the zone is {zone}, but DTSTART is in {named}; make them the same"));
        }
        if self.jitter > LONGEST_JITTER {
            report(format!(
                "the jitter is {}; it can be at most 366d",
                format_duration(self.jitter)
            ));
        }
        problems
    }

    /// Whether its zone has any bearing on its fires.
    pub(super) fn follows_the_clock(&self) -> bool {
        !matches!(self.schedule, Schedule::At(_) | Schedule::Every { .. } | Schedule::AfterRun(_))
    }

    /// The timing in English, with `H` and the jitter worked out for the trigger's key.
    pub fn describe(&self, key: &str) -> String {
        let zone = self.effective_zone();
        let pattern = match &self.schedule {
            Schedule::Rrule(rrule) => rrule.describe_from(self.start, zone),
            schedule => schedule.describe(key),
        };
        let jitter = self.jitter_for(key);
        let parts = [
            Some(pattern),
            self.follows_the_clock().then(|| format!(" ({zone})")),
            self.wall_clock.filter(|_| !self.zone.is_utc()).map(|follows| match follows {
                true => ", following the wall clock when it changes".into(),
                false => ", once for each time when the clocks change".into(),
            }),
            self.start.map(|start| format!(", from {start}")),
            self.end.map(|end| format!(", until {end}")),
            self.calendar.as_ref().map(|name| match (&self.schedule, self.if_excluded) {
                (Schedule::BusinessDay(_), _) => format!(", by calendar {name:?}"),
                (_, IfExcluded::Skip) => format!(", except when calendar {name:?} excludes it"),
                (_, way) => {
                    format!(", or on the {way} allowed day when calendar {name:?} excludes it")
                }
            }),
            (!jitter.is_zero())
                .then(|| format!(", put off by {} of jitter", format_duration(jitter))),
        ];
        parts.into_iter().flatten().collect()
    }

    /// Whole milliseconds below the window. Stored triggers depend on it: it must never change.
    pub(crate) fn jitter_for(&self, key: &str) -> Duration {
        if self.jitter.is_zero() {
            return Duration::ZERO;
        }
        match self.jitter.min(LONGEST_JITTER).as_millis() as u64 {
            0 => Duration::ZERO,
            window => Duration::from_millis(xxhash_rust::xxh3::xxh3_64(key.as_bytes()) % window),
        }
    }
}

impl From<Schedule> for Timing {
    fn from(schedule: Schedule) -> Self {
        Self::new(schedule)
    }
}
