//! Listing and showing jobs.

use campanile::inspect::{
    JobDetail, JobFilter, JobInfo, JobOrigin, JobState, TriggerInfo, WaitingStart, WallClock,
};

use super::listing::{Extent, Row, one_of};
use super::{runs, words};
use crate::error::Result;
use crate::operate::session::Session;
use crate::operate::view::{BAD, BUSY, Cell, Column, Fields, GOOD, ODD, PLAIN, TimeColumns};

#[derive(clap::Args)]
pub(crate) struct List {
    /// Only those whose key, kind, description or error contains this, in any case
    search: Option<String>,

    /// Only stored or only enqueued jobs
    #[arg(long, value_parser = one_of(JobOrigin::ALL))]
    origin: Option<JobOrigin>,

    /// Only those of this group
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    /// Only those whose key starts with this
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,

    /// Only those of this kind
    #[arg(long)]
    kind: Option<String>,

    /// Only the members of this batch
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,

    /// Only those in this state
    #[arg(long, value_parser = one_of(JobState::ALL))]
    state: Option<JobState>,

    /// Only those whose last run failed
    #[arg(long)]
    failing: bool,

    #[command(flatten)]
    extent: Extent,
}

impl List {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let Self { search, origin, group, prefix, kind, batch, state, failing, extent } = self;
        let filter = JobFilter::default()
            .search(search.as_deref())
            .origin(origin)
            .group(group.as_deref())
            .prefix(prefix.as_deref())
            .kind(kind.as_deref())
            .batch(batch.as_deref())
            .state(state)
            .failing(failing);
        extent.list(cx, async |client, page| client.jobs(&filter, page).await).await
    }
}

impl Row for JobInfo {
    const PLURAL: &str = "jobs";

    fn columns(clock: &WallClock) -> Vec<Column> {
        let [success, age] = clock.columns("SUCCESS");
        vec![
            Column::new("JOB"),
            Column::new("STATE"),
            Column::new("DUE").spare(1),
            Column::new("RECENT").right().spare(2),
            success.spare(3),
            age.spare(3),
            Column::new("KIND").spare(5),
            Column::new("NOTE").prose().spare(4),
        ]
    }

    fn cells(&self, clock: &WallClock) -> Vec<Cell> {
        let [success, age] = clock.cells(self.last_success_at);
        let note = self.problem.as_ref().or(self.error.as_ref());
        vec![
            Cell::new(&self.key),
            state(self.state),
            Cell::maybe(self.due_at.map(|at| clock.relative(at))),
            words::marks(&self.recent, 5),
            success,
            age,
            Cell::maybe(self.kind.as_ref()),
            Cell::summary(note.or(self.options.description.as_ref()).map(String::as_str)),
        ]
    }
}

fn state(state: JobState) -> Cell {
    Cell::new(state).styled(match state {
        JobState::Idle | JobState::Waiting => PLAIN,
        JobState::Succeeded => GOOD,
        JobState::Running => BUSY,
        JobState::Dead | JobState::Unreadable => BAD,
        _ => ODD,
    })
}

pub(crate) async fn show(cx: &mut Session, key: &str) -> Result {
    let detail = cx.client.job(key).await?;
    cx.show(&detail, describe)
}

fn describe(detail: &JobDetail, clock: &WallClock, fields: &mut Fields) {
    let it = &detail.job;
    let trigger = |TriggerInfo { key, state, schedule, next_fire_at, .. }: &TriggerInfo| {
        let next = next_fire_at.map(|at| format!(", due {}", clock.relative(at)));
        Cell::new(format!("{key} ({state}{}): {schedule}", next.unwrap_or_default()))
    };
    let waiting = |WaitingStart { cause, due_at, attempt, .. }: &WaitingStart| {
        Cell::new(format!("{cause}, attempt {attempt}, due {}", clock.full(*due_at)))
    };
    let stored = it.origin == JobOrigin::Stored;
    fields
        .text("Job", &it.key)
        .maybe("Description", it.options.description.as_ref())
        .cell("State", state(it.state))
        .maybe("Problem", it.problem.as_ref())
        .maybe("Error", it.error.as_ref())
        .maybe("Paused", it.pause.as_ref().map(|pause| words::pause(pause, clock)))
        .maybe("Batch", it.batch.as_ref())
        .maybe("Waits for", (it.waits_for > 0).then(|| format!("{} to end", it.waits_for)))
        .list("Running", detail.runs.iter().map(runs::in_progress))
        .list("Waiting", detail.waiting.iter().map(waiting))
        .list("Triggers", detail.schedules.iter().map(trigger))
        .maybe("Last end", it.last_ended_at.map(|at| clock.full(at)))
        .maybe("Last success", it.last_success_at.map(|at| clock.full(at)))
        .maybe("Success due", it.success_due_at.map(|at| clock.full(at)))
        .cell("Recent", words::marks(&it.recent, usize::MAX))
        .maybe("Kind", it.kind.as_ref())
        .maybe("Arguments", it.args.as_ref())
        .maybe("Result", detail.result.as_ref())
        .maybe("Carried", detail.carried.as_ref())
        .list("Options", words::options(&it.options))
        .maybe("Source", stored.then(|| words::source(it.declared, &detail.declared_by)));
}
