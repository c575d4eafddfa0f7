//! Instants for people: on this machine's wall clock, and relative to the store's.

use std::time::Duration;

use campanile::schedule::Zone;
use jiff::{Timestamp, ZonedDateTime};

use super::{Cell, Column};
use crate::cron::local_time;

#[derive(Clone)]
pub(crate) struct Clock {
    pub(crate) now: Timestamp,
    pub(crate) zone: Zone,
}

impl Clock {
    /// Such as `in 5m` or `2h10m ago`.
    pub(crate) fn relative(&self, at: Timestamp) -> String {
        let ahead = at.duration_since(self.now);
        match Duration::from_secs(ahead.as_secs().unsigned_abs()) {
            Duration::ZERO => "now".into(),
            distance if ahead.is_negative() => format!("{} ago", span(distance)),
            distance => format!("in {}", span(distance)),
        }
    }

    /// Such as `Mon 2027-01-04 09:00:00 CET`.
    pub(crate) fn exact(&self, at: Timestamp) -> String {
        local_time(at, &self.zone)
    }

    /// Such as `Mon 2027-01-04 09:00:00 CET (in 2d)`.
    pub(crate) fn full(&self, at: Timestamp) -> String {
        format!("{} ({})", self.exact(at), self.relative(at))
    }

    /// The two columns that [`cells`](Self::cells) fills.
    pub(crate) fn columns(&self, title: &str) -> [Column; 2] {
        let zone = self.local(self.now).strftime("%Z").to_string();
        [Column::new(format!("{title} {zone}")).right(), Column::new("")]
    }

    /// The exact time, less the date and zone where they are today's, and the relative one.
    pub(crate) fn cells(&self, at: Option<Timestamp>) -> [Cell; 2] {
        let brief = |at| {
            let (at, now) = (self.local(at), self.local(self.now));
            let date = match () {
                () if at.date() == now.date() => "",
                () if at.year() == now.year() => "%b %d ",
                () => "%F ",
            };
            let zone = if at.offset() == now.offset() { "" } else { " %Z" };
            at.strftime(&format!("{date}%T{zone}")).to_string()
        };
        [Cell::maybe(at.map(brief)), Cell::maybe(at.map(|at| self.relative(at))).dim()]
    }

    fn local(&self, at: Timestamp) -> ZonedDateTime {
        at.to_zoned_datetime(self.zone.time_zone().clone())
    }
}

/// A length of time in at most two units, such as `120ms`, `45s`, `2h10m` or `12d`.
pub(crate) fn span(length: Duration) -> String {
    const UNITS: [(u64, &str); 4] = [(86_400, "d"), (3600, "h"), (60, "m"), (1, "s")];
    let seconds = length.as_secs();
    let mut units = UNITS.iter().skip_while(|(size, _)| seconds < *size);
    let Some((size, unit)) = units.next() else { return format!("{}ms", length.as_millis()) };
    let whole = seconds / size;
    match units.next().map(|(smaller, unit)| (seconds % size / smaller, unit)) {
        Some((rest @ 1.., smaller)) if whole < 10 => format!("{whole}{unit}{rest}{smaller}"),
        _ => format!("{whole}{unit}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_a_second_unit_only_while_that_matters() {
        let spans = [120, 45_000, 7_830_000, 7_200_000, 90_000_000, 1_100_000_000];
        let spans = spans.map(|millis| span(Duration::from_millis(millis)));
        assert_eq!(spans, ["120ms", "45s", "2h10m", "2h", "1d1h", "12d"]);
    }

    #[test]
    fn a_time_in_a_table_names_whatever_differs_from_now() {
        let now = "2027-01-02T08:00:00Z".parse().unwrap();
        let clock = Clock { now, zone: "Europe/Rome".parse().unwrap() };
        let brief = |at: &str| clock.cells(at.parse().ok())[0].to_string();
        assert_eq!(brief("2027-01-02T10:00:00Z"), "11:00:00");
        assert_eq!(brief("2027-01-02T23:30:00Z"), "Jan 03 00:30:00");
        assert_eq!(brief("2027-07-01T10:00:00Z"), "Jul 01 12:00:00 CEST");
        assert_eq!(brief("2026-12-31T10:00:00Z"), "2026-12-31 11:00:00");
    }
}
