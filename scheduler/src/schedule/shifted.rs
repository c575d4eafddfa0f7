//! Which fires newer zone data would move.

use jiff::{SignedDuration, Timestamp};

use super::zone::Shift;
use super::{Calendars, Cursor, Timetable};

/// Each try is at least one shift after the last, so an hourly schedule is followed for a month.
const MOST_TRIED: usize = 32 * 24;
const TICK: SignedDuration = SignedDuration::from_micros(1);

impl Timetable<'_> {
    /// The first fire after `now` that a shift of the clocks would move or exclude.
    ///
    /// A fire stays if the time that the clock would then show fires too, as it does when an hourly
    /// schedule is shifted by an hour.
    pub(crate) fn first_moved_by(
        &self,
        shift: &Shift,
        cursor: Cursor,
        calendars: &Calendars,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let timing = self.timing();
        let is_own = timing.effective_zone().name() == shift.zone && timing.follows_the_clock();
        let chain = timing.calendar.as_deref().and_then(|name| calendars.chain(name).ok());
        let mut links = chain.into_iter().flat_map(|chain| chain.calendars());
        if !is_own && !links.any(|calendar| calendar.zone.name() == shift.zone) {
            return None;
        }
        let by = shift.by;
        let from = |at: Timestamp| self.next_after(cursor, at.checked_sub(TICK).ok()?);
        let is_moved = |at: &Timestamp| match at.checked_add(by) {
            Ok(shown) if is_own => from(shown) != Some(shown),
            Ok(shown) => self.excludes(shown),
            Err(_) => false,
        };
        let first = from(shift.from.max(now));
        let tried = std::iter::successors(first, |at| from(at.checked_add(by.abs()).ok()?));
        tried.take_while(|at| *at < shift.until).take(MOST_TRIED).find(is_moved)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::schedule::{Calendar, Schedule, Timing, Weekdays};

    #[test]
    fn only_a_fire_that_the_shifted_clock_would_not_give_has_moved() {
        let at = |text: &str| format!("2027-{text}:00Z").parse::<Timestamp>().unwrap();
        let tokyo = || "Asia/Tokyo".parse().unwrap();
        let weekend = Calendar::weekly(Weekdays::WEEKEND).in_zone(tokyo());
        let calendars = Calendars::from_iter([("weekend", weekend)]);
        let moved = |timing: Timing, by| {
            let (from, until, now) = (at("06-01T00:00"), at("09-01T00:00"), at("01-01T00:00"));
            let shift =
                Shift { zone: "Asia/Tokyo", from, until, by: SignedDuration::from_secs(by) };
            let table = timing.table("key", &calendars).unwrap();
            table.first_moved_by(&shift, table.begin(now), &calendars, now)
        };
        let cron = |text: &str| Timing::new(Schedule::cron(text).unwrap()).zone(tokyo());
        let hourly = || Timing::new(Schedule::every(Duration::from_secs(3600))).zone(tokyo());

        assert_eq!(moved(cron("0 9 * * *"), 3600), Some(at("06-01T00:00")));
        assert_eq!(moved(cron("0 9 1 12 *"), 3600), None);
        assert_eq!(moved(cron("0 9 * * *").zone(Default::default()), 3600), None);
        assert_eq!(moved(cron("*/5 * * * *"), 3600), None);
        assert_eq!(moved(cron("0 * * * *"), 1800), Some(at("06-01T00:00")));
        assert_eq!(moved(cron("0 * * * MON-FRI"), 3600), Some(at("06-04T14:00")));
        assert_eq!(moved(hourly(), 3600), None);
        assert_eq!(moved(hourly().calendar("weekend"), 3600), Some(at("06-04T14:00")));
    }
}
