//! systemd's calendar events: `[weekdays] [[year-]month-day] [hour:minute[:second]] [zone]`.

use super::reading::{Reading, one_shot, zone};
use crate::schedule::cron::field::{Dialect, Fault, Field, Unit, number};
use crate::schedule::cron::fields::{FIRST_YEAR, Fields, MonthDays, WeekDays};

const SHORTHANDS: [(&[&str], &str); 8] = [
    (&["minutely"], "*:*"),
    (&["hourly"], "*:0"),
    (&["daily"], "0:0"),
    (&["weekly"], "Mon"),
    (&["monthly"], "*-1"),
    (&["quarterly"], "1/3-1"),
    (&["semiannually", "semi-annually", "biannually", "bi-annually"], "1,7-1"),
    (&["yearly", "annually"], "1-1"),
];
/// `~` counts back no further, so that every month has the day.
const MOST_DAYS_BACK: u32 = 28;

pub(super) fn read(source: &str) -> Result<Reading, Fault<'_>> {
    let source = source.strip_prefix("OnCalendar=").unwrap_or(source);
    let mut words: Vec<_> = source.split_ascii_whitespace().collect();
    let is_name = |word: &str| word.starts_with(|c: char| c.is_ascii_alphabetic());
    let zone = match words[..] {
        [] => return Err(Fault { piece: source, why: "it is empty".into() }),
        [first, ..] if first.starts_with('@') => return Err(one_shot(first)),
        [_, .., last] if is_name(last) => words.pop().map(zone).transpose()?,
        _ => None,
    };
    let stands_for = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(words[0]));
    let shorthand = SHORTHANDS.iter().find(|(names, _)| words.len() == 1 && stands_for(names));
    if let Some((_, event)) = shorthand {
        words[0] = event;
    }

    let mut fields = Fields::every_second();
    let mut words = words.into_iter().peekable();
    if let Some(word) = words.next_if(|word| is_name(word)) {
        fields.weekdays = weekdays(word)?;
    }
    if let Some(word) = words.next_if(|word| !word.contains(':')) {
        date(word, &mut fields)?;
    }
    time(words.next().unwrap_or("0:0"), &mut fields)?;
    match words.next() {
        Some(piece) => Err(Fault { piece, why: "only a zone may follow the time".into() }),
        None => Ok(Reading { zone, ..Reading::new(fields, true) }),
    }
}

fn field(unit: Unit) -> Field {
    Field { unit, dialect: Dialect::Unix, seed: 0 }
}

fn weekdays(word: &str) -> Result<WeekDays, Fault<'_>> {
    let (field, mut every) = (field(Unit::Weekday), 0);
    field.each_term(word.strip_suffix(',').unwrap_or(word), |term| {
        let (first, last) = term.split_once("..").or(term.split_once('-')).unwrap_or((term, term));
        // The week begins on Monday.
        let [first, last] = [field.value(first)?, field.value(last)?].map(|day| (day + 6) % 7);
        if first > last {
            return Err(field.fault(term, "systemd refuses a range that runs backwards"));
        }
        (first..=last).for_each(|day| every |= 1 << ((day + 1) % 7));
        Ok(())
    })?;
    Ok(WeekDays { every, ..WeekDays::default() })
}

fn date<'a>(word: &'a str, fields: &mut Fields) -> Result<(), Fault<'a>> {
    let Some((head, day)) = word.rsplit_once(['-', '~']) else {
        let why = "expected a date such as *-*-01, or a time such as 09:00".into();
        return Err(Fault { piece: word, why });
    };
    let (year, month) = head.split_once('-').unwrap_or(("*", head));
    if year != "*" {
        let mut years = [0; 4];
        for bit in values(Unit::Year, year)?.into_iter().map(|year| year - FIRST_YEAR) {
            years[bit as usize / 64] |= 1 << (bit % 64);
        }
        fields.years = Some(years);
    }
    fields.months = set(Unit::Month, month)? as u16;
    fields.days = match word[head.len()..].starts_with('~') && day != "*" {
        true => MonthDays { before_last: days_from_the_end(day)?, ..MonthDays::default() },
        false => MonthDays { plain: set(Unit::Day, day)? as u32, ..MonthDays::default() },
    };
    Ok(())
}

/// `~1` is the last day. Steps run forwards in time, so from the higher number to the lower.
fn days_from_the_end(text: &str) -> Result<u32, Fault<'_>> {
    let (field, mut offsets) = (field(Unit::Day), 0);
    field.each_term(text, |text| {
        let Term { first, last, step } = term(field, text)?;
        let (near, far) = match (last, step) {
            // systemd first cuts a range down to the last value that its steps reach.
            (Some(last), _) => (first, last - (last - first) % step.unwrap_or(1)),
            (None, Some(_)) => (1, first),
            (None, None) => (first, first),
        };
        if far > MOST_DAYS_BACK {
            return Err(field.fault(text, "~ counts back at most 28 days"));
        }
        let days = (near..=far).rev().step_by(step.unwrap_or(1) as usize);
        days.for_each(|day| offsets |= 1 << (day - 1));
        Ok(())
    })?;
    Ok(offsets)
}

fn time<'a>(word: &'a str, fields: &mut Fields) -> Result<(), Fault<'a>> {
    let Some((hour, rest)) = word.split_once(':') else {
        return Err(Fault { piece: word, why: "expected a time such as 09:00".into() });
    };
    let (minute, second) = rest.split_once(':').unwrap_or((rest, "0"));
    fields.hours = set(Unit::Hour, hour)? as u32;
    fields.minutes = set(Unit::Minute, minute)?;
    fields.seconds = set(Unit::Second, second)?;
    Ok(())
}

fn set(unit: Unit, text: &str) -> Result<u64, Fault<'_>> {
    Ok(values(unit, text)?.into_iter().fold(0, |set, value| set | 1 << value))
}

fn values(unit: Unit, text: &str) -> Result<Vec<u32>, Fault<'_>> {
    let (field, mut values) = (field(unit), Vec::new());
    let (min, max) = field.bounds();
    if text == "*" {
        return Ok((min..=max).collect());
    }
    field.each_term(text, |text| {
        let Term { first, last, step } = term(field, text)?;
        if last.is_none() && step.is_some_and(|step| step > max - first) {
            return Err(field.fault(text, "systemd refuses a step that leaves its field at once"));
        }
        let last = last.unwrap_or(if step.is_some() { max } else { first });
        values.extend((first..=last).step_by(step.unwrap_or(1) as usize));
        Ok(())
    })?;
    Ok(values)
}

/// `first[..last][/step]`
struct Term {
    first: u32,
    last: Option<u32>,
    step: Option<u32>,
}

fn term(field: Field, text: &str) -> Result<Term, Fault<'_>> {
    let (range, step) = text.split_once('/').map_or((text, None), |(a, b)| (a, Some(b)));
    let (first, last) = range.split_once("..").map_or((range, None), |(a, b)| (a, Some(b)));
    let whole = |part: &str| match part.split_once('.').filter(|_| field.unit == Unit::Second) {
        Some((whole, fraction)) if number(fraction) == Some(0) => number(whole),
        _ => number(part),
    };
    let refused = |part: &str| match part {
        "*" => field.fault(text, "in systemd * stands alone; steps start at a number, as in 0/15"),
        _ if field.unit == Unit::Second && part.contains('.') => {
            field.fault(text, "a fraction of a second cannot be carried over")
        }
        _ => field.fault(text, "expected a number, a range as in 1..5, or a step as in 0/15"),
    };
    let value = |part: &str| {
        let (min, max) = field.bounds();
        let value = match whole(part).ok_or_else(|| refused(part))? {
            year @ ..70 if field.unit == Unit::Year => year + 2000,
            year @ ..100 if field.unit == Unit::Year => year + 1900,
            value => value,
        };
        let outside = || field.fault(text, &format!("it must be from {min} to {max}"));
        Some(value).filter(|value| (min..=max).contains(value)).ok_or_else(outside)
    };
    let step = step.map(|it| whole(it).filter(|step| *step > 0).ok_or_else(|| refused(it)));
    let term =
        Term { first: value(first)?, last: last.map(value).transpose()?, step: step.transpose()? };
    match term.last {
        Some(last) if last < term.first => {
            Err(field.fault(text, "systemd refuses a range that runs backwards"))
        }
        _ => Ok(term),
    }
}
