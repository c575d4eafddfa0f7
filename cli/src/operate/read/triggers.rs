//! Listing and showing triggers.

use campanile::inspect::{TriggerDetail, TriggerFilter, TriggerInfo, TriggerState, WallClock};

use super::listing::{Extent, Row, one_of};
use super::words;
use crate::error::Result;
use crate::operate::session::Session;
use crate::operate::view::{BAD, BUSY, Cell, Column, Fields, GOOD, ODD, TimeColumns};
use crate::terminal::DIM;

const COMING_FIRES: usize = 5;

#[derive(clap::Args)]
pub(crate) struct List {
    /// Only those whose key, kind, description or schedule contains this, in any case
    search: Option<String>,

    /// Only those of this group
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    /// Only those whose key starts with this
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,

    /// Only those of this job
    #[arg(long, value_name = "KEY")]
    job: Option<String>,

    /// Only those that follow this calendar
    #[arg(long, value_name = "NAME")]
    calendar: Option<String>,

    /// Only those in this state
    #[arg(long, value_parser = one_of(TriggerState::ALL))]
    state: Option<TriggerState>,

    /// Only those whose job's last run failed
    #[arg(long)]
    failing: bool,

    #[command(flatten)]
    extent: Extent,
}

impl List {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let Self { search, group, prefix, job, calendar, state, failing, extent } = self;
        let filter = TriggerFilter::default()
            .search(search.as_deref())
            .group(group.as_deref())
            .prefix(prefix.as_deref())
            .job(job.as_deref())
            .calendar(calendar.as_deref())
            .state(state)
            .failing(failing);
        extent.list(cx, async |client, page| client.triggers(&filter, page).await).await
    }
}

impl Row for TriggerInfo {
    const PLURAL: &str = "triggers";

    fn columns(clock: &WallClock) -> Vec<Column> {
        let [next, distance] = clock.columns("NEXT");
        vec![
            Column::new("TRIGGER"),
            Column::new("STATE"),
            next,
            distance,
            Column::new("RECENT").right().spare(1),
            Column::new("SCHEDULE").prose().spare(2),
        ]
    }

    fn cells(&self, clock: &WallClock) -> Vec<Cell> {
        let [next, distance] = clock.cells(self.next_fire_at);
        let schedule = Cell::new(self.problem.as_ref().unwrap_or(&self.schedule));
        let recent = words::marks(&self.recent, 5);
        vec![Cell::new(&self.key), state(self.state), next, distance, recent, schedule]
    }
}

fn state(state: TriggerState) -> Cell {
    Cell::new(state).styled(match state {
        TriggerState::Active => GOOD,
        TriggerState::Running => BUSY,
        TriggerState::Overdue | TriggerState::Unreadable => BAD,
        TriggerState::Finished => DIM,
        _ => ODD,
    })
}

pub(crate) async fn show(cx: &mut Session, key: &str) -> Result {
    let detail = cx.client.trigger(key, COMING_FIRES).await?;
    cx.show(&detail, describe)
}

fn describe(detail: &TriggerDetail, clock: &WallClock, fields: &mut Fields) {
    let it = &detail.trigger;
    let coming = detail
        .coming
        .iter()
        .filter(|fire| Some(fire.due) != it.next_fire_at || fire.remark().is_some());
    let coming = coming.map(|fire| match fire.remark() {
        Some(note) => Cell::new(format!("{}: {note}", clock.full(fire.due))),
        None => Cell::new(clock.full(fire.due)),
    });
    fields
        .text("Trigger", &it.key)
        .maybe("Description", it.options.description.as_ref())
        .cell("State", state(it.state))
        .maybe("Problem", it.problem.as_ref())
        .maybe("Paused", it.pause.as_ref().map(|pause| words::pause(pause, clock)))
        .text("Schedule", &it.schedule)
        .maybe("Next fire", it.next_fire_at.map(|at| clock.full(at)))
        .list("Coming", coming)
        .maybe("Last fire", it.last_fire_at.map(|at| clock.full(at)))
        .maybe("Last success", it.last_success_at.map(|at| clock.full(at)))
        .cell("Recent", words::marks(&it.recent, usize::MAX))
        .text("Job", &it.job)
        .maybe("Kind", it.kind.as_ref())
        .maybe("Arguments", it.options.args.as_ref())
        .list("Options", words::options(&it.options))
        .text("Source", words::source(it.declared, &detail.declared_by));
}
