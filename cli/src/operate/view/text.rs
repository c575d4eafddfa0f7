//! Pieces of text that are safe to print.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, Write};

use clap::builder::styling::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::terminal::{DIM, safe};

/// One line of text with a style. Whatever it is made from, it holds no control characters.
#[derive(Clone, Default)]
pub(crate) struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub(crate) fn new(text: impl Display) -> Self {
        Self { text: safe(&text.to_string()).into(), style: Style::new() }
    }

    /// Empty if there is no value.
    pub(crate) fn maybe(text: Option<impl Display>) -> Self {
        text.map(Self::new).unwrap_or_default()
    }

    /// The first line of a message that may have many.
    pub(crate) fn summary(text: Option<&str>) -> Self {
        Self::maybe(text.and_then(|text| text.lines().next()))
    }

    pub(crate) fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    pub(crate) fn dim(self) -> Self {
        self.styled(DIM)
    }

    pub(super) fn width(&self) -> usize {
        self.text.width()
    }

    /// No wider than `room`, with an ellipsis where it was cut.
    pub(super) fn clipped(self, room: usize) -> Self {
        if self.width() <= room {
            return self;
        }
        let mut used = 0;
        let fits = |c: &char| {
            used += c.width().unwrap_or(0);
            used < room
        };
        Self { text: self.text.chars().take_while(fits).chain(['…']).collect(), ..self }
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { text, style } = self;
        write!(f, "{style}{text}{style:#}")
    }
}

/// Writes a cell whose first line starts at column `indent`, and so do any further ones.
pub(crate) fn write_wrapped(
    out: &mut impl Write,
    cell: &Cell,
    indent: usize,
    width: Option<usize>,
) -> io::Result<()> {
    let (style, mut column) = (cell.style, indent);
    write!(out, "{style}")?;
    for (index, word) in cell.text.split(' ').enumerate() {
        if index > 0 && width.is_some_and(|width| column + 1 + word.width() > width) {
            write!(out, "\n{:indent$}", "")?;
            column = indent;
        } else if index > 0 {
            write!(out, " ")?;
            column += 1;
        }
        write!(out, "{word}")?;
        column += word.width();
    }
    writeln!(out, "{style:#}")
}

/// Such as `1 run` and `2 runs`.
pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// A key as one word of a command that someone may paste into a shell.
pub(crate) fn quoted(key: &str) -> Cow<'_, str> {
    match key.chars().all(|c| c.is_alphanumeric() || "-_./@:".contains(c)) {
        true => key.into(),
        false => format!("'{}'", key.replace('\'', r"'\''")).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_count_double_when_cut() {
        assert_eq!(Cell::new("日本語の報告").clipped(6).text, "日本…");
    }

    #[test]
    fn a_key_in_a_suggested_command_stays_one_word() {
        assert_eq!(quoted("ops/backup"), "ops/backup");
        assert_eq!(quoted("it's $(late)"), r"'it'\''s $(late)'");
    }
}
