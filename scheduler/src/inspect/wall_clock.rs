//! Instants and lengths of time as people read them, on the command line and in the dashboard.

use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};

use crate::schedule::Zone;

/// The store's time, in the zone of whoever reads a report.
///
/// ```
/// use campanile::inspect::WallClock;
///
/// let clock = WallClock::new("2027-01-02T08:00:00Z".parse()?, "Europe/Rome".parse()?);
/// let fire = "2027-01-04T08:00:00Z".parse()?;
/// assert_eq!(clock.full(fire), "Mon 2027-01-04 09:00:00 CET (in 2d)");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct WallClock {
    /// The present, by the store's clock.
    pub now: Timestamp,
    /// The reader's zone.
    pub zone: Zone,
}

impl WallClock {
    /// A clock in `zone` that stands at `now`.
    pub fn new(now: Timestamp, zone: Zone) -> Self {
        Self { now, zone }
    }

    /// Such as `in 5m`, `2h10m ago` or `now`.
    pub fn relative(&self, at: Timestamp) -> String {
        let ahead = at.duration_since(self.now);
        match Duration::from_secs(ahead.as_secs().unsigned_abs()) {
            Duration::ZERO => "now".into(),
            distance if ahead.is_negative() => format!("{} ago", rough_duration(distance)),
            distance => format!("in {}", rough_duration(distance)),
        }
    }

    /// Such as `Mon 2027-01-04 09:00:00 CET`.
    pub fn exact(&self, at: Timestamp) -> String {
        self.format(at, "%a %F %T %Z")
    }

    /// Such as `Mon 2027-01-04 09:00:00 CET (in 2d)`.
    pub fn full(&self, at: Timestamp) -> String {
        format!("{} ({})", self.exact(at), self.relative(at))
    }

    /// The instant in the reader's zone, laid out by a pattern of `strftime`.
    pub fn format(&self, at: Timestamp, pattern: &str) -> String {
        self.local(at).strftime(pattern).to_string()
    }

    /// The instant in the reader's zone.
    pub fn local(&self, at: Timestamp) -> ZonedDateTime {
        at.to_zoned_datetime(self.zone.time_zone().clone())
    }

    /// Picks one of three, such as patterns, by how much of the date the reader needs to be told.
    pub fn by_day<T>(&self, at: Timestamp, [today, this_year, other_year]: [T; 3]) -> T {
        match (self.local(at).date(), self.local(self.now).date()) {
            (then, now) if then == now => today,
            (then, now) if then.year() == now.year() => this_year,
            _ => other_year,
        }
    }
}

/// A length of time in at most two units, cut short and never rounded up.
///
/// ```
/// # use campanile::inspect::rough_duration;
/// assert_eq!(rough_duration(std::time::Duration::from_secs(7859)), "2h10m");
/// ```
pub fn rough_duration(length: Duration) -> String {
    let two = |large: u64, large_unit, small: u64, small_unit| match small {
        1.. if large < 10 => format!("{large}{large_unit}{small}{small_unit}"),
        _ => format!("{large}{large_unit}"),
    };
    let millis = length.subsec_millis();
    match length.as_secs() {
        0 if millis == 0 && !length.is_zero() => "<1ms".into(),
        0 => format!("{millis}ms"),
        s @ 1..10 if millis >= 100 => format!("{s}.{}s", millis / 100),
        s @ 1..60 => format!("{s}s"),
        s @ 60..3600 => two(s / 60, 'm', s % 60, 's'),
        s @ 3600..86_400 => two(s / 3600, 'h', s / 60 % 60, 'm'),
        s => two(s / 86_400, 'd', s / 3600 % 24, 'h'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_has_a_second_unit_only_while_that_matters() {
        let millis = [0, 999, 1000, 1250, 59_999, 61_000, 601_000, 7_200_000, 90_000_000];
        let expected = ["0ms", "999ms", "1s", "1.2s", "59s", "1m1s", "10m", "2h", "1d1h"];
        assert_eq!(millis.map(Duration::from_millis).map(rough_duration), expected);
    }
}
