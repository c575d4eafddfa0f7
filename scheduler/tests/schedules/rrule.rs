//! Recurrence rules: the RFC's examples, dateutil's answers, and our own choices.

use campanile::schedule::{Calendar, Calendars, ClockChange, Rrule, Schedule, Timing, Zone};
use jiff::{SignedDuration, Timestamp};

use super::tsv::{check_rows, expect_next};
use super::{at, cron_timing, fires};

fn timing(text: &str) -> Timing {
    Timing::new(Schedule::rrule(text).unwrap())
}

fn instants(timing: &Timing, after: Timestamp, count: usize) -> Vec<Timestamp> {
    let calendars = Calendars::default();
    let table = timing.table("", &calendars).unwrap();
    table.preview(after).take(count).map(|fire| fire.at).collect()
}

/// Each line has a start in New York, a rule, and its first fires there, then `.` if no more follow.
/// A fire is written without the digits in front that it shares with the one before, and without its
/// time if that is the start's.
fn assert_in_new_york(cases: &str) {
    let zone: Zone = "America/New_York".parse().unwrap();
    for line in cases.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let mut words = line.split_whitespace();
        let (start, rule) = (words.next().unwrap(), words.next().unwrap());
        let (mut day, usual_time) = (start[..8].to_owned(), &start[9..]);
        let expected = words.filter(|word| *word != ".").map(|word| {
            let (digits, time) = word.split_once('T').unwrap_or((word, usual_time));
            day.replace_range(8 - digits.len().., digits);
            format!("{day}T{time}")
        });
        let expected: Vec<_> = expected.collect();
        let timing = timing(&format!("DTSTART;TZID=America/New_York:{start}00\nRRULE:{rule}"));
        let count = expected.len() + usize::from(line.ends_with('.'));
        let local = |at: Timestamp| {
            at.to_zoned_datetime(zone.time_zone().clone()).strftime("%Y%m%dT%H%M").to_string()
        };
        let found = instants(&timing, at("1990-01-01T00:00:00Z"), count).into_iter().map(local);
        assert_eq!(found.collect::<Vec<_>>(), expected, "{line}");
    }
}

#[test]
fn the_examples_of_rfc_5545_hold() {
    assert_in_new_york(
        "
        19970902T0900 FREQ=DAILY;COUNT=10 02 03 04 05 06 07 08 09 10 11 .
        19970902T0900 FREQ=DAILY;UNTIL=19971224T000000Z 02 03 04
        19970902T0900 FREQ=DAILY;INTERVAL=2 02 04 06 08
        19970902T0900 FREQ=DAILY;INTERVAL=10;COUNT=5 02 12 22 1002 12 .
        19980101T0900 FREQ=YEARLY;UNTIL=20000131T140000Z;BYMONTH=1;BYDAY=SU,MO,TU,WE,TH,FR,SA 01 02 03
        19980101T0900 FREQ=DAILY;UNTIL=20000131T140000Z;BYMONTH=1 01 02 03
        19970902T0900 FREQ=WEEKLY;COUNT=10 02 09 16 23 30 1007 14 21 28 1104 .
        19970902T0900 FREQ=WEEKLY;UNTIL=19971224T000000Z 02 09 16 23 30 1007 14 21 28 1104 11 18 25 1202 09 16 23 .
        19970902T0900 FREQ=WEEKLY;INTERVAL=2;WKST=SU 02 16 30 1014 28 1111 25 1209 23 19980106 20
        19970902T0900 FREQ=WEEKLY;UNTIL=19971007T000000Z;WKST=SU;BYDAY=TU,TH 02 04 09 11 16 18 23 25 30 1002 .
        19970902T0900 FREQ=WEEKLY;COUNT=10;WKST=SU;BYDAY=TU,TH 02 04 09 11 16 18 23 25 30 1002 .
        19970901T0900 FREQ=WEEKLY;INTERVAL=2;UNTIL=19971224T000000Z;WKST=SU;BYDAY=MO,WE,FR 01 03 05 15 17 19 29 1001 03 13 15 17 27 29 31 1110 12 14 24 26 28 1208 10 12 22 .
        19970902T0900 FREQ=WEEKLY;INTERVAL=2;COUNT=8;WKST=SU;BYDAY=TU,TH 02 04 16 18 30 1002 14 16 .
        19970905T0900 FREQ=MONTHLY;COUNT=10;BYDAY=1FR 05 1003 1107 1205 19980102 0206 0306 0403 0501 0605 .
        19970905T0900 FREQ=MONTHLY;UNTIL=19971224T000000Z;BYDAY=1FR 05 1003 1107 1205 .
        19970907T0900 FREQ=MONTHLY;INTERVAL=2;COUNT=10;BYDAY=1SU,-1SU 07 28 1102 30 19980104 25 0301 29 0503 31 .
        19970922T0900 FREQ=MONTHLY;COUNT=6;BYDAY=-2MO 22 1020 1117 1222 19980119 0216 .
        19970928T0900 FREQ=MONTHLY;BYMONTHDAY=-3 28 1029 1128 1229 19980129 0226
        19970902T0900 FREQ=MONTHLY;COUNT=10;BYMONTHDAY=2,15 02 15 1002 15 1102 15 1202 15 19980102 15 .
        19970930T0900 FREQ=MONTHLY;COUNT=10;BYMONTHDAY=1,-1 30 1001 31 1101 30 1201 31 19980101 31 0201 .
        19970910T0900 FREQ=MONTHLY;INTERVAL=18;COUNT=10;BYMONTHDAY=10,11,12,13,14,15 10 11 12 13 14 15 19990310 11 12 13 .
        19970902T0900 FREQ=MONTHLY;INTERVAL=2;BYDAY=TU 02 09 16 23 30 1104 11 18 25 19980106 13
        19970610T0900 FREQ=YEARLY;COUNT=10;BYMONTH=6,7 10 0710 19980610 0710 19990610 0710 20000610 0710 20010610 0710 .
        19970310T0900 FREQ=YEARLY;INTERVAL=2;COUNT=10;BYMONTH=1,2,3 10 19990110 0210 0310 20010110 0210 0310 20030110 0210 0310 .
        19970101T0900 FREQ=YEARLY;INTERVAL=3;COUNT=10;BYYEARDAY=1,100,200 01 0410 0719 20000101 0409 0718 20030101 0410 0719 20060101 .
        19970519T0900 FREQ=YEARLY;BYDAY=20MO 19 19980518 19990517
        19970512T0900 FREQ=YEARLY;BYWEEKNO=20;BYDAY=MO 12 19980511 19990517
        19970313T0900 FREQ=YEARLY;BYMONTH=3;BYDAY=TH 13 20 27 19980305 12 19 26 19990304
        19970605T0900 FREQ=YEARLY;BYDAY=TH;BYMONTH=6,7,8 05 12 19 26 0703 10 17 24 31 0807 14 21 28 19980604
        19970902T0900 FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13 19980213 0313 1113 19990813 20001013
        19970913T0900 FREQ=MONTHLY;BYDAY=SA;BYMONTHDAY=7,8,9,10,11,12,13 13 1011 1108 1213 19980110 0207 0307 0411 0509 0613
        19961105T0900 FREQ=YEARLY;INTERVAL=4;BYMONTH=11;BYDAY=TU;BYMONTHDAY=2,3,4,5,6,7,8 05 20001107 20041102
        19970904T0900 FREQ=MONTHLY;COUNT=3;BYDAY=TU,WE,TH;BYSETPOS=3 04 1007 1106 .
        19970929T0900 FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-2 29 1030 1127 1230 19980129 0226 0330
        19970902T0900 FREQ=HOURLY;INTERVAL=3;UNTIL=19970902T210000Z T0900 T1200 T1500 .
        19970902T0900 FREQ=MINUTELY;INTERVAL=15;COUNT=6 T0900 T0915 T0930 T0945 T1000 T1015 .
        19970902T0900 FREQ=MINUTELY;INTERVAL=90;COUNT=4 T0900 T1030 T1200 T1330 .
        19970902T0900 FREQ=DAILY;BYHOUR=9,10,11,12,13,14,15,16;BYMINUTE=0,20,40 T0900 T0920 T0940 T1000
        19970902T1600 FREQ=MINUTELY;INTERVAL=20;BYHOUR=9,10,11,12,13,14,15,16 T1600 T1620 T1640 03T0900
        19970805T0900 FREQ=WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=MO 05 10 19 24 .
        19970805T0900 FREQ=WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=SU 05 17 19 31 .
        20070115T0900 FREQ=MONTHLY;BYMONTHDAY=15,30;COUNT=5 15 30 0215 0315 30 .
        ",
    );
}

#[test]
fn where_libraries_disagree_the_text_of_the_rfc_decides() {
    assert_in_new_york(
        "
        20270105T0900 FREQ=WEEKLY;BYDAY=MO;COUNT=2 11 18 .
        20270106T0900 FREQ=WEEKLY;BYDAY=MO,WE,FR;BYSETPOS=2 06 13
        20270106T0900 FREQ=YEARLY;BYWEEKNO=20 0519 20280517
        20240101T0900 FREQ=YEARLY;BYWEEKNO=1;BYDAY=MO 01 1230 20251229
        20240101T0900 FREQ=YEARLY;INTERVAL=2;BYWEEKNO=1;BYDAY=MO 01 20251229 20280103
        20210102T0900 FREQ=YEARLY;BYWEEKNO=53;BYDAY=SA 02 20270102
        20270101T0900 FREQ=YEARLY;INTERVAL=2;BYWEEKNO=20;BYDAY=MO 0517 20290514
        20270101T0900 FREQ=MONTHLY;BYDAY=1FR,MO 01 04 11 18 25 0201 05
        20270301T0900 FREQ=YEARLY;BYMONTHDAY=15 15 20280315
        20270131T0900 FREQ=MONTHLY 31 0331 0531
        20270104T0900 FREQ=DAILY;UNTIL=20270105 04 05 .
        ",
    );
}

#[test]
fn dateutil_gives_the_same_fires() {
    check_rows("rrule-next.tsv", |row| {
        let timing = timing(&row["rule"]).start(at(&row["start"]));
        expect_next(row, &instants(&timing, at(&row["after"]), 5))
    });
}

#[test]
fn clock_changes_are_met_as_by_the_same_cron_expression() {
    let pairs = [
        ("FREQ=DAILY;BYHOUR=0,1,2;BYMINUTE=15,30", "15,30 0-2 * * *"),
        ("FREQ=HOURLY", "0 * * * *"),
        ("FREQ=HOURLY;INTERVAL=2", "0 */2 * * *"),
        ("FREQ=MINUTELY;INTERVAL=20", "*/20 * * * *"),
        ("FREQ=MINUTELY;INTERVAL=20;BYHOUR=1,2", "*/20 1,2 * * *"),
    ];
    let none = Calendars::default();
    for name in ["America/New_York", "America/Santiago", "Australia/Lord_Howe"] {
        let zone: Zone = name.parse().unwrap();
        for change in zone.time_zone().following(at("2027-01-01T00:00:00Z")).take(2) {
            let after = change.timestamp() - SignedDuration::from_hours(3);
            let preview = |timing: Timing| {
                timing.table("", &none).unwrap().preview(after).take(16).collect::<Vec<_>>()
            };
            for (rule, cron) in pairs {
                let by_rule = preview(timing(rule).zone(zone.clone()));
                assert_eq!(by_rule, preview(cron_timing(cron, name)), "{rule} in {name}");
            }
        }
    }
    let in_the_gap = timing("DTSTART;TZID=America/New_York:20270314T023000 RRULE:FREQ=DAILY");
    let table = in_the_gap.table("", &none).unwrap();
    let found: Vec<_> = table.preview(at("2027-03-01T00:00:00Z")).take(2).collect();
    assert_eq!(
        [found[0].at, found[1].at],
        ["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"].map(at)
    );
    assert!(matches!(found[0].note, Some(ClockChange::Skipped(_))));
}

#[test]
fn count_is_the_number_of_fires_whatever_the_clocks_do() {
    for (rule, count) in [("HOURLY", 9000), ("MINUTELY;INTERVAL=50;BYHOUR=1,2,3", 1500)] {
        let text =
            format!("DTSTART;TZID=Europe/Rome:20270301T001000 RRULE:FREQ={rule};COUNT={count}");
        assert_eq!(instants(&timing(&text), at("2027-01-01T00:00:00Z"), 10_000).len(), count);
    }
    let start = at("2027-01-01T00:00:00Z");
    let seconds = timing("FREQ=SECONDLY;COUNT=1000000000").start(start);
    let last = start + SignedDuration::from_secs(999_999_999);
    assert_eq!(instants(&seconds, last - SignedDuration::from_secs(1), 3), [last]);
}

#[test]
fn a_start_long_ago_costs_no_walk() {
    let timing = timing("FREQ=SECONDLY;INTERVAL=7").start(at("1970-01-01T00:00:00Z"));
    let after = Timestamp::from_second(7_000_000_000).unwrap();
    assert_eq!(instants(&timing, after, 1)[0].as_second(), 7_000_000_007);
}

#[test]
fn rules_that_never_fire_are_found_out() {
    let never = [
        "FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30",
        "FREQ=SECONDLY;BYMONTH=4;BYMONTHDAY=31",
        "FREQ=SECONDLY;INTERVAL=2;BYSECOND=1",
        "FREQ=SECONDLY;INTERVAL=86402;BYSECOND=1",
        "FREQ=SECONDLY;BYDAY=MO;BYSETPOS=2",
        "FREQ=MINUTELY;BYSECOND=60",
        "FREQ=DAILY;INTERVAL=7;BYDAY=MO",
        "FREQ=MONTHLY;BYDAY=MO;BYSETPOS=6",
        "FREQ=YEARLY;BYWEEKNO=1;BYMONTH=6;COUNT=5",
        "FREQ=DAILY;UNTIL=20200101",
        "RRULE:FREQ=DAILY;COUNT=1 EXDATE:20270101",
    ];
    for text in never {
        let timing = timing(text).start(at("2027-01-01T00:00:00Z"));
        assert!(!timing.can_ever_fire("", &Calendars::default()), "{text}");
    }
}

#[test]
fn the_lines_of_a_widget_are_read_however_they_are_laid_out() {
    let lines = [
        "DTSTART;TZID=Europe/Rome:20270104T090000",
        "RRULE:FREQ=DAILY;COUNT=5",
        "EXDATE;TZID=Europe/Rome:20270105T090000",
        "EXDATE:20270106T080000Z,20270108T120000",
        "EXDATE;VALUE=DATE:20270107",
        "RDATE;VALUE=DATE:20270201,20270107",
        "RDATE;VALUE=PERIOD:20270108T080000Z/PT1H,20270102T120000Z/PT1H",
    ];
    let folded = lines.join("\r\n").replace("COUNT", "CO\r\n UNT");
    let layouts = [lines.join("\n"), lines.join(" "), lines.join("\n    ").to_lowercase(), folded];
    for text in layouts {
        assert_eq!(
            fires(
                &timing(&format!("\u{feff}\n{text}\n")),
                &Calendars::default(),
                "2027-01-01T00:00:00Z",
                9
            ),
            [
                "2027-01-02T12:00:00Z",
                "2027-01-04T08:00:00Z",
                "2027-01-08T08:00:00Z",
                "2027-02-01T08:00:00Z"
            ],
            "{text}"
        );
    }
}

#[test]
fn a_start_in_utc_is_repeated_on_the_clock_of_the_trigger() {
    let timing =
        timing("DTSTART:20270327T080000Z RRULE:FREQ=DAILY").zone("Europe/Rome".parse().unwrap());
    let found = fires(&timing, &Calendars::default(), "2027-01-01T00:00:00Z", 2);
    assert_eq!(found, ["2027-03-27T08:00:00Z", "2027-03-28T07:00:00Z"]);
}

#[test]
fn a_calendar_does_not_take_unlike_days_for_alike() {
    // Each day has a time that is excluded, and only the day of the RDATE has another.
    let timing = timing("RRULE:FREQ=DAILY;BYHOUR=2 RDATE:20270601T120000Z").calendar("night");
    let calendars =
        Calendars::from_iter([("night", Calendar::cron("* * 2 * * ?".parse().unwrap()))]);
    assert_eq!(fires(&timing, &calendars, "2027-01-01T00:00:00Z", 1), ["2027-06-01T12:00:00Z"]);
}

#[test]
fn mistakes_are_named_and_pointed_to() {
    let cases = [
        ("", "", "it needs a rule"),
        ("COUNT=3", "COUNT=3", "FREQ is missing"),
        ("FREQ=DAILY;BYEASTER=0", "BYEASTER=0", "unknown part \"BYEASTER\""),
        ("FREQ=DAILY;INTERVALL=2", "INTERVALL=2", "did you mean INTERVAL?"),
        ("FREQ=DAILY;FREQ=WEEKLY", "FREQ=WEEKLY", "FREQ is given twice"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL=0", "not a number from 1"),
        ("FREQ=DAILY;BYHOUR=1 2", "BYHOUR=1 2", "not a number from 0 to 23"),
        ("FREQ=MONTHLY;BYMONTHDAY=0", "BYMONTHDAY=0", "from 1 to 31, or from -1 to -31"),
        ("FREQ=WEEKLY;BYDAY=MON", "BYDAY=MON", "unknown day \"MON\""),
        ("FREQ=WEEKLY;BYDAY=1MO", "BYDAY=1MO", "needs FREQ=MONTHLY or FREQ=YEARLY"),
        ("FREQ=MONTHLY;BYWEEKNO=1", "BYWEEKNO=1", "needs FREQ=YEARLY"),
        ("FREQ=DAILY;BYSETPOS=1", "BYSETPOS=1", "needs another BY part"),
        ("FREQ=DAILY;COUNT=1;UNTIL=20270101", "UNTIL=20270101", "not by both"),
        ("FREQ=DAILY;UNTIL=2027-01-01T09:00:00Z", "UNTIL=2027-01-01T09:00:00Z", "bad date"),
        ("DTSTART;TZID=Europe/Roma:20270101 RRULE:FREQ=DAILY", "Europe/Roma", "Europe/Rome?"),
        ("RRULE:FREQ=DAILY\nEXRULE:FREQ=WEEKLY", "EXRULE", "has no EXRULE"),
        ("RRULE:FREQ=DAILY\nDTEND:20270101", "DTEND", "unknown line \"DTEND\""),
    ];
    for (text, piece, why) in cases {
        let error = text.parse::<Rrule>().unwrap_err();
        assert!(error.to_string().contains(why), "{text}: {error}");
        assert_eq!(&text[error.span().unwrap()], piece);
    }
    let problem = |timing: Timing| timing.problems()[0].to_string();
    assert!(
        problem(timing("FREQ=WEEKLY")).contains("needs a start or a DTSTART line: without BYDAY")
    );
    assert!(problem(timing("FREQ=DAILY;INTERVAL=2")).contains("INTERVAL counts from it"));
    let elsewhere = timing("DTSTART;TZID=Asia/Tokyo:20270101T090000 RRULE:FREQ=DAILY");
    assert!(
        problem(elsewhere.zone("Europe/Rome".parse().unwrap()))
            .contains("DTSTART is in Asia/Tokyo")
    );
}

#[test]
fn rules_are_described_with_what_they_take_from_the_start() {
    let cases = [
        ("FREQ=WEEKLY;INTERVAL=2;COUNT=3", "every 2 weeks on Monday at 09:00, 3 times in all"),
        ("FREQ=YEARLY", "every year in January on the fourth day of the month at 09:00"),
        ("FREQ=YEARLY;BYDAY=20MO", "every year on the 20th Monday of the year at 09:00"),
        ("FREQ=MINUTELY;INTERVAL=20;BYHOUR=9,10,11", "every 20 minutes at hours 9 to 11"),
        (
            "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
            "every month on Monday to Friday at 09:00, but only the last of these in each month",
        ),
        (
            "RRULE:FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13 EXDATE:20270813",
            "every month on the 13th day of the month if that is Friday at 09:00, but not on 2027-08-13",
        ),
    ];
    for (text, words) in cases {
        let described = timing(text).start(at("2027-01-04T09:00:00Z")).describe("");
        assert_eq!(described, format!("{words} (UTC), from 2027-01-04T09:00:00Z"));
    }
}
