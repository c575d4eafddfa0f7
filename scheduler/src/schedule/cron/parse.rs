//! From text to [`Fields`]: the dialects, the macros and the two day fields.

use std::str::FromStr;

use super::field::{Dialect, Fault, Field, Unit, is_hashed, number};
use super::fields::{ALL_DAYS, ALL_HOURS, FIRST_YEAR, Fields, MonthDays, WeekDays};
use super::{describe, spell};
use crate::schedule::text::{likeness, list};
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

/// A list such as `MON-FRI,SUN`, in the grammar of an expression's field.
impl FromStr for Weekdays {
    type Err = ScheduleError;

    fn from_str(source: &str) -> Result<Self, ScheduleError> {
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
        read.map(|()| Self::from_bits(set)).map_err(|fault| located(fault.why, source, fault.piece))
    }
}

/// `piece` is a slice of `source`.
pub(super) fn located(message: String, source: &str, piece: &str) -> ScheduleError {
    let start = piece.as_ptr().addr() - source.as_ptr().addr();
    ScheduleError::new(message).at(start..start + piece.len())
}

pub(super) fn check_length(source: &str) -> Result<&str, Fault<'_>> {
    if source.len() > LONGEST {
        let why = format!("it is {} bytes long, and the limit is {LONGEST}", source.len());
        return Err(Fault { piece: source, why });
    }
    Ok(source)
}

/// The zone and the rest of `CRON_TZ=Europe/Rome 0 9 * * *`, which other tools take.
pub(super) fn split_zone(source: &str) -> Option<(&str, &str)> {
    let named = source.strip_prefix("CRON_TZ=").or(source.strip_prefix("TZ="))?;
    let (zone, rest) = named.split_once([' ', '\t'])?;
    Some((zone, rest.trim_start()))
}

pub(super) fn expression(source: &str, seed: u64) -> Result<Fields, Fault<'_>> {
    check_length(source)?;
    let mut words = [""; 7];
    let mut count = 0;
    for word in source.split_ascii_whitespace() {
        if let Some(place) = words.get_mut(count) {
            *place = word;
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

pub(super) fn expand(word: &str) -> Result<&'static str, Fault<'_>> {
    if let Some((_, expansion)) = MACROS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
        return Ok(expansion);
    }
    let names = MACROS.map(|(name, _)| name);
    // Only a slip is corrected: @minutely is not far from @monthly either.
    let why = match names.into_iter().find(|name| likeness(word, name) > 0.8) {
        _ if word.eq_ignore_ascii_case("@reboot") => {
            "@reboot names no time; it works only in a crontab".into()
        }
        Some(name) => format!("there is no such macro; did you mean {name}?"),
        None => format!("there is no such macro; there are {}", list(names)),
    };
    Err(Fault { piece: word, why })
}

pub(super) fn fields(words: [&str; 7], dialect: Dialect, seed: u64) -> Result<Fields, Fault<'_>> {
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
    let weekdays = match is_open(weekday) {
        true => WeekDays::ALL,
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
pub(super) fn has_weekday_number(text: &str) -> bool {
    let mut ranges = text.split([',']).filter_map(|term| term.split(['/', '#']).next());
    ranges.any(|range| range.contains(|c: char| c.is_ascii_digit()))
}

#[cold]
fn ambiguous(field: Field, text: &str) -> Fault<'_> {
    match (two_meanings(text), weekdays(field, text)) {
        (None, Err(fault)) => fault,
        (meanings, _) => {
            let [quartz, unix] = meanings.unwrap_or_default();
            let why = format!(
                "this means {quartz} to Quartz but {unix} to Unix-style tools; write the names"
            );
            field.fault(text, &why)
        }
    }
}

/// What a field of numbered weekdays means to Quartz, and to tools that count Monday as 1.
pub(super) fn two_meanings(text: &str) -> Option<[String; 2]> {
    if !has_weekday_number(text) {
        return None;
    }
    let meanings = [Dialect::Quartz, Dialect::Unix].map(|dialect| {
        let days = weekdays(Field { unit: Unit::Weekday, dialect, seed: 0 }, text).ok()?;
        Some(match (has_hashed_term(text), dialect) {
            (true, Dialect::Quartz) => "a day counted from Sunday as 1".into(),
            (true, Dialect::Unix) => "a day counted from Monday as 1".into(),
            _ => format!("{} ({})", describe::weekdays(days), spell::weekdays(days)),
        })
    });
    let any = meanings.iter().any(Option::is_some);
    any.then(|| meanings.map(|it| it.unwrap_or_else(|| "nothing".into())))
}

pub(super) fn month_days(field: Field, text: &str) -> Result<MonthDays, Fault<'_>> {
    let mut days = MonthDays::default();
    field.each_term(text, |term| {
        let near = term.strip_suffix(['W', 'w']);
        if term.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("LW-")) {
            let Some(offset @ 0..=30) = number(&term[3..]) else {
                return Err(field.fault(term, "write LW, or LW-n with n at most 30"));
            };
            days.before_last_weekday |= 1 << offset;
        } else if let Some(offset) = near.unwrap_or(term).strip_prefix(['L', 'l']) {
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

fn weekdays(field: Field, text: &str) -> Result<WeekDays, Fault<'_>> {
    let mut days = WeekDays::default();
    field.each_term(text, |term| match term.ends_with(['L', 'l']) && term != text {
        true => Err(field.fault(text, LAST_WEEKDAY)),
        false => add_weekdays(field, term, &mut days),
    })?;
    Ok(days)
}

const LAST_WEEKDAY: &str = "L follows a single weekday and stands alone, as in FRIL";

pub(super) fn add_weekdays<'a>(
    field: Field,
    term: &'a str,
    days: &mut WeekDays,
) -> Result<(), Fault<'a>> {
    let (sunday, _) = field.bounds();
    let bit = |day: u32| 1u8 << ((day - sunday) % 7);
    let single = |day: &str| !day.is_empty() && !day.contains(['-', '/', '*']);

    if let Some((day, nth)) = term.split_once(['#']) {
        if !single(day) {
            return Err(field.fault(term, "# follows a single weekday, as in FRI#3"));
        }
        let Some(nth @ 1..=5) = number(nth) else {
            return Err(field.fault(term, "the number after # must be from 1 to 5"));
        };
        days.nth[nth as usize - 1] |= bit(field.value(day)?);
        return Ok(());
    }
    match term.strip_suffix(['L', 'l']) {
        Some("") if field.dialect == Dialect::Quartz => days.every |= bit(7),
        Some(day) if single(day) => days.last |= bit(field.value(day)?),
        Some(_) => return Err(field.fault(term, LAST_WEEKDAY)),
        None => field.term(term, |day| days.every |= bit(day))?,
    }
    Ok(())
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
