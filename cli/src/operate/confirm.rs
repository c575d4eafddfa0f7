//! Asking before doing what cannot be undone.

use std::io::{self, IsTerminal, Write};

use super::view::Cell;
use crate::error::{Error, Result};
use crate::terminal::BOLD;

/// How many of the things are named.
const SHOWN: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Consent {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    pub(super) fn is_given(&self) -> bool {
        self.yes
    }

    /// Says what `change` will be done, lists the first of its `total` things, and asks.
    pub(super) fn ask(
        &self,
        change: &str,
        things: impl IntoIterator<Item = String>,
        total: usize,
    ) -> Result {
        if self.yes {
            return Ok(());
        }
        let mut err = anstream::stderr();
        writeln!(err, "{}", Cell::new(format!("This will {change}")).styled(BOLD))?;
        for thing in things.into_iter().take(SHOWN) {
            writeln!(err, "  {}", Cell::new(thing))?;
        }
        if total > SHOWN {
            writeln!(err, "  and {} more", total - SHOWN)?;
        }
        if !io::stdin().is_terminal() {
            return Err(Error::invalid("nothing was done: with no terminal to ask on, add --yes"));
        }
        write!(err, "Go ahead? [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Error::failed("nothing was done")),
        }
    }
}
