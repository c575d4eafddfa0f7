//! Coming fires of each kind of schedule, and the notes on clock changes.

use std::time::Duration;

use campanile::schedule::*;
use jiff::civil::time;

use crate::{at, cron_timing, fires};

const HOUR: Duration = Duration::from_secs(3600);

fn next(timing: &Timing, after: &str, count: usize) -> Vec<String> {
    fires(timing, &Calendars::default(), after, count)
}

fn notes(timing: &Timing, after: &str, count: usize) -> Vec<Option<ClockChange>> {
    let calendars = Calendars::default();
    let table = timing.table("key", &calendars).unwrap();
    table.preview(at(after)).take(count).map(|fire| fire.note).collect()
}

fn in_new_york(schedule: Schedule, start: &str) -> Timing {
    let zone = "America/New_York".parse().unwrap();
    Timing::new(schedule).zone(zone).start(at(start))
}

#[test]
fn a_wall_clock_time_follows_the_clocks() {
    let timing = cron_timing("0 18 * * *", "Europe/Dublin");
    assert_eq!(
        next(&timing, "2027-03-27T12:00:00Z", 2),
        ["2027-03-27T18:00:00Z", "2027-03-28T17:00:00Z"]
    );
    assert_eq!(notes(&timing, "2027-03-27T12:00:00Z", 2), [None, None]);
}

#[test]
fn a_time_in_a_gap_fires_when_the_gap_ends_and_is_pointed_out() {
    let daily = Schedule::calendar_interval(1, CalendarUnit::Day);
    let window = DailyWindow::new(time(2, 30, 0, 0), time(3, 15, 0, 0), HOUR);
    for schedule in [Schedule::cron("30 2 * * *").unwrap(), daily, window.into()] {
        let timing = in_new_york(schedule, "2027-03-13T07:30:00Z");
        assert_eq!(
            next(&timing, "2027-03-13T00:00:00Z", 3),
            ["2027-03-13T07:30:00Z", "2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"]
        );
        let skipped = ClockChange::Skipped(time(2, 30, 0, 0));
        assert_eq!(notes(&timing, "2027-03-13T00:00:00Z", 3), [None, Some(skipped), None]);
        assert_eq!(skipped.to_string(), "the clocks skip 02:30, so this fires when the gap ends");
    }
}

#[test]
fn a_long_day_has_1500_minutes_but_one_half_past_two() {
    let in_the_day = |expression| {
        let mut timing = cron_timing(expression, "Europe/Berlin");
        timing.end = Some(at("2027-10-31T22:59:59Z"));
        next(&timing, "2027-10-30T21:59:59Z", 2000).len()
    };
    assert_eq!((in_the_day("* * * * *"), in_the_day("30 2 * * *")), (1500, 1));
    let from_the_second_pass =
        next(&cron_timing("30 2 * * *", "Europe/Berlin"), "2027-10-31T01:10:00Z", 1);
    assert_eq!(from_the_second_pass, ["2027-11-01T01:30:00Z"]);
}

#[test]
fn a_repeated_hour_is_pointed_out() {
    let (after, half_past) = ("2027-10-31T00:00:00Z", time(2, 30, 0, 0));
    assert_eq!(
        notes(&cron_timing("30 2 * * *", "Europe/Berlin"), after, 2),
        [Some(ClockChange::FirstPassOnly(half_past)), None]
    );
    assert_eq!(
        notes(&cron_timing("30 * * * *", "Europe/Berlin"), after, 3),
        [None, Some(ClockChange::SecondPass(half_past)), None]
    );
}

#[test]
fn an_elapsed_interval_drifts_on_the_wall_clock_and_says_so() {
    let timing = in_new_york(Schedule::every(24 * HOUR), "2027-03-13T14:00:00Z");
    let after = "2027-03-13T00:00:00Z";
    assert_eq!(next(&timing, after, 2), ["2027-03-13T14:00:00Z", "2027-03-14T14:00:00Z"]);
    assert_eq!(notes(&timing, after, 3), [None, Some(ClockChange::Shifted(3600)), None]);
}

#[test]
fn month_steps_count_from_the_start() {
    let mut timing = Timing::new(Schedule::calendar_interval(1, CalendarUnit::Month));
    timing.start = Some(at("2027-01-31T09:00:00Z"));
    assert_eq!(
        next(&timing, "2027-01-01T00:00:00Z", 3),
        ["2027-01-31T09:00:00Z", "2027-02-28T09:00:00Z", "2027-03-31T09:00:00Z"]
    );
}

#[test]
fn an_interval_without_a_start_first_fires_one_interval_later() {
    let now = "2027-01-01T00:00:07.5Z";
    let counted = Timing::new(Schedule::repeating(HOUR, 1));
    assert_eq!(next(&counted, now, 5), ["2027-01-01T01:00:07.5Z", "2027-01-01T02:00:07.5Z"]);
    assert_eq!(next(&Timing::new(Schedule::after_run(HOUR)), now, 5), ["2027-01-01T01:00:07.5Z"]);
    let weekly = Timing::new(Schedule::calendar_interval(1, CalendarUnit::Week));
    assert_eq!(next(&weekly, now, 1), ["2027-01-08T00:00:07.5Z"]);
}

#[test]
fn both_bounds_are_included() {
    let mut timing = Timing::new(Schedule::every(HOUR));
    (timing.start, timing.end) =
        (Some(at("2027-01-02T00:00:00Z")), Some(at("2027-01-02T01:00:00Z")));
    assert_eq!(
        next(&timing, "2027-01-01T00:00:00Z", 5),
        ["2027-01-02T00:00:00Z", "2027-01-02T01:00:00Z"]
    );
}

#[test]
fn jitter_spreads_keys_over_its_window_and_keeps_each_regular() {
    let timing = cron_timing("@daily", "UTC").jitter(HOUR);
    let calendars = Calendars::default();
    let mut minutes = std::collections::BTreeSet::new();
    for key in (0..1000).map(|key| key.to_string()) {
        let table = timing.table(&key, &calendars).unwrap();
        let preview = table.preview(at("2027-01-01T00:00:00Z"));
        let delays: Vec<_> = preview.take(2).map(|fire| fire.due.duration_since(fire.at)).collect();
        assert!(delays[0] == delays[1] && !delays[0].is_negative());
        minutes.insert(delays[0].as_mins());
    }
    assert_eq!(minutes, (0..60).collect());
}

#[test]
fn having_run_out_is_not_the_same_as_never_firing() {
    let can_fire = |timing: Timing| timing.can_ever_fire("key", &Calendars::default());
    assert!(!can_fire(cron_timing("0 0 30 2 *", "Europe/Rome")));
    assert!(!can_fire(cron_timing("0 0 0 29 2 ? 2027", "UTC")));
    assert!(can_fire(cron_timing("0 0 0 1 1 ? 1999", "UTC")));
    assert!(can_fire(Timing::new(Schedule::at("1999-01-01T00:00:00Z").unwrap())));
    let (start, end) = (Some(at("2027-02-01T00:00:00Z")), Some(at("2027-03-01T00:00:00Z")));
    assert!(!can_fire(cron_timing("@yearly", "UTC").start(start).end(end)));
}

#[test]
fn wall_clock_chooses_how_an_expression_meets_a_clock_change() {
    let times = |expression, wall_clock: Option<bool>, after| {
        let timing = cron_timing(expression, "America/New_York").wall_clock(wall_clock);
        let stored = serde_json::from_str(&serde_json::to_string(&timing).unwrap()).unwrap();
        let fires = crate::fires(&stored, &Calendars::default(), after, 3);
        fires.iter().map(|fire| &fire[11..16]).collect::<Vec<_>>().join(" ")
    };
    let (autumn, spring) = ("2027-11-07T05:00:00Z", "2027-03-14T06:00:00Z");
    assert_eq!(times("*/30 0-6 * * *", None, autumn), "05:30 07:00 07:30");
    assert_eq!(times("*/30 0-6 * * *", Some(true), autumn), "05:30 06:00 06:30");
    assert_eq!(times("30 0-23 * * *", None, autumn), "05:30 06:30 07:30");
    assert_eq!(times("30 0-23 * * *", Some(false), autumn), "05:30 07:30 08:30");
    assert_eq!(times("30 */2 * * *", None, spring), "07:00 08:30 10:30");
    assert_eq!(times("30 */2 * * *", Some(true), spring), "08:30 10:30 12:30");

    let interval = Timing::new(Schedule::every(std::time::Duration::from_secs(60)));
    assert_eq!(interval.wall_clock(true).problems().len(), 1);
}
