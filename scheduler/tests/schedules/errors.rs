//! What people are told when they get something wrong.

use std::fmt::Debug;
use std::time::Duration;

use campanile::schedule::*;
use jiff::civil::time;

use crate::{at, cron_timing};

fn message<T: Debug>(result: Result<T, ScheduleError>) -> String {
    result.unwrap_err().to_string()
}

fn messages(problems: Vec<ScheduleError>) -> Vec<String> {
    problems.iter().map(ToString::to_string).collect()
}

#[test]
fn a_bad_expression_is_pointed_at_and_explained() {
    for (text, piece, why) in [
        ("0 14,77 15 * * ?", "77", r#"minute "77": it must be from 0 to 59"#),
        ("0 0 12 ? * MONKEY", "MONKEY", "there is no such name; did you mean MON?"),
        ("0 0 12 * JAN-DEZ ?", "DEZ", "there is no such name; did you mean DEC?"),
        ("0 0 12 ? * 0", "0", "from 1 to 7 (with six or seven fields, Sunday is 1 or SUN)"),
        ("0 0 12 ? * MON–FRI", "MON–FRI", "a range needs a plain hyphen (-), not a dash"),
        ("0 12 * * ?", "?", "? needs six or seven fields, and this has five; use *"),
        ("0 0 12 15 * MON", "MON", "put ? in one of them, or + before the weekday to require both"),
        ("0 0 12 * * ? 2031-2029", "2031-2029", "years cannot wrap; did you mean 2029-2031?"),
        ("0 */90 * * * ?", "*/90", "so it is at most 59; use an interval"),
        ("@dayly", "@dayly", "there is no such macro; did you mean @daily?"),
        ("@reboot", "@reboot", "@reboot names no time; it works only in a crontab"),
        ("@every 5m", "@every", "use an interval (every), not an expression"),
        ("0 12 *", "0 12 *", "(seconds first, then an optional year), but found 3"),
    ] {
        let error = text.parse::<Cron>().unwrap_err();
        assert_eq!(&text[error.span().unwrap()], piece);
        assert!(error.to_string().ends_with(why), "{error}");
    }
}

#[test]
fn advice_gives_a_spelling_that_means_what_was_meant() {
    let daily = r#"write "0 0 18 * * ?" (at 18:00 every day), or in five fields "0 18 * * *""#;
    for (text, advice) in [
        ("0 18 * * ? *", daily),
        ("cron(0 18 * * ? *)", daily),
        ("'cron(0 18 * * ? *)'", daily),
        ("0 10 ? * 2 2030", r#"write "0 0 10 ? * MON 2030" (at 10:00 on Monday in 2030)"#),
        ("0 25 * * ? *", r#"a year last; hour "25": it must be from 0 to 23"#),
        ("“0 9 * * *”", r#"write "0 9 * * *" (at 09:00 every day)"#),
        (
            "CRON_TZ=Asia/Tokyo 0 9 * * 1",
            r#"zone Asia/Tokyo; write "0 9 * * 1" (at 09:00 on Monday)"#,
        ),
        ("TZ=UTC 0 0 9 ? * 1", r#"write "0 0 9 ? * MON" (at 09:00 on Monday)"#),
        ("*/5 * * *", r#"a field is missing; write "*/5 * * * *" (every 5 minutes)"#),
        ("0 9 * MON", r#"write "0 9 * * MON" (at 09:00 on Monday)"#),
        ("0 0 12 * ?", r#"of the month) or "0 0 12 * * ?" (at 12:00 every day)"#),
        ("0 0 12 ? *", r#"write "0 0 12 ? * *" (at 12:00 every day)"#),
        ("0 */60 * * * *", r#"write "0 0 * * * *" (every hour)"#),
        ("0 0 0/24 ? * MON", r#"write "0 0 0 ? * MON" (at 00:00 on Monday)"#),
        ("@minutely", "@yearly and @annually"),
    ] {
        let said = message(text.parse::<Cron>());
        assert!(said.contains(advice), "{said}");
    }
}

#[test]
fn an_abbreviation_or_a_name_of_windows_gets_the_zones_that_it_may_stand_for() {
    for (typed, hint) in [
        ("PST", "may stand for America/Los_Angeles or Asia/Manila"),
        ("ist", "may stand for Asia/Kolkata or Europe/Dublin or Asia/Jerusalem"),
        ("W. Europe Standard Time", "may stand for Europe/Berlin"),
        ("Pacific Daylight Time", "may stand for America/Los_Angeles"),
        ("Eastern Time", "may stand for America/New_York"),
        ("XST", "like Europe/Rome, or UTC"),
        ("UTC-8", "like Europe/Rome, or UTC"),
        ("Oslo", "did you mean Europe/Oslo?"),
    ] {
        let said = message(typed.parse::<Zone>());
        assert!(said.ends_with(hint), "{said}");
    }
    let table = include_str!("../../src/schedule/zone/other_names.tsv");
    for (_, zones) in table.lines().filter_map(|line| line.split_once('\t')) {
        zones.split(' ').for_each(|zone| assert!(zone.parse::<Zone>().is_ok(), "{zone}"));
    }
}

#[test]
fn a_calendar_that_is_not_declared_may_be_stored() {
    let job = campanile::JobDef::of_kind("report", "report", ());
    let trigger =
        campanile::Trigger::with_job(job, cron_timing("@daily", "UTC").calendar("holidays"));
    let mut declarations = campanile::Declarations::from_iter([trigger]);
    declarations.calendar("firsts", Calendar::monthly([1]).with_base("stored"));
    assert_eq!(declarations.problems(), []);
}

#[test]
fn ambiguous_weekday_numbers_are_refused_with_both_readings() {
    assert_eq!(
        message("0 0 9 * * 1-5".parse::<Cron>()),
        "bad cron expression \"0 0 9 * * 1-5\": day of week \"1-5\": this means Sunday to Thursday \
         (SUN-THU) to Quartz but Monday to Friday (MON-FRI) to Unix-style tools; write the names"
    );
    for text in ["0 0 9 * * 0", "0 0 9 * * 6L", "0 0 9 * * 2#1 2030", "0 0 9 * * MON,3"] {
        assert!(message(text.parse::<Cron>()).contains("Unix-style tools"), "{text}");
    }
}

#[test]
fn errors_stay_one_short_line_whatever_was_typed() {
    let text = format!("\u{1b}[2J\n{} * * *", "é".repeat(100_000));
    for error in [message(text.parse::<Cron>()), message(text.parse::<Zone>())] {
        assert!(error.len() < 500 && !error.contains(char::is_control), "{error}");
    }
}

#[test]
fn a_bad_zone_gets_the_nearest_name() {
    for (typed, hint) in [
        ("Europe/Berln", "did you mean Europe/Berlin?"),
        ("new york", "did you mean America/New_York?"),
        ("Europe/Tokyo", "did you mean Asia/Tokyo?"),
        ("GMT+02:00", "use an IANA name like Europe/Rome, or UTC"),
        ("", "use an IANA name like Europe/Rome, or UTC"),
    ] {
        assert_eq!(message(typed.parse::<Zone>()), format!("unknown time zone {typed:?}; {hint}"));
    }
    let fixed = jiff::tz::TimeZone::fixed(jiff::tz::offset(2));
    assert_eq!(message(fixed.into_zone()), "the time zone has no IANA name");
}

#[test]
fn other_bad_words_are_explained() {
    assert_eq!(
        message("fire_all".parse::<Misfire>()),
        r#"unknown misfire policy "fire_all"; did you mean fire-all?"#
    );
    assert_eq!(
        message(parse_duration("90")),
        r#"bad duration "90": it needs a unit, as in 90s or 90m"#
    );
    assert!(message(parse_duration("1 month")).contains("no fixed length"));
    assert!(message(parse_duration("-5s")).ends_with("it is negative"));
    assert!(message("2027-03-01T09:00".into_instant()).contains("and an offset"));
    assert!(message("1-5".parse::<Weekdays>()).contains("name the days"));
    assert!(message("02-30".parse::<MonthDay>()).contains("as in 12-25"));
}

#[test]
fn all_problems_of_a_timing_are_reported_together() {
    let window = DailyWindow::new(time(17, 0, 0, 0), time(9, 0, 0, 0), Duration::ZERO);
    let mut timing = Timing::new(window.into());
    (timing.start, timing.end) =
        (Some(at("2027-02-01T00:00:00Z")), Some(at("2027-01-01T00:00:00Z")));
    assert_eq!(
        messages(timing.problems()),
        [
            "the interval is 0s; it must be from 1ms to 100 years",
            "the daily window closes (09:00) before it opens (17:00); to cross midnight, use two triggers",
            "the end (2027-01-01T00:00:00Z) is before the start (2027-02-01T00:00:00Z)",
        ]
    );
    assert!(timing.table("key", &Calendars::default()).is_err());
    assert_eq!(cron_timing("@daily", "UTC").problems(), []);
}

#[test]
fn impossible_calendars_are_reported() {
    assert_eq!(
        messages(Calendar::monthly([15, 32]).problems()),
        ["a month has no day 32; days are from 1 to 31"]
    );
    assert_eq!(Calendar::cron("H * * * *".parse().unwrap()).problems().len(), 1);
}

#[test]
fn broken_chains_of_calendars_are_named() {
    let based_on = |base| Calendar::monthly([1]).with_base(base);
    let calendars = Calendars::from_iter([
        ("holidays", based_on("gone")),
        ("egg", based_on("hen")),
        ("hen", based_on("egg")),
    ]);
    let check = |name| message(calendars.check_chain(name));
    assert_eq!(check("holiday"), r#"unknown calendar "holiday"; did you mean "holidays"?"#);
    assert_eq!(check("holidays"), r#"unknown calendar "gone", the base of "holidays""#);
    assert_eq!(check("egg"), r#"the bases of calendar "egg" go round in a circle"#);
    assert!(calendars.depends_on("egg", "hen") && !calendars.depends_on("egg", "holidays"));
}
