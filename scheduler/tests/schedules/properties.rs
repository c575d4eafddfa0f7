//! Seeded random schedules, against plain searches that share no code with the real one.

use std::collections::BTreeSet;
use std::time::Duration;

use campanile::schedule::*;
use fastrand::Rng;
use jiff::civil::{Date, Time, Weekday};
use jiff::tz::AmbiguousOffset;
use jiff::{SignedDuration, Timestamp};

use crate::calendars::chain;
use crate::{at, cron_fires};

const ZONES: [&str; 8] = [
    "UTC",
    "America/New_York",
    "America/Santiago",
    "America/Havana",
    "Africa/Casablanca",
    "Antarctica/Troll",
    "Australia/Lord_Howe",
    "Europe/Dublin",
];

/// A field's text and the values that it stands for.
struct Field(String, BTreeSet<i8>);

fn field(random: &mut Rng, min: i8, max: i8, may_be_all: bool) -> Field {
    if may_be_all && random.bool() {
        return Field("*".into(), (min..=max).collect());
    }
    let (mut terms, mut values) = (Vec::new(), BTreeSet::new());
    for _ in 0..random.u8(1..=2) {
        let first = random.i8(min..=max);
        let last = random.i8(first..=max.min(first + 12));
        let step = random.usize(2..=6);
        let (term, last, step) = match random.u8(..3) {
            0 => (format!("{first}-{last}/{step}"), last, step),
            1 if may_be_all => (format!("{first}-{last}"), last, 1),
            _ => (first.to_string(), first, 1),
        };
        terms.push(term);
        values.extend((first..=last).step_by(step));
    }
    Field(terms.join(","), values)
}

/// A Quartz expression, with its meaning spelled out.
struct Model {
    text: String,
    hours: BTreeSet<i8>,
    times: Vec<Time>,
    on_day: Box<dyn Fn(Date) -> bool>,
}

/// A `plain` model has no `L`, `W` or `#`.
fn model(random: &mut Rng, plain: bool) -> Model {
    let (seconds, minutes) = (field(random, 0, 59, false), field(random, 0, 59, false));
    let (hours, months) = (field(random, 0, 23, true), field(random, 1, 12, true));
    let number = |date: Date| date.weekday().to_sunday_one_offset();
    let (n, weekday, nth) = (random.i8(1..=30), random.i8(1..=7), random.i8(1..=5));
    let (day_text, weekday_text, on_day): (_, _, Box<dyn Fn(Date) -> bool>) = match random
        .u8(..if plain { 4 } else { 9 })
    {
        0..=2 => {
            let Field(text, days) = field(random, 1, 31, true);
            (text, "?".into(), Box::new(move |date| days.contains(&date.day())))
        }
        3 => {
            let Field(text, days) = field(random, 1, 7, true);
            ("?".into(), text, Box::new(move |date| days.contains(&number(date))))
        }
        4 => (format!("L-{n}"), "?".into(), Box::new(move |it| it.day() == it.days_in_month() - n)),
        5 => (format!("{n}W"), "?".into(), Box::new(move |it| is_nearest_weekday(it, n))),
        6 => ("LW".into(), "?".into(), Box::new(|it| is_nearest_weekday(it, it.days_in_month()))),
        7 => {
            let is_nth = move |it: Date| number(it) == weekday && (it.day() + 6) / 7 == nth;
            ("?".into(), format!("{weekday}#{nth}"), Box::new(is_nth))
        }
        _ => {
            let is_last =
                move |it: Date| number(it) == weekday && it.day() + 7 > it.days_in_month();
            ("?".into(), format!("{weekday}L"), Box::new(is_last))
        }
    };
    let mut times = Vec::new();
    for &hour in &hours.1 {
        for &minute in &minutes.1 {
            times.extend(seconds.1.iter().map(|&second| Time::constant(hour, minute, second, 0)));
        }
    }
    Model {
        text: [seconds.0, minutes.0, hours.0, day_text, months.0, weekday_text].join(" "),
        hours: hours.1,
        times,
        on_day: Box::new(move |date| months.1.contains(&date.month()) && on_day(date)),
    }
}

fn is_nearest_weekday(date: Date, to: i8) -> bool {
    let works = |&day: &i8| {
        let weekday = Date::constant(date.year(), date.month(), day).weekday();
        !matches!(weekday, Weekday::Saturday | Weekday::Sunday)
    };
    let nearest = || (1..=date.days_in_month()).filter(works).min_by_key(|day| (day - to).abs());
    to <= date.days_in_month() && (date.day() - to).abs() <= 2 && nearest() == Some(date.day())
}

/// Every fire in `(after, until]`, by trying each day and each of its times.
fn day_by_day(model: &Model, zone: &Zone, after: Timestamp, until: Timestamp) -> Vec<Timestamp> {
    let zone = zone.time_zone();
    let days =
        zone.to_datetime(after).date().yesterday().unwrap().series(jiff::Span::new().days(1));
    let last_day = zone.to_datetime(until).date().tomorrow().unwrap();
    let all_hours = model.hours.len() == 24;
    let mut fires = BTreeSet::new();
    for day in days.take_while(|day| *day <= last_day).filter(|day| (model.on_day)(*day)) {
        for &time in &model.times {
            let found = zone.to_ambiguous_timestamp(day.to_datetime(time));
            let earlier = found.earlier().unwrap();
            match found.offset() {
                AmbiguousOffset::Gap { .. } if all_hours => {}
                AmbiguousOffset::Gap { .. } => {
                    fires.extend(zone.following(earlier).next().map(|it| it.timestamp()))
                }
                AmbiguousOffset::Fold { .. } if all_hours => {
                    fires.extend([earlier, found.later().unwrap()])
                }
                _ => fires.extend([earlier]),
            }
        }
    }
    fires.into_iter().filter(|fire| after < *fire && *fire <= until).collect()
}

fn zone(random: &mut Rng) -> Zone {
    random.choice(ZONES).unwrap().parse().unwrap()
}

/// An instant that is usually within hours of a clock change.
fn instant(random: &mut Rng, zone: &Zone) -> Timestamp {
    let any = at("2024-01-01T00:00:00Z") + Duration::from_millis(random.u64(..400_000_000_000));
    let change = zone.time_zone().following(any).next().filter(|_| random.u8(..4) > 0);
    let nudge = SignedDuration::from_millis(random.i64(-12_000_000..6_000_000));
    change.map_or(any, |change| change.timestamp() + nudge)
}

#[test]
fn cron_fires_equal_a_day_by_day_search() {
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let (model, zone) = (model(random, seed % 2 == 0), zone(random));
        let after = instant(random, &zone);
        let ours = cron_fires(&model.text.parse().unwrap(), &zone, after, 8);
        let until = ours.last().copied().unwrap_or(after + Duration::from_secs(30 * 366 * 86_400));
        let expected = day_by_day(&model, &zone, after, until);
        assert_eq!(ours, expected, "{} in {zone} after {after}", model.text);
    }
}

#[test]
fn cron_fires_equal_the_cron_crates_in_utc() {
    for seed in 0..1000 {
        let random = &mut Rng::with_seed(seed);
        let (text, after) = (model(random, true).text, instant(random, &Zone::utc()).as_second());
        let theirs: cron::Schedule = text.parse().unwrap();
        let theirs = theirs.after(&chrono::DateTime::from_timestamp(after, 0).unwrap()).take(4);
        let theirs: Vec<_> =
            theirs.map(|it| Timestamp::from_second(it.timestamp()).unwrap()).collect();
        let after = Timestamp::from_second(after).unwrap();
        assert_eq!(
            cron_fires(&text.parse().unwrap(), &Zone::utc(), after, 4),
            theirs,
            "{text} after {after}"
        );
    }
}

fn time(random: &mut Rng) -> Time {
    Time::constant(random.i8(0..24), random.i8(0..4) * 15, 0, 0)
}

fn timing(random: &mut Rng) -> Timing {
    let interval = Duration::from_secs(random.choice([600, 1000, 3600, 7 * 3600]).unwrap());
    let (one, other) = (time(random), time(random));
    let schedule = match random.u8(..5) {
        0 => Schedule::every(interval),
        1 => Schedule::calendar_interval(random.u32(1..3), CalendarUnit::Day),
        2 => DailyWindow::new(one.min(other), one.max(other), interval).into(),
        3 => Schedule::cron(format!("*/20 {} * * *", field(random, 0, 23, true).0)).unwrap(),
        _ => Schedule::calendar_interval(1, CalendarUnit::Month),
    };
    Timing::new(schedule).zone(zone(random))
}

#[test]
fn every_kind_of_schedule_moves_strictly_forward() {
    let calendars = Calendars::default();
    for seed in 0..1000 {
        let random = &mut Rng::with_seed(seed);
        let timing = timing(random);
        let after = instant(random, &timing.zone);
        let table = timing.table("key", &calendars).unwrap();
        let fires: Vec<_> =
            [after].into_iter().chain(table.preview(after).map(|it| it.at)).take(30).collect();
        assert!(fires.len() == 30 && fires.is_sorted_by(|a, b| a < b), "{timing:?}: {fires:?}");
    }
}

#[test]
fn leaping_over_exclusions_equals_trying_every_beat() {
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let mut timing = timing(random);
        let after = instant(random, &timing.zone);
        timing.end = Some(after + Duration::from_secs(45 * 86_400));
        let calendar = |_| {
            let calendar = match random.u8(..5) {
                0 => Calendar::monthly(1..=random.u8(20..=30)),
                1 => Calendar::weekly("MON-SAT".parse().unwrap()),
                2 => Calendar::daily(time(random), time(random)),
                3 => Calendar::daily_outside(time(random), time(random)),
                _ => {
                    Calendar::cron(format!("* 0-40 * {}-31 * ?", random.u8(1..9)).parse().unwrap())
                }
            };
            calendar.in_zone(zone(random))
        };
        let calendars = chain((0..3).map(calendar).collect());
        let fires = |timing: &Timing| -> Vec<_> {
            timing.table("key", &calendars).unwrap().preview(after).map(|fire| fire.at).collect()
        };
        let mut expected = fires(&timing);
        expected.retain(|&beat| calendars.excluded_by("0", beat).is_none());
        timing.calendar = Some("0".into());
        assert_eq!(fires(&timing), expected, "seed {seed}");
    }
}

#[test]
fn any_text_is_parsed_or_refused_without_panicking() {
    let pieces = [
        "*",
        "?",
        "L",
        "W",
        "H",
        "H(",
        ")",
        "#",
        "/",
        "-",
        ",",
        "+",
        "@",
        "é",
        "0",
        "1",
        "7",
        "31",
        "59",
        "2199",
        "4294967296",
        "MON",
        "DEC",
    ];
    let (random, mut accepted) = (&mut Rng::with_seed(0), 0);
    for _ in 0..30_000 {
        let mut fields = vec!["*".to_owned(); random.usize(5..=7)];
        for _ in 0..random.u8(1..=2) {
            let index = random.usize(..fields.len());
            fields[index] = (0..random.u8(1..=5)).map(|_| random.choice(pieces).unwrap()).collect();
        }
        let text = fields.join(" ");
        match text.parse::<Cron>() {
            Ok(cron) => {
                let (cron, after) = (cron.for_key(&text), at("2027-01-01T00:00:00Z"));
                assert!(cron.next_after(after, &Zone::utc()).is_none_or(|next| next > after));
                assert!(!cron.describe().is_empty());
                accepted += 1;
            }
            Err(error) => assert!(text.get(error.span().unwrap()).is_some(), "{error}"),
        }
    }
    assert!(accepted > 500, "only {accepted} were valid");
}
