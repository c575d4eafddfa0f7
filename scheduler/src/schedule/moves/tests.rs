//! Edits of a calendar, at any moment, against a list of the nominal instants.

use std::collections::BTreeSet;

use fastrand::Rng;
use jiff::civil::{date, time};
use jiff::{SignedDuration, Timestamp, ToSpan};

use crate::schedule::units::floor;
use crate::schedule::{
    BusinessDay, BusinessPeriod, Calendar, Calendars, IfExcluded, Schedule, Timing, Weekdays,
};

const HOURS: i64 = 24 * 70;

fn hour(hours: i64) -> Timestamp {
    "2027-05-03T00:30:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(hours)
}

/// Weekends, and a third of the other days from the second week to the ninth.
fn any_calendars(rng: &mut Rng) -> Calendars {
    let days = date(2027, 5, 10).series(1.day()).take(56).filter(|_| rng.u8(..3) == 0);
    let closed = Calendar::holiday(days).with_base("weekends");
    Calendars::from_iter([("closed", closed), ("weekends", Calendar::weekly(Weekdays::WEEKEND))])
}

/// The first and last nominal instant of each fire, while the calendar is edited again and again.
fn fired(timing: &Timing, rng: &mut Rng) -> Vec<(i64, i64)> {
    let mut calendars = any_calendars(rng);
    let mut cursor = timing.table("", &calendars).unwrap().begin(hour(0));
    let mut fired = Vec::new();
    for n in 0..HOURS {
        let table = timing.table("", &calendars).unwrap();
        while let Some(at) = cursor.next().filter(|&at| at <= hour(n)) {
            assert!(!table.excludes(at), "{at} is excluded");
            let landing = cursor.progress().next.unwrap();
            fired.push((landing.earliest, landing.latest));
            cursor = table.fire(cursor, at);
        }
        if n > 24 && rng.u8(..30) == 0 {
            calendars = any_calendars(rng);
            cursor = timing.table("", &calendars).unwrap().retime(cursor, hour(n));
        }
    }
    fired
}

#[test]
fn edits_neither_double_nor_lose_an_occurrence() {
    let expressions = ["0 0 9 L * ?", "0 9 * * MON", "0 9 * * *", "0 9,17 * * WED"];
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let (expression, way) = (
            expressions[seed as usize % 4],
            [IfExcluded::Previous, IfExcluded::Next][rng.usize(..2)],
        );
        let bare = Timing::new(Schedule::cron(expression).unwrap()).end(hour(HOURS - 24 * 5));
        let fired = fired(&bare.clone().calendar("closed").if_excluded(way), rng);
        let none = Calendars::default();
        for nominal in bare.table("", &none).unwrap().preview(hour(24)).map(|fire| fire.at) {
            // With two times a day, a fire's range spans the other time of the days between.
            let at = floor(nominal);
            let same_time = |other: i64| (other - at) % 86_400_000_000 == 0;
            let covering = fired.iter().filter(|&&(first, last)| {
                (first..=last).contains(&at) && (same_time(first) || same_time(last))
            });
            assert_eq!(covering.count(), 1, "seed {seed}: {nominal} by {expression}, {way}");
        }
    }
}

#[test]
fn edits_leave_one_business_day_in_each_month() {
    for seed in 0..40 {
        let day = BusinessDay::new([-1, -3, 8][seed % 3], BusinessPeriod::Month, time(9, 0, 0, 0));
        let timing = Timing::new(day.into()).calendar("closed").end(hour(24 * 59));
        let fired = fired(&timing, &mut Rng::with_seed(seed as u64));
        let months: BTreeSet<_> = fired.iter().flat_map(|&(first, last)| [first, last]).collect();
        assert_eq!((fired.len(), months.len()), (2, 2), "seed {seed}: {fired:?}");
    }
}

#[test]
fn an_occurrence_that_ran_early_stays_handled_when_the_cursor_is_rewound() {
    let closed = |days: &[i8]| {
        Calendars::from_iter([(
            "closed",
            Calendar::holiday(days.iter().map(|&day| date(2027, 5, day))),
        )])
    };
    let (before, after) = (closed(&[5]), closed(&[]));
    let timing = Timing::new(Schedule::cron("0 9 * * WED").unwrap());
    let timing = timing.calendar("closed").if_excluded(IfExcluded::Previous);
    let table = timing.table("", &before).unwrap();
    let cursor = table.begin(hour(0));
    let cursor = table.fire(cursor, cursor.next().unwrap());

    let cursor = table.rewind(cursor, hour(40));
    let edited = timing.table("", &after).unwrap().retime(cursor, hour(41));
    assert_eq!(edited.next(), cursor.next());
}
