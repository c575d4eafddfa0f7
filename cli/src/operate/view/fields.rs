//! One thing, as labels with values.

use std::fmt::Display;
use std::io::{self, Write};

use super::{Cell, write_wrapped};
use crate::terminal::BOLD;

#[derive(Default)]
pub(crate) struct Fields(Vec<(String, Cell)>);

impl Fields {
    /// Adds a field, unless its value is empty.
    pub(crate) fn cell(&mut self, label: &str, value: Cell) -> &mut Self {
        self.list(label, [value])
    }

    /// Adds a field, with each line of its value on a line of its own.
    pub(crate) fn text(&mut self, label: &str, value: impl Display) -> &mut Self {
        self.list(label, value.to_string().lines().map(Cell::new))
    }

    pub(crate) fn maybe(&mut self, label: &str, value: Option<impl Display>) -> &mut Self {
        self.text(label, value.map(|value| value.to_string()).unwrap_or_default())
    }

    /// Adds values below one another, with the label beside the first.
    pub(crate) fn list(
        &mut self,
        label: &str,
        values: impl IntoIterator<Item = Cell>,
    ) -> &mut Self {
        let labels = std::iter::once(label.into()).chain(std::iter::repeat(String::new()));
        self.0.extend(labels.zip(values.into_iter().filter(|value| value.width() > 0)));
        self
    }

    pub(crate) fn write(&self, out: &mut impl Write, width: Option<usize>) -> io::Result<()> {
        let indent = self.0.iter().map(|(label, _)| label.len() + 2).max().unwrap_or(0);
        for (label, value) in &self.0 {
            write!(out, "{BOLD}{label:indent$}{BOLD:#}")?;
            write_wrapped(out, value, indent, width)?;
        }
        Ok(())
    }
}
