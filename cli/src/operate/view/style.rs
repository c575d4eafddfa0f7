//! Colours, and the room on the screen.

use std::io::IsTerminal;

use campanile::Outcome;
use clap::builder::styling::{AnsiColor, Style};

use super::text::Cell;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BUSY: Style = AnsiColor::Cyan.on_default();
pub(crate) const ODD: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = crate::terminal::ERROR;

/// How many columns standard output has. A pipe or a file has no limit, so nothing is cut there.
pub(crate) fn width() -> Option<usize> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let out = std::io::stdout();
    let measured = out.is_terminal().then(|| terminal_size::terminal_size_of(&out)).flatten();
    measured.map(|(columns, _)| columns.0.into()).or(asked).filter(|&columns| columns > 0)
}

pub(crate) fn outcome(outcome: Outcome) -> Cell {
    Cell::new(outcome).styled(match outcome {
        Outcome::Succeeded => GOOD,
        Outcome::Running => BUSY,
        _ if outcome.is_failure() => BAD,
        _ => ODD,
    })
}
