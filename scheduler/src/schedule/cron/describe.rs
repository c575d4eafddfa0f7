//! An expression in English. It is made from the parsed fields, so it cannot disagree with them.

use super::fields::{ALL_DAYS, ALL_MONTHS, FIRST_YEAR, Fields, LAST_YEAR, WeekDays};
use crate::schedule::Weekdays;
use crate::schedule::text::{MONTHS, bits, clock, list, ranges};
use crate::schedule::units::ALL_SIXTY;
use crate::schedule::units::time_of;

/// Up to this many times of day are simply listed.
const FEW_TIMES: u32 = 6;

pub(super) fn describe(fields: &Fields) -> String {
    let listed = listed_times(fields);
    let days = match days(fields) {
        None if listed.is_some() => Some("every day".into()),
        days => days.map(|days| format!("on {days}")),
    };
    let months = (fields.months != ALL_MONTHS).then(|| {
        let name = |month| MONTHS[month as usize - 1].into();
        format!("in {}", list(ranges(bits(fields.months), " to ", name)))
    });
    let parts = [listed.or_else(|| Some(repeating_times(fields))), days, months, years(fields)];
    let text = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    if fields.either_day && !fields.any_day() {
        format!("{text} (either day field is enough)")
    } else {
        text
    }
}

fn listed_times(fields: &Fields) -> Option<String> {
    let count =
        fields.hours.count_ones() * fields.minutes.count_ones() * fields.seconds.count_ones();
    let times = bits(fields.hours)
        .flat_map(|hour| bits(fields.minutes).map(move |minute| hour * 60 + minute))
        .flat_map(|minute| bits(fields.seconds).map(move |second| minute * 60 + second));
    (count <= FEW_TIMES).then(|| format!("at {}", list(times.map(time))))
}

fn repeating_times(fields: &Fields) -> String {
    let (seconds, minutes) = (fields.seconds, fields.minutes);
    let on_the_minute = seconds == 1;
    let every_few_seconds = every(seconds, 60, "second");
    let every_few_minutes = every(minutes, 60, "minute");

    if on_the_minute && minutes.count_ones() == 1 {
        let minute = minutes.trailing_zeros();
        let past = if minute == 0 { String::new() } else { format!(" at minute {minute}") };
        return match every(fields.hours.into(), 24, "hour") {
            Some(every) => format!("{every}{past}"),
            None => format!("every hour {}", hours(fields, minute * 60, minute * 60)),
        };
    }

    let text = match (every_few_seconds, every_few_minutes) {
        (_, Some(every)) if on_the_minute => every,
        (_, None) if on_the_minute => format!("at {} of every hour", numbered(minutes, "minute")),
        (Some(every), _) if minutes == ALL_SIXTY => every,
        (Some(every), _) => format!("{every} during {} of every hour", numbered(minutes, "minute")),
        (None, _) if minutes == ALL_SIXTY => {
            format!("at {} of every minute", numbered(seconds, "second"))
        }
        (None, _) => format!(
            "at {} of {} of every hour",
            numbered(seconds, "second"),
            numbered(minutes, "minute")
        ),
    };
    if fields.covers_all_hours() {
        return text;
    }
    let first = minutes.trailing_zeros() * 60 + seconds.trailing_zeros();
    let last = minutes.ilog2() * 60 + seconds.ilog2();
    format!("{text} {}", hours(fields, first, last))
}

/// Each run of hours, from its first fire to its last. Those are given as seconds into an hour.
fn hours(fields: &Fields, first: u32, last: u32) -> String {
    let hours: Vec<_> = bits(fields.hours).collect();
    let runs: Vec<_> = hours.chunk_by(|a, b| a + 1 == *b).collect();
    if runs.len() > 3 {
        return format!("in {}", numbered(fields.hours.into(), "hour"));
    }
    list(runs.iter().map(|run| match (run[0] * 3600 + first, run[run.len() - 1] * 3600 + last) {
        (from, to) if from == to => format!("at {}", time(from)),
        (from, to) => format!("from {} to {}", time(from), time(to)),
    }))
}

/// "every 5 minutes", but only where the steps stay even as the field starts again.
fn every(set: u64, cycle: u32, unit: &str) -> Option<String> {
    let step = cycle / set.count_ones();
    let even = step < cycle
        && cycle.is_multiple_of(step)
        && bits(set).eq((0..cycle).step_by(step as usize));
    even.then(|| if step == 1 { format!("every {unit}") } else { format!("every {step} {unit}s") })
}

fn days(fields: &Fields) -> Option<String> {
    let by_number = (fields.days.plain != ALL_DAYS).then(|| month_days(fields));
    let by_weekday = (!fields.any_weekday()).then(|| weekdays(fields.weekdays));
    match (by_number, by_weekday) {
        _ if fields.any_day() => None,
        (Some(days), Some(weekdays)) if fields.either_day => {
            Some(format!("{days} and also on {weekdays}"))
        }
        (Some(days), Some(weekdays)) => Some(format!("{days}, but only on {weekdays}")),
        (days, weekdays) => days.or(weekdays),
    }
}

pub(super) fn weekdays(days: WeekDays) -> String {
    let name = |set| Weekdays::from_bits(set).describe();
    let turns = (days.nth.into_iter().chain([days.last]))
        .zip(["first", "second", "third", "fourth", "fifth", "last"])
        .flat_map(|(set, which)| {
            bits(set).map(move |day| format!("the {which} {}", name(1 << day)))
        });
    match (days.every, list(turns)) {
        (every, turns) if turns.is_empty() => name(every),
        (0, turns) => format!("{turns} of the month"),
        (every, turns) => format!("{} and {turns} of the month", name(every)),
    }
}

fn month_days(fields: &Fields) -> String {
    let days = fields.days;
    let before_last = |offset| match offset {
        0 => "the last day".into(),
        1 => "the day before the last day".into(),
        _ => format!("the day {offset} days before the last day"),
    };
    let terms = ((days.plain != 0).then(|| numbered(days.plain.into(), "day")).into_iter())
        .chain(bits(days.near).map(|day| format!("the weekday nearest day {day}")))
        .chain(bits(days.before_last).map(before_last))
        .chain(bits(days.near_before_last).map(|offset| match offset {
            0 => "the last weekday".into(),
            _ => format!("the weekday nearest {}", before_last(offset)),
        }))
        .chain(bits(days.before_last_weekday).map(|offset| match offset {
            0 => "the last weekday".into(),
            1 => "the day before the last weekday".into(),
            _ => format!("the day {offset} days before the last weekday"),
        }));
    format!("{} of the month", list(terms))
}

fn years(fields: &Fields) -> Option<String> {
    fields.years?;
    let years: Vec<_> =
        (FIRST_YEAR..=LAST_YEAR).filter(|&year| fields.matches_year(year)).collect();
    Some(match years[..] {
        [first, second, _, _, .., last]
            if second > first + 1 && years.windows(2).all(|y| y[1] - y[0] == second - first) =>
        {
            format!("every {} years from {first} to {last}", second - first)
        }
        _ => format!("in {}", list(ranges(years, " to ", |year| year.to_string()))),
    })
}

/// "minute 5", "minutes 0 to 10 and 30".
fn numbered(set: u64, unit: &str) -> String {
    let plural = if set.count_ones() == 1 { "" } else { "s" };
    format!("{unit}{plural} {}", list(ranges(bits(set), " to ", |value| value.to_string())))
}

fn time(second_of_day: u32) -> String {
    clock(time_of(second_of_day.into()))
}
