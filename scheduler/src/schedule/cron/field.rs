//! The grammar that all fields share: values, names, ranges, steps, lists and `H`.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::fields::{FIRST_YEAR, LAST_YEAR};
use crate::schedule::text::{MONTHS, WEEKDAYS, nearest, quoted};

/// What is wrong, and the piece of the source that it is wrong with.
pub(super) struct Fault<'a> {
    pub piece: &'a str,
    pub why: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Unix,
    Quartz,
}

/// One position in an expression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Second = 0,
    Minute = 1,
    Hour = 2,
    Day = 3,
    Month = 4,
    Weekday = 5,
    Year = 6,
}

/// Reads one field.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub unit: Unit,
    pub dialect: Dialect,
    /// The hash of the trigger's key.
    pub seed: u64,
}

impl Field {
    /// A whole field of ordinary terms, as a set in which bit `n` is the value `n`.
    pub fn set(self, text: &str) -> Result<u64, Fault<'_>> {
        let mut set = 0;
        self.each_term(text, |term| self.term(term, |value| set |= 1 << value))?;
        Ok(set)
    }

    pub fn each_term<'a>(
        self,
        text: &'a str,
        mut read: impl FnMut(&'a str) -> Result<(), Fault<'a>>,
    ) -> Result<(), Fault<'a>> {
        text.split([',']).try_for_each(|term| match term {
            "" => Err(self.fault(text, "the list has an empty item; remove the extra comma")),
            _ => read(term),
        })
    }

    /// Hands over each value of `*`, `a`, `a-b` or `H`, with or without a step.
    pub fn term<'a>(self, term: &'a str, mut add: impl FnMut(u32)) -> Result<(), Fault<'a>> {
        let (min, max) = self.bounds();
        let (range, step) = match term.split_once(['/']) {
            Some((range, step)) => (range, Some(self.step(term, step)?)),
            None => (term, None),
        };
        let (first, last) = match range {
            "" | "*" => (min, max),
            _ if is_hashed(range) => self.hashed(range, step)?,
            _ if range.contains(['-']) => self.range(range)?,
            _ => {
                self.value(range).map(|first| (first, if step.is_some() { max } else { first }))?
            }
        };
        for value in (first..last + 1).step_by(step.unwrap_or(1) as usize) {
            add(if value > max { value - self.cycle() } else { value });
        }
        Ok(())
    }

    /// A number or a name within the field's bounds.
    pub fn value(self, text: &str) -> Result<u32, Fault<'_>> {
        let (min, max) = self.bounds();
        match number(text) {
            Some(value) if (min..=max).contains(&value) => Ok(value),
            Some(_) => Err(self.out_of_bounds(text)),
            None => self.named(text).ok_or_else(|| self.not_a_value(text)),
        }
    }

    #[cold]
    pub fn fault<'a>(self, piece: &'a str, why: &str) -> Fault<'a> {
        let name = match self.unit {
            Unit::Second => "second",
            Unit::Minute => "minute",
            Unit::Hour => "hour",
            Unit::Day => "day of month",
            Unit::Month => "month",
            Unit::Weekday => "day of week",
            Unit::Year => "year",
        };
        Fault { piece, why: format!("{name} {}: {why}", quoted(piece)) }
    }

    pub fn bounds(self) -> (u32, u32) {
        match (self.unit, self.dialect) {
            (Unit::Second | Unit::Minute, _) => (0, 59),
            (Unit::Hour, _) => (0, 23),
            (Unit::Day, _) => (1, 31),
            (Unit::Month, _) => (1, 12),
            (Unit::Weekday, Dialect::Unix) => (0, 7),
            (Unit::Weekday, Dialect::Quartz) => (1, 7),
            (Unit::Year, _) => (FIRST_YEAR, LAST_YEAR),
        }
    }

    /// How many different values there are. Unix has two numbers for Sunday.
    fn cycle(self) -> u32 {
        let (min, max) = self.bounds();
        if self.unit == Unit::Weekday { 7 } else { max - min + 1 }
    }

    /// The ends of `a-b`. One that wraps around ends a cycle later.
    fn range(self, text: &str) -> Result<(u32, u32), Fault<'_>> {
        let ends = text.split_once(['-']);
        let Some((first, last)) =
            ends.filter(|(a, b)| !a.is_empty() && !b.is_empty() && !b.contains(['-']))
        else {
            return Err(self.fault(text, "a range is two values around one hyphen"));
        };
        match (self.value(first)?, self.value(last)?) {
            (first, last) if first <= last => Ok((first, last)),
            (first, last) if self.unit == Unit::Year => {
                Err(self.fault(text, &format!("years cannot wrap; did you mean {last}-{first}?")))
            }
            (first, last) => Ok((first, last + self.cycle())),
        }
    }

    fn step<'a>(self, term: &'a str, step: &str) -> Result<u32, Fault<'a>> {
        let (min, max) = self.bounds();
        match number(step) {
            None => Err(self.fault(term, "a step is one whole number after one slash, as in */5")),
            Some(0) => Err(self.fault(term, "a step must be at least 1")),
            Some(step) if step == max + 1 && min == 0 && self.dialect == Dialect::Quartz => {
                Err(self
                    .fault(term, "a step as long as its field gives one value; write that value"))
            }
            Some(step) if step > max && self.dialect == Dialect::Quartz => Err(self.fault(
                term,
                &format!("a step restarts with its field, so it is at most {max}; use an interval"),
            )),
            Some(step) => Ok(step),
        }
    }

    /// The ends of `H` or `H(a-b)`: one value picked by the key, or where its steps begin.
    fn hashed(self, text: &str, step: Option<u32>) -> Result<(u32, u32), Fault<'_>> {
        let (min, _) = self.bounds();
        let within = text[1..].strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let (first, last) = match (self.unit, within) {
            (Unit::Year, _) => return Err(self.fault(text, "H cannot pick a year")),
            (_, Some(range)) => self.range(range)?,
            _ if text.len() > 1 => return Err(self.fault(text, "write H, H/15 or H(0-29)")),
            // Every month has these.
            (Unit::Day, None) if step.is_none() => (1, 28),
            (_, None) => (min, min + self.cycle() - 1),
        };
        let choices = (last - first + 1).min(step.unwrap_or(u32::MAX));
        let hash = xxh3_64_with_seed(&[self.unit as u8], self.seed);
        let picked = first + (hash % u64::from(choices)) as u32;
        Ok((picked, if step.is_some() { last } else { picked }))
    }

    fn names(self) -> &'static [&'static str] {
        match self.unit {
            Unit::Month => &MONTHS,
            Unit::Weekday => &WEEKDAYS,
            _ => &[],
        }
    }

    /// Three or more of a name's first letters.
    fn named(self, text: &str) -> Option<u32> {
        let begins =
            |name: &&str| name.get(..text.len()).is_some_and(|n| n.eq_ignore_ascii_case(text));
        let index = self.names().iter().position(begins).filter(|_| text.len() >= 3)?;
        Some(self.bounds().0 + index as u32)
    }

    #[cold]
    fn out_of_bounds(self, text: &str) -> Fault<'_> {
        let (min, max) = self.bounds();
        let hint = match (self.unit, self.dialect) {
            (Unit::Weekday, Dialect::Quartz) => " (with six or seven fields, Sunday is 1 or SUN)",
            (Unit::Weekday, Dialect::Unix) => " (Sunday is 0, 7 or SUN)",
            _ => "",
        };
        self.fault(text, &format!("it must be from {min} to {max}{hint}"))
    }

    #[cold]
    fn not_a_value(self, text: &str) -> Fault<'_> {
        let (min, max) = self.bounds();
        let short: Vec<_> = self.names().iter().map(|name| name[..3].to_uppercase()).collect();
        let beginning: String = text.chars().take(3).collect();
        let bare = text.trim_matches(|c: char| c.is_ascii_digit() || c == '*').to_uppercase();
        let in_a_day_field = matches!(self.unit, Unit::Day | Unit::Weekday);
        let why = if text.contains(['\u{2010}', '\u{2011}', '–', '—', '−']) {
            "a range needs a plain hyphen (-), not a dash".into()
        } else if text.contains('?') {
            match self.dialect {
                Dialect::Quartz => "? stands alone, in one of the two day fields; use *".into(),
                Dialect::Unix => "? needs six or seven fields, and this has five; use *".into(),
            }
        } else if text.contains('#') {
            "# follows one weekday in the day-of-week field, as in FRI#3".into()
        } else if ["W", "LW"].contains(&&*bare) {
            "W follows one day in the day-of-month field, as in 15W or LW".into()
        } else if bare == "L" && !in_a_day_field {
            "L belongs in a day field".into()
        } else if bare == "L" {
            "write L or L-3 as the day of month, or FRIL as the day of week".into()
        } else if let Some(name) = nearest(&beginning, &short) {
            format!("there is no such name; did you mean {name}?")
        } else if let [first, .., last] = &short[..] {
            format!("expected a number from {min} to {max}, or a name from {first} to {last}")
        } else {
            format!("expected a whole number from {min} to {max}")
        };
        self.fault(text, &why)
    }
}

pub(super) fn is_hashed(term: &str) -> bool {
    term.starts_with(['H', 'h'])
}

/// Digits alone, unlike `str::parse`, which takes a sign.
pub(super) fn number(text: &str) -> Option<u32> {
    let digits = text.bytes().try_fold(0u32, |sum, byte| {
        byte.is_ascii_digit().then(|| sum.saturating_mul(10).saturating_add((byte - b'0').into()))
    });
    digits.filter(|_| !text.is_empty())
}
