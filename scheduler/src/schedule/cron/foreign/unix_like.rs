//! Spring, Hangfire and Kubernetes. All count Monday as 1, and each has its own way with steps,
//! ranges and the two day fields.

use super::reading::{Reading, interval, zone};
use crate::schedule::cron::field::{Dialect, Fault, Field, Unit, is_hashed, number};
use crate::schedule::cron::fields::{Fields, WeekDays};
use crate::schedule::cron::parse;
use crate::schedule::text::quoted;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grammar {
    Spring,
    Hangfire,
    Kubernetes,
}

pub(super) fn read(source: &str, grammar: Grammar) -> Result<Reading, Fault<'_>> {
    let prefixed = parse::split_zone(source).filter(|_| grammar == Grammar::Kubernetes);
    let (zone, source) = match prefixed {
        Some((name, rest)) => (Some(zone(name)?), rest),
        None => (None, source),
    };
    let is_macro = |name: &str| grammar == Grammar::Hangfire && source.eq_ignore_ascii_case(name);
    let text = match source.strip_prefix("@every ") {
        Some(length) => return Err(interval(source, length)),
        None if is_macro("@every_second") => "* * * * * *",
        None if is_macro("@every_minute") => "* * * * *",
        None if source.starts_with('@') => parse::expand(source)?,
        None => source,
    };

    let written: Vec<_> = text.split_ascii_whitespace().collect();
    let words = match (&written[..], grammar) {
        (&[a, b, c, d, e], _) if grammar != Grammar::Spring || source.starts_with('@') => {
            ["0", a, b, c, d, e]
        }
        (&[a, b, c, d, e, f], Grammar::Spring | Grammar::Hangfire) => [a, b, c, d, e, f],
        _ => {
            let expected = match grammar {
                Grammar::Spring => "6 fields (second minute hour day month weekday)",
                Grammar::Hangfire => "5 fields, or 6 with the second first",
                Grammar::Kubernetes => "5 fields (minute hour day month weekday)",
            };
            let why = format!("expected {expected}, but found {}", written.len());
            return Err(Fault { piece: source, why });
        }
    };
    let with_seconds = written.len() == 6 || grammar == Grammar::Spring;
    let mut reading = Reading::new(grammar.fields(words)?, with_seconds);
    if grammar == Grammar::Spring && words[3].contains("*/") && words[3] != "*/1" {
        reading.notes.push(format!(
            "the steps of {} count from day 1, as from Spring 5.3 on; earlier releases count from 0",
            quoted(words[3])
        ));
    }
    Ok(Reading { zone, ..reading })
}

impl Grammar {
    fn fields(self, words: [&str; 6]) -> Result<Fields, Fault<'_>> {
        let [second, minute, hour, day, month, weekday] = words;
        let mut fields = Fields::every_second();
        fields.seconds = self.field(Unit::Second, second, |it, text| it.set(text))?;
        fields.minutes = self.field(Unit::Minute, minute, |it, text| it.set(text))?;
        fields.hours = self.field(Unit::Hour, hour, |it, text| it.set(text))? as u32;
        fields.days = self.field(Unit::Day, day, parse::month_days)?;
        fields.months = self.field(Unit::Month, month, |it, text| it.set(text))? as u16;
        // Term by term, because Spring lists last weekdays, which stand alone in our expressions.
        fields.weekdays = self.field(Unit::Weekday, weekday, |field, text| {
            let mut days = WeekDays::default();
            field.each_term(text, |term| parse::add_weekdays(field, term, &mut days))?;
            Ok(days)
        })?;
        let has_star =
            |word: &str| word.split(',').any(|term| matches!(term, "*" | "?" | "*/1" | "?/1"));
        fields.either_day = self == Self::Kubernetes && !has_star(day) && !has_star(weekday);
        Ok(fields)
    }

    /// Rewrites a field into the grammar of five fields, and reads that.
    fn field<T>(
        self,
        unit: Unit,
        word: &str,
        read: impl Fn(Field, &str) -> Result<T, Fault<'_>>,
    ) -> Result<T, Fault<'_>> {
        let field = Field { unit, dialect: Dialect::Unix, seed: 0 };
        let terms = word.split(',').map(|term| self.term(field, term));
        let text = terms.collect::<Result<Vec<_>, _>>()?.join(",");
        read(field, &text).map_err(|fault| Fault { piece: word, why: fault.why })
    }

    fn term(self, field: Field, term: &str) -> Result<String, Fault<'_>> {
        let (range, step) = term.split_at(term.find('/').unwrap_or(term.len()));
        let range = if range == "?" { "*" } else { range };
        let ends = range.split_once('-').unwrap_or((range, range));
        let values = field.value(ends.0).ok().zip(field.value(ends.1).ok());
        if is_hashed(term) {
            return Err(field.fault(term, "the value of H differs from tool to tool; name one"));
        } else if self == Self::Kubernetes && range != "*" {
            field.value(ends.0)?;
            field.value(ends.1)?;
        } else if term.to_ascii_uppercase().starts_with("LW-") {
            return Err(field.fault(term, "this tool has no offset from LW"));
        }

        let (is_weekday, is_range) = (field.unit == Unit::Weekday, range.contains('-'));
        let (first, last) = match (self, values) {
            // Its week runs from Monday to Sunday.
            (Self::Spring, None) if is_weekday && range == "*" => (1, 7),
            (Self::Spring, Some((first, last))) if is_weekday => {
                let last = if last == 0 && number(ends.1).is_none() { 7 } else { last };
                match (is_range, step) {
                    (true, _) => (first % 7, last),
                    (false, "") => (last, last),
                    (false, _) => (last, 7),
                }
            }
            (Self::Kubernetes, Some((7, _) | (_, 7))) if is_weekday => {
                return Err(field.fault(term, "Kubernetes counts weekdays from 0 to 6"));
            }
            (Self::Kubernetes, Some((first, _))) if is_weekday && !is_range && !step.is_empty() => {
                (first, 6)
            }
            (Self::Spring | Self::Kubernetes, Some(values)) if is_range => values,
            _ => return Ok(format!("{range}{step}")),
        };
        if first > last {
            return Err(field.fault(term, "this tool refuses a range that runs backwards"));
        }
        Ok(format!("{first}-{last}{step}"))
    }
}
