//! A time zone, with its clock changes as a table.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use parking_lot::RwLock;

use super::{advice, data};
use crate::schedule::ScheduleError;
use crate::schedule::text::serde_as_text;
use crate::schedule::units::{DAY, END_OF_DAYS, Seconds, Wall};

/// An IANA time zone, such as `Europe/Rome`. The default is UTC.
///
/// Its rules are compiled in, so nodes of one version agree whatever their hosts have installed.
/// [`data_version`](Self::data_version) says how to take newer ones.
///
/// ```
/// use campanile::schedule::Zone;
///
/// assert_eq!("europe/rome".parse::<Zone>().unwrap().name(), "Europe/Rome");
/// let error = "Europe/Roma".parse::<Zone>().unwrap_err();
/// assert_eq!(error.to_string(), r#"unknown time zone "Europe/Roma"; did you mean Europe/Rome?"#);
/// ```
#[derive(Clone)]
pub struct Zone(&'static Rules);

struct Rules {
    name: &'static str,
    time_zone: TimeZone,
    /// Ascending and without holes, from the beginning of time to its end.
    periods: &'static [Period],
}

/// A stretch of time in which a zone's clocks are left alone.
#[derive(Clone, Copy)]
pub(in crate::schedule) struct Period {
    pub start: Seconds,
    /// Exclusive.
    pub end: Seconds,
    pub offset: i64,
    pub previous_offset: i64,
}

/// Far outside all instants, yet safe to turn into microseconds.
const FOREVER: Seconds = 1 << 40;
const ALWAYS_UTC: Period = Period { start: -FOREVER, end: FOREVER, offset: 0, previous_offset: 0 };
static UTC: Rules = Rules { name: "UTC", time_zone: TimeZone::UTC, periods: &[ALWAYS_UTC] };

/// Each zone is worked out once and kept; there are about 600, of at most 20 kB each.
static LOADED: LazyLock<RwLock<HashMap<&str, &Rules>>> = LazyLock::new(RwLock::default);

impl Zone {
    /// Coordinated Universal Time.
    pub fn utc() -> Self {
        Self(&UTC)
    }

    /// The release of the IANA database in use, such as `2026f`: the one that is compiled in, or a
    /// newer one from the folder that the variable `CAMPANILE_ZONE_DATA` names.
    pub fn data_version() -> &'static str {
        data::version()
    }

    /// Fails if `CAMPANILE_ZONE_DATA` is set, and its folder cannot be used. No node starts then.
    pub fn check_data() -> Result<(), ScheduleError> {
        data::check()
    }

    /// The IANA name, in its usual case.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// Whether this is UTC.
    pub fn is_utc(&self) -> bool {
        std::ptr::eq(self.0, &UTC)
    }

    /// The same zone as jiff's type, for showing local times.
    pub fn time_zone(&self) -> &TimeZone {
        &self.0.time_zone
    }

    pub(in crate::schedule) fn named_like(zone: &TimeZone) -> Result<Self, ScheduleError> {
        match zone.iana_name() {
            Some(name) => name.parse(),
            None if !zone.is_unknown()
                && matches!(periods(zone)[..], [Period { offset: 0, .. }]) =>
            {
                Ok(Self::utc())
            }
            None => Err(ScheduleError::new("the time zone has no IANA name")),
        }
    }

    #[inline]
    pub(in crate::schedule) fn period(&self, at: Seconds) -> Period {
        let periods = self.0.periods;
        periods[periods[..periods.len() - 1].partition_point(|period| period.end <= at)]
    }

    pub(in crate::schedule) fn wall(&self, at: Seconds) -> Wall {
        at + self.period(at).offset
    }

    /// The next instant at which the date or the offset changes.
    pub(in crate::schedule) fn spell_end(&self, at: Seconds) -> Seconds {
        let period = self.period(at);
        period.end.min(at + DAY - (at + period.offset).rem_euclid(DAY))
    }

    /// The first instant at which the clock shows `wall`, or else jumps past it.
    pub(in crate::schedule) fn resolve(&self, wall: Wall) -> Seconds {
        let mut period = self.period(wall - DAY);
        while wall - period.offset >= period.end {
            period = self.period(period.end);
        }
        (wall - period.offset).max(period.start)
    }
}

fn periods(zone: &TimeZone) -> Vec<Period> {
    let offset = zone.to_offset(Timestamp::MIN).seconds().into();
    let mut current = Period { offset, previous_offset: offset, ..ALWAYS_UTC };
    let mut periods = Vec::new();
    for change in zone.following(Timestamp::MIN) {
        let (start, offset) = (change.timestamp().as_second(), change.offset().seconds().into());
        if start > END_OF_DAYS * DAY {
            break;
        }
        if offset != current.offset {
            periods.push(Period { end: start, ..current });
            current = Period { start, end: FOREVER, offset, previous_offset: current.offset };
        }
    }
    periods.push(current);
    periods
}

#[cold]
fn load(typed: &str) -> Option<&'static Rules> {
    let (name, time_zone) = data::get(typed)?;
    if ["UTC", "Etc/UTC"].contains(&name) {
        return Some(&UTC);
    }
    Some(*LOADED.write().entry(name).or_insert_with(|| {
        let periods = Box::leak(periods(&time_zone).into_boxed_slice());
        Box::leak(Box::new(Rules { name, time_zone, periods }))
    }))
}

impl FromStr for Zone {
    type Err = ScheduleError;

    fn from_str(name: &str) -> Result<Self, ScheduleError> {
        let loaded = LOADED.read().get(name).copied();
        loaded.or_else(|| load(name)).map(Self).ok_or_else(|| advice::unknown(name))
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self::utc()
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Zone {}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Zone").field(&self.name()).finish()
    }
}

serde_as_text!(Zone, "an IANA time zone name");
