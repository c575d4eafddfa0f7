//! From text to [`Fields`]: the dialects, the macros and the two day fields.

use super::field::{Dialect, Fault, Field, Unit, is_hashed, number};
use super::fields::{ALL_DAYS, ALL_HOURS, ALL_WEEKDAYS, FIRST_YEAR, Fields, MonthDays, Week};
use crate::schedule::text::{list, nearest, quoted};
use crate::schedule::{ScheduleError, Weekdays};

/// In bytes: over twice what it takes to list every value of every field.
const LONGEST: usize = 4096;

const MACROS: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

pub(super) fn parse(source: &str, seed: u64) -> Result<Fields, ScheduleError> {
    expression(source, seed).map_err(|fault| {
        let message = format!("bad cron expression {}: {}", quoted(source), fault.why);
        located(message, source, fault.piece)
    })
}

/// A list such as `MON-FRI,SUN`, as a set in which Sunday is bit 0.
pub(in crate::schedule) fn weekday_names(source: &str) -> Result<u8, ScheduleError> {
    let field = Field { unit: Unit::Weekday, dialect: Dialect::Unix, seed: 0 };
    let mut set = 0;
    let read = field.each_term(source, |term| match term.trim() {
        term if term.is_empty()
            || is_hashed(term)
            || term.contains(|c: char| c.is_ascii_digit()) =>
        {
            Err(field.fault(term, "name the days, as in MON-FRI or SAT,SUN"))
        }
        term => field.term(term, |day| set |= 1 << (day % 7)),
    });
    read.map(|()| set).map_err(|fault| located(fault.why, source, fault.piece))
}

/// `piece` is a slice of `source`.
fn located(message: String, source: &str, piece: &str) -> ScheduleError {
    let start = piece.as_ptr().addr() - source.as_ptr().addr();
    ScheduleError::new(message).at(start..start + piece.len())
}

fn expression(source: &str, seed: u64) -> Result<Fields, Fault<'_>> {
    if source.len() > LONGEST {
        let why = format!("it is {} bytes long, and the limit is {LONGEST}", source.len());
        return Err(Fault { piece: source, why });
    }
    let mut words = [""; 7];
    let mut count = 0;
    for word in source.split_ascii_whitespace() {
        if let Some(slot) = words.get_mut(count) {
            *slot = word;
        }
        count += 1;
    }
    let [a, b, c, d, e, f, _] = words;
    match count {
        1 if a.starts_with('@') => expression(expand(a)?, seed),
        _ if a.starts_with('@') && !a.eq_ignore_ascii_case("@every") => {
            expand(a)?;
            Err(Fault { piece: b, why: "a macro stands alone".into() })
        }
        5 => fields(["0", a, b, c, d, e, "*"], Dialect::Unix, seed),
        6 => fields([a, b, c, d, e, f, "*"], Dialect::Quartz, seed),
        7 => fields(words, Dialect::Quartz, seed),
        _ if a.starts_with('@') => {
            Err(Fault { piece: a, why: "use an interval (every), not an expression".into() })
        }
        _ => Err(Fault {
            piece: source,
            why: format!(
                "expected 5 fields (minute hour day month weekday), or 6 or 7 \
                 (seconds first, then an optional year), but found {count}"
            ),
        }),
    }
}

fn expand(word: &str) -> Result<&'static str, Fault<'_>> {
    if let Some((_, expansion)) = MACROS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
        return Ok(expansion);
    }
    let names = MACROS.map(|(name, _)| name);
    let why = match nearest(word, names) {
        _ if word.eq_ignore_ascii_case("@reboot") => {
            "@reboot names no time; it works only in a crontab".into()
        }
        Some(name) => format!("there is no such macro; did you mean {name}?"),
        None => format!("there is no such macro; there are {}", list(names)),
    };
    Err(Fault { piece: word, why })
}

fn fields(words: [&str; 7], dialect: Dialect, seed: u64) -> Result<Fields, Fault<'_>> {
    let [second, minute, hour, day, month, weekday, year] = words;
    let field = |unit| Field { unit, dialect, seed };
    let is_open = |text: &str| text == "*" || (text == "?" && dialect == Dialect::Quartz);
    let (both_days, weekday) = match weekday.strip_prefix('+') {
        Some(rest) if !is_open(day) && !rest.is_empty() => (true, rest),
        _ => (false, weekday),
    };

    let seconds = field(Unit::Second).set(second)?;
    let minutes = field(Unit::Minute).set(minute)?;
    let hours = field(Unit::Hour).set(hour)? as u32;
    let days = match is_open(day) {
        true => MonthDays { plain: ALL_DAYS, ..MonthDays::default() },
        false => month_days(field(Unit::Day), day)?,
    };
    let months = field(Unit::Month).set(month)? as u16;
    if dialect == Dialect::Quartz {
        check_day_fields(field(Unit::Weekday), day, weekday, both_days)?;
    }
    let (weekdays, week) = match is_open(weekday) {
        true => (ALL_WEEKDAYS, Week::Every),
        false => weekdays(field(Unit::Weekday), weekday)?,
    };
    let years = if year == "*" { None } else { Some(years(field(Unit::Year), year)?) };

    let either_day = dialect == Dialect::Unix
        && !both_days
        && !day.starts_with('*')
        && !weekday.starts_with('*');
    let hashed = [second, minute, hour, day, month, weekday].into_iter().any(has_hashed_term);
    let wall_clock = hours == ALL_HOURS;
    Ok(Fields {
        seconds,
        minutes,
        hours,
        days,
        months,
        weekdays,
        week,
        either_day,
        years,
        hashed,
        wall_clock,
    })
}

fn has_hashed_term(text: &str) -> bool {
    text.len() > 1 && text.split([',']).any(is_hashed) || is_hashed(text)
}

/// With six or seven fields, one day field decides and the other is `?` or `*`.
fn check_day_fields<'a>(
    field: Field,
    day: &str,
    weekday: &'a str,
    both_days: bool,
) -> Result<(), Fault<'a>> {
    match (day, weekday) {
        ("?", "?") => Err(field.fault(weekday, "only one day field can be ?; make the other *")),
        ("?", _) | (_, "?" | "*") => Ok(()),
        _ if day != "*" && !both_days => Err(field.fault(
            weekday,
            "the day of month has a value too; put ? in one of them, \
             or + before the weekday to require both",
        )),
        _ if has_weekday_number(weekday) => Err(ambiguous(field, weekday)),
        _ => Ok(()),
    }
}

/// Numbers after `/` and `#` are not weekdays.
fn has_weekday_number(text: &str) -> bool {
    let mut ranges = text.split([',']).filter_map(|term| term.split(['/', '#']).next());
    ranges.any(|range| range.contains(|c: char| c.is_ascii_digit()))
}

#[cold]
fn ambiguous(field: Field, text: &str) -> Fault<'_> {
    let reading = |dialect| {
        let (days, week) = weekdays(Field { dialect, ..field }, text)?;
        let days = Weekdays::from_bits(days);
        Ok(match week {
            Week::Every => format!("{} ({days})", days.describe()),
            Week::Nth(n) => format!("{} ({days}#{n})", days.describe()),
            Week::Last => format!("{} ({days}L)", days.describe()),
        })
    };
    match (reading(Dialect::Quartz), reading(Dialect::Unix)) {
        (Err(fault), Err(_)) => fault,
        (quartz, unix) => {
            let [quartz, unix] = [quartz, unix].map(|it| it.unwrap_or_else(|_| "nothing".into()));
            let why = format!(
                "this means {quartz} to Quartz but {unix} to Unix-style tools; write the names"
            );
            field.fault(text, &why)
        }
    }
}

fn month_days(field: Field, text: &str) -> Result<MonthDays, Fault<'_>> {
    let mut days = MonthDays::default();
    field.each_term(text, |term| {
        let near = term.strip_suffix(['W', 'w']);
        if let Some(offset) = near.unwrap_or(term).strip_prefix(['L', 'l']) {
            let offset =
                if offset.is_empty() { Some(0) } else { offset.strip_prefix('-').and_then(number) };
            let Some(offset @ 0..=30) = offset else {
                return Err(field.fault(term, "write L, LW, or L-n with n at most 30"));
            };
            let set =
                if near.is_some() { &mut days.near_before_last } else { &mut days.before_last };
            *set |= 1 << offset;
        } else if let Some(day) = near {
            if number(day).is_none() {
                return Err(field.fault(term, "W follows a single day, as in 15W"));
            }
            days.near |= 1 << field.value(day)?;
        } else {
            field.term(term, |day| days.plain |= 1 << day)?;
        }
        Ok(())
    })?;
    Ok(days)
}

fn weekdays(field: Field, text: &str) -> Result<(u8, Week), Fault<'_>> {
    let (sunday, _) = field.bounds();
    let bit = |day: u32| 1u8 << ((day - sunday) % 7);
    let single = |day: &str| !day.is_empty() && !day.contains([',', '-', '/', '*']);

    if let Some((day, nth)) = text.split_once(['#']) {
        if !single(day) || nth.contains(',') {
            return Err(
                field.fault(text, "# follows a single weekday and stands alone, as in FRI#3")
            );
        }
        let Some(nth @ 1..=5) = number(nth) else {
            return Err(field.fault(text, "the number after # must be from 1 to 5"));
        };
        return Ok((bit(field.value(day)?), Week::Nth(nth as u8)));
    }
    match text.strip_suffix(['L', 'l']) {
        Some("") if field.dialect == Dialect::Quartz => Ok((bit(7), Week::Every)),
        Some(day) if single(day) => Ok((bit(field.value(day)?), Week::Last)),
        _ => {
            let mut set = 0;
            field.each_term(text, |term| match term.ends_with(['L', 'l']) {
                true => {
                    Err(field
                        .fault(text, "L follows a single weekday and stands alone, as in FRIL"))
                }
                false => field.term(term, |day| set |= bit(day)),
            })?;
            Ok((set, Week::Every))
        }
    }
}

fn years(field: Field, text: &str) -> Result<[u64; 4], Fault<'_>> {
    let mut years = [0; 4];
    field.each_term(text, |term| {
        field.term(term, |year| {
            let bit = (year - FIRST_YEAR) as usize;
            years[bit / 64] |= 1 << (bit % 64);
        })
    })?;
    Ok(years)
}
