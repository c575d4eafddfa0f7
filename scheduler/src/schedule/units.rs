//! Time as plain integers, which is what makes a next fire cost nanoseconds.

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

/// Microseconds since 1970, or a length of time in microseconds.
pub(super) type Micros = i64;
/// Seconds since 1970 began in UTC.
pub(super) type Seconds = i64;
/// Seconds since 1970 began on a zone's wall clock.
pub(super) type Wall = i64;
/// Days since 1970-01-01.
pub(super) type Day = i64;

/// Microseconds in a second.
pub(super) const SECOND: Micros = 1_000_000;
/// Seconds in a day on the wall clock.
pub(super) const DAY: i64 = 86_400;
/// A bit for each second of a minute, or each minute of an hour.
pub(super) const ALL_SIXTY: u64 = (1 << 60) - 1;
/// A bit for each day of a month that has the weekday of its first.
pub(super) const FIVE_WEEKS: u64 = 1 | 1 << 7 | 1 << 14 | 1 << 21 | 1 << 28;
/// 2200-01-01, where cron expressions and the tables of clock changes end.
pub(super) const END_OF_DAYS: Day = 84_006;

pub(super) fn last_instant() -> Micros {
    floor(Timestamp::MAX)
}

/// The last whole microsecond at or before an instant.
pub(super) fn floor(instant: Timestamp) -> Micros {
    instant.as_microsecond() - i64::from(instant.subsec_nanosecond() % 1000 < 0)
}

/// The first whole microsecond at or after an instant.
pub(super) fn ceil(instant: Timestamp) -> Micros {
    instant.as_microsecond() + i64::from(instant.subsec_nanosecond() % 1000 > 0)
}

/// The instant of a microsecond, held to the range that jiff can express.
pub(super) fn instant(at: Micros) -> Timestamp {
    Timestamp::from_microsecond(at).unwrap_or(if at < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

/// A duration, capped beyond the span of all instants so that sums cannot overflow.
pub(super) fn length(duration: Duration) -> Micros {
    duration.as_micros().min(1 << 60) as Micros
}

pub(super) fn date_of(day: Day) -> Date {
    let midnight = Timestamp::from_second(day * DAY);
    midnight.map_or(Date::MAX, |midnight| Offset::UTC.to_datetime(midnight).date())
}

pub(super) fn day_of(date: Date) -> Day {
    date.duration_since(Date::constant(1970, 1, 1)).as_secs() / DAY
}

/// Sunday is 0.
pub(super) fn weekday_of(day: Day) -> u32 {
    (day + 4).rem_euclid(7) as u32
}

pub(super) fn second_of_day(time: Time) -> i64 {
    time.duration_since(Time::midnight()).as_secs()
}

pub(super) fn time_of(wall: Wall) -> Time {
    Time::midnight().wrapping_add(SignedDuration::from_secs(wall.rem_euclid(DAY)))
}
