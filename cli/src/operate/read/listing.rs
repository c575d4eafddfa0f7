//! Listings: a table for people, or one JSON array, streamed a page at a time.

use std::fmt::{Debug, Display};
use std::io::Write;
use std::str::FromStr;

use campanile::Client;
use campanile::inspect::{Listing, Paging, WallClock};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use crate::error::Result;
use crate::operate::session::{Session, json_text};
use crate::operate::view::{Cell, Column, Table};

/// Something that is listed.
pub(crate) trait Row: Serialize {
    /// What several of them are called.
    const PLURAL: &str;

    fn columns(clock: &WallClock) -> Vec<Column>;

    /// One for each column.
    fn cells(&self, clock: &WallClock) -> Vec<Cell>;
}

#[derive(clap::Args)]
pub(crate) struct Extent {
    /// List at most this many [default: 50 in a table, every match with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,

    /// List every match
    #[arg(long, short, conflicts_with = "limit")]
    all: bool,
}

impl Extent {
    /// Lists what `fetch` gives, page by page.
    pub(crate) async fn list<T: Row>(
        &self,
        cx: &mut Session,
        fetch: impl AsyncFn(&Client, &Paging) -> campanile::Result<Listing<T>>,
    ) -> Result {
        let (most, mut paging) = (self.most(cx), Paging::default());
        let mut printer = Printer::new(cx);
        while printer.count < most {
            let wanted = most - printer.count;
            paging.limit = Some(wanted);
            let page = fetch(&cx.client, &paging).await?;
            page.unreadable.iter().try_for_each(|problem| cx.hint(problem))?;
            page.items.into_iter().take(wanted).try_for_each(|item| printer.add(cx, item))?;
            paging.cursor = page.next;
            if paging.cursor.is_none() {
                break;
            }
        }
        printer.finish(cx, paging.cursor.is_some() && self.limit.is_none())
    }

    /// Lists what is already at hand.
    pub(crate) fn list_these<T: Row>(&self, cx: &mut Session, items: Vec<T>) -> Result {
        let (most, mut printer) = (self.most(cx), Printer::new(cx));
        let more = items.len() > most && self.limit.is_none();
        items.into_iter().take(most).try_for_each(|item| printer.add(cx, item))?;
        printer.finish(cx, more)
    }

    fn most(&self, cx: &Session) -> usize {
        self.limit.unwrap_or(if self.all || cx.json { usize::MAX } else { Paging::USUAL })
    }
}

pub(super) struct Printer<T> {
    table: Table,
    /// Held back so that the columns can be fitted to them.
    waiting: Vec<T>,
    count: usize,
}

impl<T: Row> Printer<T> {
    pub(super) fn new(cx: &Session) -> Self {
        Self { table: Table::new(T::columns(&cx.clock), cx.width), waiting: Vec::new(), count: 0 }
    }

    pub(super) fn add(&mut self, cx: &mut Session, item: T) -> Result {
        self.count += 1;
        if cx.json {
            let lead = if self.count == 1 { '[' } else { ',' };
            return Ok(write!(cx.out, "{lead}\n  {}", json_text(&serde_json::to_string(&item)?))?);
        }
        if self.waiting.len() == Paging::MOST {
            self.write_rows(cx, true)?;
        }
        self.waiting.push(item);
        Ok(())
    }

    /// A listing that fails is never finished, so that no script takes a part of it for the whole.
    pub(super) fn finish(mut self, cx: &mut Session, cut_short: bool) -> Result {
        if cx.json {
            return Ok(writeln!(cx.out, "{}", if self.count == 0 { "[]" } else { "\n]" })?);
        }
        self.write_rows(cx, false)?;
        match self.count {
            0 => cx.hint(format!("No {}.", T::PLURAL)),
            n if cut_short => cx.hint(format!("The first {n}. For more, add --limit N or --all.")),
            _ => Ok(()),
        }
    }

    fn write_rows(&mut self, cx: &mut Session, more: bool) -> Result {
        let rows = self.waiting.drain(..).map(|item| item.cells(&cx.clock)).collect();
        Ok(self.table.write(&mut cx.out, rows, more)?)
    }
}

/// Parses one of the library's named values, so that help and completions list them.
pub(crate) fn one_of<T>(all: &[T]) -> impl TypedValueParser<Value = T>
where
    T: Display + FromStr<Err: Debug> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(all.iter().map(|value| &*value.to_string().leak()))
        .map(|name| name.parse().expect("each value parses from its own name"))
}
