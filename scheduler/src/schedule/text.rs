//! Wording shared by descriptions and errors, and serde for types that are stored as text.

use std::fmt::{self, Display};

use jiff::civil::Time;
use serde::de::{Deserializer, Error, Visitor};

use super::ScheduleError;

pub(super) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

#[rustfmt::skip]
pub(super) const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];

/// The most characters of a user's text that an error repeats.
const LONGEST: usize = 80;
/// In bytes. No name is longer, and comparing takes the square of it.
const LONGEST_COMPARED: usize = 200;

/// A user's text as it may appear in an error: quoted, escaped and short.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}

/// How alike two spellings are, from 0 to 1, whatever their case.
pub(super) fn likeness(typed: &str, known: &str) -> f64 {
    let start = |text: &str| text[..text.floor_char_boundary(LONGEST_COMPARED)].to_lowercase();
    let (typed, known) = (start(typed), start(known));
    let longer = typed.chars().count().max(known.chars().count()).max(1);
    1.0 - strsim::osa_distance(&typed, &known) as f64 / longer as f64
}

/// The best of some scored spellings, unless even that is far off.
pub(super) fn likeliest<T>(scored: impl Iterator<Item = (f64, T)>) -> Option<T> {
    let close = scored.filter(|(score, _)| *score >= 0.6);
    close.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, known)| known)
}

/// The known spelling that was probably meant.
pub(crate) fn nearest<T: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    likeliest(known.into_iter().map(|known| (likeness(typed, known.as_ref()), known)))
}

/// "a", "a and b", "a, b and c".
pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// "first", "12th", "last", "second-last".
pub(super) fn ordinal(nth: i16) -> String {
    let size = nth.unsigned_abs();
    let place = match (size, size % 10) {
        (1..=5, _) => ["first", "second", "third", "fourth", "fifth"][usize::from(size) - 1].into(),
        (_, last @ 1..=3) if size / 10 % 10 != 1 => {
            format!("{size}{}", ["st", "nd", "rd"][usize::from(last) - 1])
        }
        _ => format!("{size}th"),
    };
    match nth {
        -1 => "last".into(),
        ..0 => format!("{place}-last"),
        _ => place,
    }
}

/// Names ascending values, with three or more in a row as one range.
pub(super) fn ranges(
    values: impl IntoIterator<Item = u32>,
    dash: &str,
    name: impl Fn(u32) -> String,
) -> Vec<String> {
    let values: Vec<_> = values.into_iter().collect();
    let runs = values.chunk_by(|a, b| a + 1 == *b);
    runs.flat_map(|run| match *run {
        [first, _, .., last] => vec![format!("{}{dash}{}", name(first), name(last))],
        _ => run.iter().map(|&value| name(value)).collect(),
    })
    .collect()
}

/// The positions of the set bits, ascending.
pub(super) fn bits(mask: impl Into<u64>) -> impl DoubleEndedIterator<Item = u32> + Clone {
    let mask = mask.into();
    (0..64).filter(move |bit| mask >> bit & 1 == 1)
}

/// "09:00", or "09:00:30" when the seconds matter.
pub(super) fn clock(time: Time) -> String {
    time.strftime(if time.second() == 0 { "%H:%M" } else { "%H:%M:%S" }).to_string()
}

/// Reads a string and parses it, without copying it.
pub(super) fn deserialize<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &'static str,
    parse: fn(&str) -> Result<T, ScheduleError>,
) -> Result<T, D::Error> {
    struct Text<T>(&'static str, fn(&str) -> Result<T, ScheduleError>);

    impl<T> Visitor<'_> for Text<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            (self.1)(text).map_err(E::custom)
        }
    }

    deserializer.deserialize_str(Text(expected, parse))
}

/// Implements serde through `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($type:ty, $expected:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::schedule::text::deserialize(from, $expected, str::parse)
            }
        }
    };
}
pub(super) use serde_as_text;
