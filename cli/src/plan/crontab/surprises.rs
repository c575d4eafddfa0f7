//! Schedules that work here, but not as their author or cron would have it.

use super::dialect::Dialect;
use super::line::Piece;
use crate::plan::source::Remark;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

struct Field {
    unit: &'static str,
    min: u32,
    /// How many values there are.
    count: u32,
    names: &'static [&'static str],
}

const FIELDS: [Field; 5] = [
    Field { unit: "minutes", min: 0, count: 60, names: &[] },
    Field { unit: "hours", min: 0, count: 24, names: &[] },
    Field { unit: "days", min: 1, count: 31, names: &[] },
    Field { unit: "months", min: 1, count: 12, names: &MONTHS },
    Field { unit: "weekdays", min: 0, count: 7, names: &WEEKDAYS },
];

/// The warnings for a schedule that has been parsed, and which `meaning` describes.
pub(super) fn find(
    schedule: Piece,
    dialect: Option<Dialect>,
    meaning: impl Fn() -> String,
) -> Vec<Remark> {
    let mut found = Vec::new();
    let mut rest = match schedule.words().count() {
        1 => return found,
        7 => schedule.split_words(1).1,
        _ => schedule,
    };
    for field in &FIELDS {
        let word;
        (word, rest) = rest.split_words(1);
        if let Some(message) = word.text.split(',').find_map(|term| field.surprise(term, dialect)) {
            found.push(word.remark(message).help(format!("here the line fires {}", meaning())));
        }
    }
    found
}

impl Field {
    fn surprise(&self, term: &str, dialect: Option<Dialect>) -> Option<String> {
        let (range, step) = term.split_once('/').unwrap_or((term, ""));
        let ends = range.split_once('-').and_then(|(a, b)| self.value(a).zip(self.value(b)));
        let is_plain = range == "*" || ends.is_some() || self.value(range).is_some();
        // `*/60` is a usual way to say "hourly", and does.
        let longest_step = ends.filter(|(a, b)| a <= b).map_or(self.count, |(a, b)| b - a + 1);

        if !step.is_empty() && step.parse().map_or(true, |step: u32| step > longest_step) {
            let unit = self.unit;
            Some(format!(
                "the step in `{term}` does not fit: steps start again with their field, \
                 so it does not mean every {step} {unit}"
            ))
        } else if !Dialect::is_cronies(dialect) || range.contains('~') {
            None
        } else if ends.is_some_and(|(first, last)| first > last) {
            Some(format!("cron would never run `{term}`: its ranges do not wrap around"))
        } else if !is_plain {
            Some(format!("cron would never run this line: it does not know `{term}`"))
        } else if !step.is_empty() && range != "*" && ends.is_none() {
            Some(format!("cron would never run `{term}`: its steps follow `*` or a range"))
        } else {
            None
        }
    }

    fn value(&self, text: &str) -> Option<u32> {
        let is_name = text.chars().all(|c| c.is_ascii_alphabetic())
            && (text.len() != 4 || !text.ends_with(['L', 'l']));
        let begins = |name: &&str| text.get(..3).is_some_and(|it| it.eq_ignore_ascii_case(name));
        let named = || Some(self.min + self.names.iter().position(begins)? as u32);
        if is_name { named() } else { text.parse().ok().filter(|_| !text.starts_with('+')) }
    }
}
