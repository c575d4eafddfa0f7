//! `campanile agenda`: what fires in the coming hours.

use std::time::Duration;

use campanile::inspect::{AgendaEntry, AgendaFilter, WallClock};
use campanile::schedule::parse_duration;

use super::listing::{Printer, Row};
use crate::error::Result;
use crate::operate::input::When;
use crate::operate::session::Session;
use crate::operate::view::{Cell, Column, TimeColumns};

/// So that a trigger that fires every minute does not hide the nightly ones.
const PER_TRIGGER_IN_A_TABLE: usize = 3;
const MOST: u16 = 5000;

#[derive(clap::Args)]
pub(crate) struct AgendaArgs {
    /// How far ahead to look
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = parse_duration)]
    within: Duration,

    /// Look ahead to this instant instead, such as 09:00
    #[arg(long, value_name = "INSTANT", conflicts_with = "within")]
    until: Option<When>,

    /// Only the triggers of this group
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    /// List at most this many fires, up to 5000 [default: 200 in a table, 5000 with --json]
    #[arg(long, short = 'n', value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST)))]
    limit: Option<u16>,

    /// List at most this many fires of each trigger [default: 3 in a table, all with --json]
    #[arg(long, value_name = "N")]
    per_trigger: Option<usize>,
}

impl AgendaArgs {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let thinned = !cx.json && self.per_trigger.is_none();
        let filter = AgendaFilter::default()
            .until(self.until.unwrap_or(When::In(self.within)).on(&cx.clock)?)
            .group(self.group.as_deref())
            .limit(self.limit.or(cx.json.then_some(MOST)).map(usize::from))
            .per_trigger(self.per_trigger.or(thinned.then_some(PER_TRIGGER_IN_A_TABLE)));
        let agenda = cx.client.agenda(&filter).await?;
        let (mut printer, any) = (Printer::new(cx), !agenda.fires.is_empty());
        agenda.fires.into_iter().try_for_each(|fire| printer.add(cx, fire))?;
        printer.finish(cx, false)?;
        if thinned && any {
            let most = PER_TRIGGER_IN_A_TABLE;
            cx.hint(format!("At most {most} of each trigger. For more, add --per-trigger N."))?;
        }
        match agenda.truncated {
            true => cx.hint(format!("More fires follow {}.", cx.clock.full(agenda.until))),
            false => Ok(()),
        }
    }
}

impl Row for AgendaEntry {
    const PLURAL: &str = "fires in that time";

    fn columns(clock: &WallClock) -> Vec<Column> {
        let [due, distance] = clock.columns("DUE");
        let (job, note) = (Column::new("JOB").spare(1), Column::new("NOTE").prose());
        vec![due, distance, Column::new("TRIGGER"), job, note]
    }

    fn cells(&self, clock: &WallClock) -> Vec<Cell> {
        let [due, distance] = clock.cells(Some(self.due_at));
        let job = Cell::maybe(Some(&self.job).filter(|job| **job != self.trigger));
        vec![due, distance, Cell::new(&self.trigger), job, Cell::maybe(self.note.as_ref())]
    }
}
