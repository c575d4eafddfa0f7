//! Calendars of excluded times.

use std::time::Duration;

use campanile::schedule::*;
use jiff::civil::{date, time};

use crate::{at, cron_timing, fires};

const NEW_YEAR: &str = "2027-01-01T00:00:00Z";

/// Each calendar is based on the next, and the first is named "0".
pub fn chain(calendars: Vec<Calendar>) -> Calendars {
    let last = calendars.len() - 1;
    let link = |(n, calendar): (usize, Calendar)| {
        (n.to_string(), if n < last { calendar.with_base((n + 1).to_string()) } else { calendar })
    };
    calendars.into_iter().enumerate().map(link).collect()
}

fn under_chain(timing: Timing) -> Timing {
    timing.calendar("0")
}

fn by_cron(expression: &str) -> Calendar {
    Calendar::cron(expression.parse().unwrap())
}

#[test]
fn each_kind_excludes_up_to_its_edge_and_no_further() {
    let (nine, five) = (time(9, 0, 0, 0), time(17, 0, 0, 0));
    for (calendar, last_excluded) in [
        (Calendar::holiday([date(2027, 12, 24)]), "2027-12-24T23:59:59.9Z"),
        (Calendar::annual(["02-29".parse().unwrap()]), "2032-02-29T23:59:59.9Z"),
        (Calendar::monthly([31]), "2027-03-31T23:59:59.9Z"),
        (Calendar::weekly(Weekdays::WEEKEND), "2027-01-03T23:59:59.9Z"),
        (Calendar::daily(nine, five), "2027-01-01T17:00:00.9Z"),
        (Calendar::daily(five, nine), "2027-01-01T09:00:00.9Z"),
        (Calendar::daily_outside(nine, five), "2027-01-01T08:59:59.9Z"),
        (by_cron("* * 2 * * ?"), "2027-01-01T02:59:59.9Z"),
        (Calendar::monthly([1]).in_zone("Asia/Tokyo".parse().unwrap()), "2027-01-01T14:59:59.9Z"),
    ] {
        let (calendars, edge) = (chain(vec![calendar]), at(last_excluded));
        assert_eq!(calendars.excluded_by("0", edge), Some("0"), "{calendars:?}");
        assert_eq!(calendars.excluded_by("0", edge + Duration::from_millis(100)), None);
    }
}

#[test]
fn an_occurrence_must_pass_the_whole_chain() {
    let calendars =
        chain(vec![Calendar::holiday([date(2027, 1, 4)]), Calendar::weekly(Weekdays::WEEKEND)]);
    let timing = under_chain(cron_timing("@daily", "UTC"));
    assert_eq!(fires(&timing, &calendars, NEW_YEAR, 1), ["2027-01-05T00:00:00Z"]);
    assert_eq!(calendars.excluded_by("0", at("2027-01-02T00:00:00Z")), Some("1"));
}

#[test]
fn a_rare_opening_is_found_among_billions_of_excluded_beats() {
    let only_sunday_the_29th_of_february = chain(vec![
        Calendar::monthly(1..=28),
        Calendar::weekly("MON-SAT".parse().unwrap()),
        by_cron("* * * * MAR-JAN ?"),
    ]);
    let timing = under_chain(Timing::new(Schedule::every(Duration::from_millis(1))));
    let found = fires(&timing, &only_sunday_the_29th_of_february, "2088-03-01T00:00:00Z", 1);
    assert_eq!(found, ["2128-02-29T00:00:00Z"]);

    let even_seconds = chain(vec![by_cron("*/2 * * * * ? 2027-2040")]);
    let timing = under_chain(cron_timing("*/2 * * * * ?", "Europe/Rome"));
    assert_eq!(fires(&timing, &even_seconds, NEW_YEAR, 1), ["2041-01-01T00:00:00Z"]);
}

#[test]
fn a_calendar_that_excludes_every_beat_is_found_out() {
    let every_second = || Timing::new(Schedule::every(Duration::from_secs(1)));
    let morning = || Calendar::daily(time(8, 0, 0, 0), time(10, 0, 0, 0));
    for (timing, calendars) in [
        (cron_timing("0 9 * * *", "UTC"), vec![morning()]),
        (cron_timing("* * * * SAT", "UTC"), vec![Calendar::weekly(Weekdays::WEEKEND)]),
        (every_second(), vec![Calendar::weekly(Weekdays::ALL)]),
        (every_second(), vec![by_cron("0-29 * * * * ?"), by_cron("30-59 * * * * ?")]),
    ] {
        assert!(!under_chain(timing).can_ever_fire("key", &chain(calendars)));
    }
    let daily_in_any_phase = under_chain(Timing::new(Schedule::every(Duration::from_secs(86_400))));
    assert!(daily_in_any_phase.can_ever_fire("key", &chain(vec![morning()])));
}
