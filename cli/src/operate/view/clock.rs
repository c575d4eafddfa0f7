//! Instants in tables.

use campanile::inspect::WallClock;
use jiff::Timestamp;

use super::{Cell, Column};

/// A time takes two columns: the exact one, and the relative one.
pub(crate) trait TimeColumns {
    fn columns(&self, title: &str) -> [Column; 2];

    /// The exact time has no date and no zone where they are today's.
    fn cells(&self, at: Option<Timestamp>) -> [Cell; 2];
}

impl TimeColumns for WallClock {
    fn columns(&self, title: &str) -> [Column; 2] {
        let zone = self.format(self.now, "%Z");
        [Column::new(format!("{title} {zone}")).right(), Column::new("")]
    }

    fn cells(&self, at: Option<Timestamp>) -> [Cell; 2] {
        let brief = |at| {
            let date = self.by_day(at, ["", "%b %d ", "%F "]);
            let zone =
                if self.local(at).offset() == self.local(self.now).offset() { "" } else { " %Z" };
            self.format(at, &format!("{date}%T{zone}"))
        };
        [Cell::maybe(at.map(brief)), Cell::maybe(at.map(|at| self.relative(at))).dim()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_in_a_table_names_whatever_differs_from_now() {
        let now = "2027-01-02T08:00:00Z".parse().unwrap();
        let clock = WallClock::new(now, "Europe/Rome".parse().unwrap());
        let brief = |at: &str| clock.cells(at.parse().ok())[0].to_string();
        assert_eq!(brief("2027-01-02T10:00:00Z"), "11:00:00");
        assert_eq!(brief("2027-01-02T23:30:00Z"), "Jan 03 00:30:00");
        assert_eq!(brief("2027-07-01T10:00:00Z"), "Jul 01 12:00:00 CEST");
        assert_eq!(brief("2026-12-31T10:00:00Z"), "2026-12-31 11:00:00");
    }
}
