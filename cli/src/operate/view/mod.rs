//! How results look: tables, lists of fields, times and colours.

mod clock;
mod fields;
mod table;
mod text;

use std::io::IsTerminal;

use campanile::Outcome;
use clap::builder::styling::{AnsiColor, Style};

pub(super) use self::clock::{Clock, span};
pub(super) use self::fields::Fields;
pub(super) use self::table::{Column, Table};
pub(super) use self::text::{Cell, count, quoted, write_wrapped};

pub(super) const PLAIN: Style = Style::new();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BUSY: Style = AnsiColor::Cyan.on_default();
pub(super) const ODD: Style = AnsiColor::Yellow.on_default();
pub(super) const BAD: Style = crate::terminal::ERROR;

/// How many columns standard output has. A pipe or a file has no limit, so nothing is cut there.
pub(super) fn width() -> Option<usize> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let out = std::io::stdout();
    let measured = out.is_terminal().then(|| terminal_size::terminal_size_of(&out)).flatten();
    measured.map(|(columns, _)| columns.0.into()).or(asked).filter(|&columns| columns > 0)
}

pub(super) fn outcome(outcome: Outcome) -> Cell {
    Cell::new(outcome).styled(match outcome {
        Outcome::Succeeded => GOOD,
        Outcome::Running => BUSY,
        _ if outcome.is_failure() => BAD,
        _ => ODD,
    })
}
