//! Tables that fit the terminal, and can be written a page at a time.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};

use super::Cell;
use crate::terminal::BOLD;

const GAP: usize = 2;
/// Prose is cut to this before any column is left out for it.
const SHORTEST_PROSE: usize = 12;

pub(crate) struct Column {
    title: Cell,
    /// Columns get room in the order of this number. Those with 0 are always shown.
    spare: u8,
    prose: bool,
    right: bool,
}

impl Column {
    /// A column that is always shown whole, so that a key can be copied from it.
    pub(crate) fn new(title: impl Display) -> Self {
        Self { title: Cell::new(title).styled(BOLD), spare: 0, prose: false, right: false }
    }

    /// May be left out. The higher the rank, the sooner.
    pub(crate) fn spare(self, rank: u8) -> Self {
        Self { spare: rank, ..self }
    }

    /// May be cut short.
    pub(crate) fn prose(self) -> Self {
        Self { prose: true, ..self }
    }

    pub(crate) fn right(self) -> Self {
        Self { right: true, ..self }
    }
}

pub(crate) struct Table {
    columns: Vec<Column>,
    room: Option<usize>,
    /// Chosen for the first rows. A column that is left out has none.
    widths: Option<Vec<Option<usize>>>,
}

impl Table {
    pub(crate) fn new(columns: Vec<Column>, room: Option<usize>) -> Self {
        Self { columns, room, widths: None }
    }

    /// Writes rows, after the titles if they are the first. Unless `more` rows may follow, columns
    /// with nothing in them are left out.
    pub(crate) fn write(
        &mut self,
        out: &mut impl Write,
        rows: Vec<Vec<Cell>>,
        more: bool,
    ) -> io::Result<()> {
        if self.widths.is_none() && !rows.is_empty() {
            self.widths = Some(self.fit(&rows, more));
            self.write_row(out, self.columns.iter().map(|column| column.title.clone()).collect())?;
        }
        rows.into_iter().try_for_each(|row| self.write_row(out, row))
    }

    fn fit(&self, rows: &[Vec<Cell>], more: bool) -> Vec<Option<usize>> {
        let natural = |(index, column): (usize, &Column)| {
            let widest = rows.iter().map(|row| row[index].width()).max().unwrap_or(0);
            (more || widest > 0).then(|| widest.max(column.title.width()))
        };
        let natural: Vec<_> = self.columns.iter().enumerate().map(natural).collect();
        let Some(room) = self.room else { return natural };
        let mut widths = vec![None; natural.len()];
        for rank in self.columns.iter().map(|column| column.spare).collect::<BTreeSet<_>>() {
            let mut tried = widths.clone();
            for index in (0..tried.len()).filter(|&index| self.columns[index].spare == rank) {
                tried[index] = natural[index];
            }
            if rank == 0 || total(&self.shrunk(tried.clone(), room)) <= room {
                widths = tried;
            }
        }
        self.shrunk(widths, room)
    }

    /// Narrows the prose columns, always the widest, until all fit or none can give more.
    fn shrunk(&self, mut widths: Vec<Option<usize>>, room: usize) -> Vec<Option<usize>> {
        while total(&widths) > room {
            let prose = widths.iter_mut().zip(&self.columns).filter(|(_, column)| column.prose);
            match prose.filter_map(|(width, _)| width.as_mut()).max() {
                Some(width) if *width > SHORTEST_PROSE => *width -= 1,
                _ => break,
            }
        }
        widths
    }

    fn write_row(&self, out: &mut impl Write, row: Vec<Cell>) -> io::Result<()> {
        // Blanks are held back until text follows them, so that no line ends in any.
        let mut blanks = 0;
        for ((cell, column), width) in
            row.into_iter().zip(&self.columns).zip(self.widths.iter().flatten())
        {
            let Some(width) = *width else { continue };
            let cell = if column.prose && self.room.is_some() { cell.clipped(width) } else { cell };
            let padding = width.saturating_sub(cell.width());
            let (before, after) = if column.right { (padding, 0) } else { (0, padding) };
            blanks += before;
            if cell.width() > 0 {
                write!(out, "{:blanks$}{cell}", "")?;
                blanks = 0;
            }
            blanks += after + GAP;
        }
        writeln!(out)
    }
}

fn total(widths: &[Option<usize>]) -> usize {
    widths.iter().flatten().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(room: Option<usize>) -> String {
        let columns = vec![
            Column::new("KEY"),
            Column::new("EMPTY"),
            Column::new("NODE").spare(1),
            Column::new("NOTE").prose(),
        ];
        let row = ["ops/backup", "", "alpha", "the disk is full, and has been for days"];
        let mut out = anstream::StripStream::new(Vec::new());
        Table::new(columns, room).write(&mut out, vec![row.map(Cell::new).into()], false).unwrap();
        String::from_utf8(out.into_inner()).unwrap().lines().last().unwrap().into()
    }

    #[test]
    fn prose_is_cut_before_a_column_goes_and_a_key_never_is() {
        assert_eq!(drawn(None), "ops/backup  alpha  the disk is full, and has been for days");
        assert_eq!(drawn(Some(40)), "ops/backup  alpha  the disk is full, an…");
        assert_eq!(drawn(Some(30)), "ops/backup  the disk is full,…");
        assert_eq!(drawn(Some(5)), "ops/backup  the disk is…");
    }
}
