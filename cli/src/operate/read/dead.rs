//! Listing and showing dead letters.

use campanile::RunId;
use campanile::inspect::{DeadFilter, DeadLetter, WallClock};

use super::listing::{Extent, Row};
use crate::error::Result;
use crate::operate::input::When;
use crate::operate::session::Session;
use crate::operate::view::{Cell, Column, TimeColumns};

#[derive(clap::Args)]
#[group(id = "filter")]
pub(crate) struct Filter {
    /// Only those of this job
    #[arg(long, value_name = "KEY")]
    job: Option<String>,

    /// Only those of this group
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    /// Only those of this kind
    #[arg(long)]
    kind: Option<String>,

    /// Only those in this batch
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,

    /// Only those whose id, kind, arguments, errors or output contain this, in any case
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,

    /// Only those that died at or after this instant, such as '2h ago'
    #[arg(long, value_name = "INSTANT", allow_hyphen_values = true)]
    since: Option<When>,

    /// Only those that died at or before this instant
    #[arg(long, value_name = "INSTANT", allow_hyphen_values = true)]
    until: Option<When>,
}

impl Filter {
    pub(crate) fn on(self, clock: &WallClock) -> Result<DeadFilter> {
        let Self { job, group, kind, batch, search, since, until } = self;
        let (since, until) = (When::maybe(since, clock)?, When::maybe(until, clock)?);
        Ok(DeadFilter::default()
            .job(job.as_deref())
            .group(group.as_deref())
            .kind(kind.as_deref())
            .batch(batch.as_deref())
            .search(search.as_deref())
            .since(since)
            .until(until))
    }
}

#[derive(clap::Args)]
pub(crate) struct List {
    #[command(flatten)]
    filter: Filter,

    #[command(flatten)]
    extent: Extent,
}

impl List {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let filter = self.filter.on(&cx.clock)?;
        self.extent.list(cx, async |client, page| client.dead_letters(&filter, page).await).await
    }
}

impl Row for DeadLetter {
    const PLURAL: &str = "dead letters";

    fn columns(clock: &WallClock) -> Vec<Column> {
        let [died, age] = clock.columns("DIED");
        vec![
            Column::new("DEAD LETTER"),
            died.spare(2),
            age.spare(1),
            Column::new("TRIES").right().spare(3),
            Column::new("LAST ERROR").prose(),
        ]
    }

    fn cells(&self, clock: &WallClock) -> Vec<Cell> {
        let [died, age] = clock.cells(self.died_at);
        let error = Cell::summary(self.problem.as_ref().or(self.errors.last()).map(String::as_str));
        vec![Cell::new(&self.id), died, age, Cell::new(self.attempts), error]
    }
}

pub(crate) async fn show(cx: &mut Session, id: &RunId) -> Result {
    let letter = cx.client.dead_letter(id).await?;
    cx.show(&letter, |it, clock, fields| {
        fields
            .text("Dead letter", &it.id)
            .maybe("Problem", it.problem.as_ref())
            .maybe("Died", it.died_at.map(|at| clock.full(at)))
            .maybe("Scheduled", it.scheduled_at.map(|at| clock.full(at)))
            .maybe("Trigger", it.trigger.as_ref())
            .maybe("Kind", it.kind.as_ref())
            .maybe("Arguments", it.args.as_ref())
            .text("Attempts", it.attempts)
            .text("Errors", it.errors.join("\n"));
    })
}
