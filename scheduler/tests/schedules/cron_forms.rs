//! Spellings, dialects, `H` and descriptions.

use std::collections::BTreeSet;

use campanile::schedule::{Calendars, Cron, Zone};

use crate::{at, cron_fires, cron_timing, fires};

fn dates(expression: &str, after: &str, count: usize) -> Vec<String> {
    let fires = fires(&cron_timing(expression, "UTC"), &Calendars::default(), after, count);
    fires.iter().map(|fire| fire[..10].into()).collect()
}

#[test]
fn different_spellings_fire_alike() {
    let fires = |text: &str| {
        cron_fires(&text.parse().unwrap(), &Zone::utc(), at("2027-01-01T00:00:00Z"), 40)
    };
    for (one, other) in [
        ("0 9 * * 1-5", "0 0 9 ? * 2-6"),
        ("0 9 * * 1-5", "0 0 9 * * MON-FRI"),
        ("0 9 * * 1-5", "00\t009 * *  monday-Friday "),
        ("0 0 * * 0", "0 0 0 ? * SUN"),
        ("0 0 * * 7", "@WEEKLY"),
        ("0 0 * * 5-0", "0 0 * * fri-sun"),
        ("0 0 * * 7-2", "0 0 * * 0,1,2"),
        ("0 0 * * 6-2/2", "0 0 * * SAT,MON"),
        ("0 0 * * 5L", "0 0 0 ? * 6L"),
        ("0 0 * * 1#2", "0 0 0 ? * MON#2"),
        ("*/90 */24 * * *", "@daily"),
        ("*/99999999999 * * * *", "@hourly"),
        ("0 0 0 * * */2", "0 0 * * */2"),
        ("0 0 0 15 * *", "0 0 0 15 * ?"),
        ("0 0 0 1-7 * +TUE", "0 0 0 ? * TUE#1"),
        ("0 0 1-7 * +2", "0 0 0 ? * TUE#1"),
        ("0 0 0 ? * MON#2,MON#4", "0 0 8-14,22-28 * +MON"),
        ("0 0 0 ? * 2#1,6#1", "0 0 1-7 * +MON,FRI"),
        ("0 0 * * FRI#1,FRI", "0 0 * * FRI"),
        ("0 0 0 lw-0 * ?", "0 0 0 LW * ?"),
        ("0 0 0 ? * MON-FRI/2", "0 0 * * 1,3,5"),
    ] {
        assert_eq!(fires(one), fires(other), "{one} and {other}");
    }
}

#[test]
fn the_nearest_weekday_stays_in_its_month() {
    let expected = ["2025-12-01", "2026-01-01", "2026-02-02", "2026-03-02"];
    assert_eq!(dates("0 0 0 1W * ?", "2025-11-18T00:00:00Z", 4), expected);
}

#[test]
fn an_offset_from_the_last_weekday_counts_all_days_and_stops_at_the_first() {
    let after = "2027-01-01T00:00:01Z";
    let expected = ["2027-01-27", "2027-02-24", "2027-03-29", "2027-04-28", "2027-05-29"];
    assert_eq!(dates("0 0 0 LW-2 * ?", after, 5), expected);
    assert_eq!(dates("0 0 0 LW-30 2 ?", after, 1), ["2027-02-01"]);
    assert!("0 0 0 LW-31 * ?".parse::<Cron>().is_err());
}

#[test]
fn a_day_field_that_starts_with_a_star_narrows_the_other() {
    let expected = ["2027-01-11", "2027-01-25", "2027-02-01"];
    assert_eq!(dates("0 0 */2 * 1", "2027-01-01T00:00:00Z", 3), expected);
}

#[test]
fn two_restricted_day_fields_are_a_union() {
    let expected = ["2027-01-06", "2027-01-07", "2027-01-12", "2027-01-19"];
    assert_eq!(dates("0 18 1-7 * TUE", "2027-01-06T00:00:00Z", 4), expected);
}

#[test]
fn expressions_end_with_2199() {
    assert_eq!(dates("@daily", "2199-12-30T00:00:00Z", 3), ["2199-12-31"]);
    let (cron, zone) = ("@daily".parse::<Cron>().unwrap(), "Europe/Rome".parse().unwrap());
    assert_eq!(cron.next_after(jiff::Timestamp::MAX, &zone), None);
    assert_eq!(cron.next_after(jiff::Timestamp::MIN, &zone), Some(at("1969-12-31T23:00:00Z")));
}

#[test]
fn h_spreads_keys_over_its_whole_range_and_no_further() {
    let firsts = |text: &str, part: &str| -> BTreeSet<u32> {
        let cron: Cron = text.parse().unwrap();
        let first = |key: u32| {
            let cron = cron.for_key(&key.to_string());
            let next = cron.next_after(at("2026-12-31T23:59:59Z"), &Zone::utc()).unwrap();
            next.strftime(part).to_string().parse().unwrap()
        };
        (0..1000).map(first).collect()
    };
    assert_eq!(firsts("H * * * *", "%M"), (0..60).collect());
    assert_eq!(firsts("H/15 * * * *", "%M"), (0..15).collect());
    assert_eq!(firsts("0 0 H(22-1) * * ?", "%H"), [22, 23, 0, 1].into());
    assert_eq!(firsts("0 0 H * *", "%d"), (1..=28).collect());
    assert_eq!(firsts("0 0 0 ? * H(MON-FRI)", "%u"), (1..=5).collect());
    assert_eq!(firsts("0 0 * * H", "%u"), (1..=7).collect());
}

#[test]
fn h_and_jitter_never_change_for_a_key() {
    let mut timing = cron_timing("H H * * *", "UTC");
    timing.jitter = std::time::Duration::from_secs(60);
    assert_eq!(
        timing.describe("billing"),
        "at 08:37 every day (UTC), put off by 18s914ms of jitter"
    );
}

#[test]
fn expressions_are_described_in_english() {
    for (expression, words) in [
        ("* * * * * ?", "every second"),
        ("*/5 * * * *", "every 5 minutes"),
        ("*/7 * * * *", "at minutes 0, 7, 14, 21, 28, 35, 42, 49 and 56 of every hour"),
        ("@hourly", "every hour"),
        ("15 */2 * * *", "every 2 hours at minute 15"),
        ("30 9-17 * * *", "every hour from 09:30 to 17:30"),
        ("*/15 9-17 * * 1-5", "every 15 minutes from 09:00 to 17:45 on Monday to Friday"),
        ("30 * * * * ?", "at second 30 of every minute"),
        ("*/10 5 * * * ?", "every 10 seconds during minute 5 of every hour"),
        ("@daily", "at 00:00 every day"),
        ("0 0 * * 0", "at 00:00 on Sunday"),
        ("0 9,17 * * 6,0", "at 09:00 and 17:00 on Saturday and Sunday"),
        ("0 9 * * 1-5", "at 09:00 on Monday to Friday"),
        ("0 0 9 ? * 2-6", "at 09:00 on Monday to Friday"),
        (
            "0 18 1-7 * TUE",
            "at 18:00 on days 1 to 7 of the month and also on Tuesday (either day field is enough)",
        ),
        ("0 0 */15 * 1", "at 00:00 on days 1, 16 and 31 of the month, but only on Monday"),
        ("0 0 LW-2 * *", "at 00:00 on the day 2 days before the last weekday of the month"),
        (
            "0 0 * * MON#2,MON#4,SAT",
            "at 00:00 on Saturday and the second Monday and the fourth Monday of the month",
        ),
        ("0 0 1-31 * 1", "at 00:00 every day"),
        (
            "0 0 0 15W,LW * ?",
            "at 00:00 on the weekday nearest day 15 and the last weekday of the month",
        ),
        (
            "5 0 0 ? JAN-MAR 6L 2030",
            "at 00:00:05 on the last Friday of the month in January to March in 2030",
        ),
    ] {
        assert_eq!(expression.parse::<Cron>().unwrap().describe(), words);
    }
}
