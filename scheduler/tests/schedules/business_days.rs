//! Occurrences that move to an allowed day, and the nth allowed day.

use std::collections::BTreeSet;
use std::time::Duration;

use campanile::schedule::{
    BusinessDay, BusinessPeriod, Calendar, CalendarUnit, Calendars, IfExcluded, Schedule, Timing,
    Weekdays, Zone,
};
use fastrand::Rng;
use jiff::civil::{date, time};
use jiff::{SignedDuration, Timestamp, ToSpan};

use super::{at, cron_timing, fires};

/// Weekends, and Monday 31 May 2027.
fn closed(zone: &str) -> Calendars {
    let zone: Zone = zone.parse().unwrap();
    let holidays = Calendar::holiday([date(2027, 5, 31)]).with_base("weekends");
    let all = [("closed", holidays), ("weekends", Calendar::weekly(Weekdays::WEEKEND))];
    Calendars::from_iter(all.map(|(name, calendar)| (name, calendar.in_zone(zone.clone()))))
}

fn moved(timing: Timing, way: IfExcluded) -> Timing {
    timing.calendar("closed").if_excluded(way)
}

#[test]
fn a_holiday_on_the_last_day_no_longer_loses_the_month() {
    let (calendars, may) = (closed("UTC"), "2027-05-01T00:00:00Z");
    let next = |way| {
        let timing = moved(cron_timing("0 0 9 LW * ?", "UTC"), way);
        let fire = timing.table("", &calendars).unwrap().preview(at(may)).next().unwrap();
        (fire.at, fire.nominal)
    };
    let nominal = Some(at("2027-05-31T09:00:00Z"));
    assert_eq!(next(IfExcluded::Skip), (at("2027-06-30T09:00:00Z"), None));
    assert_eq!(next(IfExcluded::Previous), (at("2027-05-28T09:00:00Z"), nominal));
    assert_eq!(next(IfExcluded::Next), (at("2027-06-01T09:00:00Z"), nominal));
}

#[test]
fn occurrences_that_land_together_fire_once_as_the_one_of_that_day() {
    let calendars = closed("UTC");
    for way in [IfExcluded::Previous, IfExcluded::Next] {
        let timing = moved(cron_timing("0 9 * * *", "UTC"), way);
        let table = timing.table("", &calendars).unwrap();
        let found = table.preview(at("2027-05-28T00:00:00Z")).take(3).map(|it| (it.at, it.nominal));
        let expected = ["2027-05-28T09:00:00Z", "2027-06-01T09:00:00Z", "2027-06-02T09:00:00Z"];
        assert_eq!(found.collect::<Vec<_>>(), expected.map(|text| (at(text), None)));
    }
}

#[test]
fn a_time_that_the_clocks_skip_or_repeat_is_itself_again_on_the_day_it_moves_to() {
    let (zone, next) = ("America/New_York", IfExcluded::Next);
    let calendars = closed(zone);
    let daily = moved(cron_timing("30 2 * * *", zone), next);
    let found = fires(&daily, &calendars, "2027-03-13T00:00:00Z", 2);
    assert_eq!(found, ["2027-03-15T06:30:00Z", "2027-03-16T06:30:00Z"]);
    let sundays = moved(cron_timing("15,45 2 * * SUN", zone), IfExcluded::Previous);
    let found = fires(&sundays, &calendars, "2027-03-11T00:00:00Z", 3);
    assert_eq!(found, ["2027-03-12T07:15:00Z", "2027-03-12T07:45:00Z", "2027-03-19T06:15:00Z"]);
    let hourly = moved(cron_timing("30 * * * SUN", zone), next);
    let found = fires(&hourly, &calendars, "2027-11-06T00:00:00Z", 3);
    assert_eq!(found, ["2027-11-08T05:30:00Z", "2027-11-08T06:30:00Z", "2027-11-08T07:30:00Z"]);
}

#[test]
fn the_bounds_hold_for_the_nominal_instant() {
    let (calendars, holiday) = (closed("UTC"), at("2027-05-31T09:00:00Z"));
    let monthly = Timing::new(Schedule::calendar_interval(1, CalendarUnit::Month));
    let timings = [monthly.start(holiday).end(holiday), Timing::new(Schedule::At(holiday))];
    for timing in timings {
        for (way, day) in [(IfExcluded::Previous, "05-28"), (IfExcluded::Next, "06-01")] {
            let timing = moved(timing.clone(), way);
            assert!(timing.can_ever_fire("", &calendars));
            let found = fires(&timing, &calendars, "2027-05-01T00:00:00Z", 2);
            assert_eq!(found, [format!("2027-{day}T09:00:00Z")]);
        }
    }
}

#[test]
fn a_dense_schedule_is_not_moved_beat_by_beat() {
    let often = Timing::new(Schedule::every(Duration::from_millis(1)));
    let timing = moved(often.start(at("2027-01-01T00:00:00Z")), IfExcluded::Next);
    let found = fires(&timing, &closed("UTC"), "2027-05-29T00:00:00Z", 2);
    assert_eq!(found, ["2027-06-01T00:00:00Z", "2027-06-01T00:00:00.001Z"]);
}

#[test]
fn what_no_day_allows_can_never_fire() {
    let always =
        [Calendar::weekly(Weekdays::ALL), Calendar::daily(time(8, 0, 0, 0), time(10, 0, 0, 0))];
    for calendar in always {
        let timing = moved(cron_timing("0 9 1 * *", "UTC"), IfExcluded::Next);
        assert!(!timing.can_ever_fire("", &Calendars::from_iter([("closed", calendar)])));
    }
}

#[test]
fn moving_each_beat_by_hand_gives_the_same_fires() {
    let zones = ["UTC", "Europe/Rome", "America/Los_Angeles", "Asia/Kathmandu"];
    let (start, end) = (at("2027-04-10T00:00:00Z"), at("2027-07-01T00:00:00Z"));
    let schedules = [
        Schedule::cron("0 1,9,23 * * SAT,MON").unwrap(),
        Schedule::cron("0 0 15 L,15 * ?").unwrap(),
        Schedule::every(Duration::from_secs(31 * 3600 + 7)),
        Schedule::rrule("FREQ=DAILY;INTERVAL=3;BYHOUR=3,13,22").unwrap(),
    ];
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let [zone, other] = [(); 2].map(|()| zones[rng.usize(..4)].parse::<Zone>().unwrap());
        let days: Vec<_> =
            date(2027, 4, 10).series(1.day()).take(90).filter(|_| rng.u8(..3) == 0).collect();
        let bases = ["* * * ? * SAT,SUN", "* * 12-23 ? * FRI-MON", "* * 0-3 * * ?"];
        let base = Calendar::cron(bases[rng.usize(..3)].parse().unwrap()).in_zone(zone.clone());
        let holidays = Calendar::holiday(days).in_zone(other).with_base("base");
        let calendars = Calendars::from_iter([("closed", holidays), ("base", base)]);
        let (way, step) = [(IfExcluded::Previous, -1), (IfExcluded::Next, 1)][rng.usize(..2)];

        let bare =
            Timing::new(schedules[rng.usize(..4)].clone()).zone(zone.clone()).start(start).end(end);
        let long_before = start - SignedDuration::from_hours(2400);
        let land = |beat: Timestamp| {
            let beat = beat.to_zoned_datetime(zone.time_zone().clone());
            let mut days =
                (0..40).map(|n| beat.checked_add((n * step).days()).unwrap().timestamp());
            days.find(|&at| calendars.excluded_by("closed", at).is_none())
        };
        let beats = bare.table("", &calendars).unwrap();
        let by_hand: BTreeSet<_> =
            beats.preview(long_before).filter_map(|it| land(it.at)).collect();

        let timing = moved(bare.clone(), way);
        let table = timing.table("", &calendars).unwrap();
        for after in [long_before, start + SignedDuration::from_mins(rng.i64(2..100_000))] {
            let found: Vec<_> = table.preview(after).collect();
            let expected = by_hand.iter().filter(|&&at| at > after);
            assert!(
                found.iter().map(|it| &it.at).eq(expected),
                "seed {seed}: {found:?} {by_hand:?}"
            );
            assert!(found.iter().all(|it| land(it.nominal.unwrap_or(it.at)) == Some(it.at)));
        }
    }
}

#[test]
fn business_days_are_counted_from_either_end_of_a_period() {
    use BusinessPeriod::{Month, Quarter, Year};
    let cases = [
        (-1, Month, ["2027-05-28T07", "2027-06-30T07"]),
        (3, Month, ["2027-05-05T07", "2027-06-03T07"]),
        (23, Month, ["2027-12-31T08", "2028-03-31T07"]),
        (-2, Quarter, ["2027-06-29T07", "2027-09-29T07"]),
        (1, Year, ["2028-01-03T08", "2029-01-01T08"]),
    ];
    for (nth, of, expected) in cases {
        let timing = Timing::new(BusinessDay::new(nth, of, time(9, 0, 0, 0)).into());
        let timing = timing.zone("Europe/Rome".parse().unwrap()).calendar("closed");
        let found = fires(&timing, &closed("Europe/Rome"), "2027-05-01T00:00:00Z", 2);
        assert_eq!(found, expected.map(|hour| format!("{hour}:00:00Z")), "{nth} of {of}");
    }
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let day =
        |nth| Timing::new(BusinessDay::new(nth, BusinessPeriod::Month, time(9, 0, 0, 0)).into());
    let delay = Timing::new(Schedule::after_run(Duration::from_secs(5)));
    let cases = [
        (day(1), "business days need a calendar"),
        (day(0).calendar("closed"), "a month has no business day 0"),
        (day(-32).calendar("closed"), "a month has no business day -32"),
        (cron_timing("@daily", "UTC").if_excluded(IfExcluded::Next), "there is no calendar"),
        (moved(delay, IfExcluded::Next), "a fixed delay has no day"),
    ];
    for (timing, why) in cases {
        assert!(timing.problems()[0].to_string().contains(why), "{:?}", timing.problems());
    }
    assert!(!day(24).calendar("closed").can_ever_fire("", &closed("UTC")));
}
