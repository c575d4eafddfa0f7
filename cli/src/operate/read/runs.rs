//! Listing and showing runs.

use std::io::Write;

use campanile::inspect::{Paging, RunDetail, RunFilter, RunInfo, WallClock, rough_duration};
use campanile::{Exit, Outcome, Progress, RunId};
use jiff::Timestamp;

use super::listing::{Extent, Row, one_of};
use crate::error::{Error, Result};
use crate::operate::input::When;
use crate::operate::session::Session;
use crate::operate::view::{self, Cell, Column, Fields, TimeColumns, quoted};
use crate::terminal::{BOLD, safe_lines};

#[derive(clap::Args)]
pub(crate) struct List {
    /// Only those of this job
    #[arg(value_name = "JOB", conflicts_with = "job")]
    key: Option<String>,

    /// The same as JOB
    #[arg(long, value_name = "KEY")]
    job: Option<String>,

    /// Only those of jobs of this kind
    #[arg(long)]
    kind: Option<String>,

    /// Only those of jobs in this group
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    /// Only those that this trigger started
    #[arg(long, value_name = "KEY")]
    trigger: Option<String>,

    /// Only those on the node of this name
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// Only those with this outcome
    #[arg(long, value_parser = one_of(Outcome::ALL))]
    outcome: Option<Outcome>,

    /// Only those that failed, timed out or were interrupted
    #[arg(long)]
    failed: bool,

    /// Only those whose end was recorded at or after this instant, such as '2h ago'
    #[arg(long, value_name = "INSTANT", allow_hyphen_values = true)]
    since: Option<When>,

    /// Only those whose end was recorded at or before this instant
    #[arg(long, value_name = "INSTANT", allow_hyphen_values = true)]
    until: Option<When>,

    /// Only those that were running or fell due at some moment from this instant on
    #[arg(long, value_name = "INSTANT", allow_hyphen_values = true)]
    covering_from: Option<When>,

    /// Only those that were running or fell due at some moment up to this instant
    #[arg(long, value_name = "INSTANT", allow_hyphen_values = true)]
    covering_until: Option<When>,

    #[command(flatten)]
    extent: Extent,
}

impl List {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let Self { key, job, trigger, node, outcome, failed, since, until, extent, .. } = self;
        let (since, until) = (When::maybe(since, &cx.clock)?, When::maybe(until, &cx.clock)?);
        let filter = RunFilter::default()
            .job(key.or(job).as_deref())
            .kind(self.kind.as_deref())
            .group(self.group.as_deref())
            .trigger(trigger.as_deref())
            .node(node.as_deref())
            .outcome(outcome)
            .failed(failed)
            .since(since)
            .until(until)
            .covering_from(When::maybe(self.covering_from, &cx.clock)?)
            .covering_until(When::maybe(self.covering_until, &cx.clock)?);
        // History outlives its job, so an unknown key is no error. But it is mostly a slip.
        if let Some(job) = filter.job.as_ref().filter(|_| !cx.json)
            && let Err(missing @ campanile::Error::NotFound { .. }) = cx.client.job(job).await
        {
            cx.hint(format!("Note: {}", cx.client.suggest(missing).await))?;
        }
        extent.list(cx, async |client, page| client.runs(&filter, page).await).await
    }
}

impl Row for RunInfo {
    const PLURAL: &str = "runs";

    fn columns(clock: &WallClock) -> Vec<Column> {
        let [start, age] = clock.columns("START");
        vec![
            Column::new("RUN"),
            Column::new("OUTCOME"),
            start,
            age.spare(1),
            Column::new("TOOK").right().spare(3),
            Column::new("NODE").spare(2),
            Column::new("NOTE").prose().spare(4),
        ]
    }

    fn cells(&self, clock: &WallClock) -> Vec<Cell> {
        let [start, age] = clock.cells(self.started_at.or(Some(self.scheduled_at)));
        let apart = |at: Timestamp| at.duration_since(self.scheduled_at).as_secs() > 0;
        let [due, _] = clock.cells(Some(self.scheduled_at));
        let note = [
            self.last_seen_at.map(|_| "its node is gone".into()),
            self.stopping.then(|| "stopping".into()),
            self.progress.as_ref().map(progress),
            self.stretch.filter(|it| it.first != it.last).map(|it| match it.count {
                Some(count) => format!("{count} fires"),
                None => "many fires".into(),
            }),
            self.error.as_deref().and_then(|error| error.lines().next()).map(Into::into),
            (self.attempt > 1).then(|| format!("attempt {}", self.attempt)),
            self.started_at.is_some_and(apart).then(|| format!("due {due}")),
        ];
        vec![
            Cell::new(&self.id),
            view::outcome(self.outcome),
            start,
            age,
            Cell::maybe(self.duration.map(|took| rough_duration(took.0))),
            Cell::maybe(self.node.as_ref()),
            Cell::new(note.into_iter().flatten().collect::<Vec<_>>().join("; ")),
        ]
    }
}

/// Such as `backup@17 on alpha for 5m`.
pub(super) fn in_progress(run: &RunInfo) -> Cell {
    let node = run.node.as_deref().unwrap_or("a node");
    let Some(so_far) = run.duration else {
        return Cell::new(format!("{} was lost with {node}, and waits to be taken over", run.id));
    };
    let done = run.progress.as_ref().map(|it| format!(", {}", progress(it))).unwrap_or_default();
    Cell::new(format!("{} on {node} for {}{done}", run.id, rough_duration(so_far.0)))
}

fn progress(Progress { done, total, message, .. }: &Progress) -> String {
    format!("{done}/{total} {message}").trim_end().into()
}

/// The run with this id or, given a job's key, that job's latest.
pub(crate) async fn find(cx: &Session, name: &str) -> Result<RunDetail> {
    let by_id = match name.parse::<RunId>() {
        Ok(id) => match cx.client.run(&id).await {
            // A job's key may look like a run's id.
            Err(missing @ campanile::Error::NotFound { .. }) => Some(missing),
            found => return Ok(found?),
        },
        Err(_) => None,
    };
    let filter = RunFilter::default().job(name);
    match (first(cx, &filter, |run| run.started_at.is_some()).await, by_id) {
        (Ok(Some(run)), _) => Ok(cx.client.run(&run.id).await?),
        (_, Some(missing)) => Err(missing.into()),
        (Err(error), None) => Err(error),
        (Ok(None), None) => {
            cx.client.job(name).await?;
            Err(Error::failed(format!("history holds no run of job {name:?}")))
        }
    }
}

/// The latest run that passes the filter and is `wanted`.
pub(crate) async fn first(
    cx: &Session,
    filter: &RunFilter,
    wanted: impl Fn(&RunInfo) -> bool,
) -> Result<Option<RunInfo>> {
    let mut paging = Paging::first(10);
    loop {
        let page = cx.client.runs(filter, &paging).await?;
        let found = page.items.into_iter().find(&wanted);
        if found.is_some() || page.next.is_none() {
            return Ok(found);
        }
        paging = Paging::default().limit(Paging::MOST).cursor(page.next.as_deref());
    }
}

pub(crate) async fn show(cx: &mut Session, name: &str) -> Result {
    let detail = find(cx, name).await?;
    cx.show(&detail, describe)?;
    if !cx.json && !detail.output.is_empty() {
        let output = detail.output.replace("\r\n", "\n");
        writeln!(cx.out, "\n{BOLD}Output{BOLD:#}\n{}", safe_lines(output.trim_end_matches('\n')))?;
    }
    if !cx.json && detail.run.dead_letter {
        let id = detail.run.id.to_string();
        cx.suggest(format!(
            "It became a dead letter. Retry: campanile dead retry {}",
            quoted(&id)
        ))?;
    }
    Ok(())
}

fn describe(detail: &RunDetail, clock: &WallClock, fields: &mut Fields) {
    let (it, error) = (&detail.run, detail.run.error.as_deref().unwrap_or_default());
    let started = |at| match it.lateness {
        Some(late) => format!("{}, {} late", clock.full(at), rough_duration(late.0)),
        None => clock.full(at),
    };
    let exit = |exit| match exit {
        Exit::Code(code) => format!("status {code}"),
        Exit::Signal(signal) => format!("signal {signal}"),
        Exit::Http(status) => format!("HTTP {status}"),
        other => format!("{other:?}"),
    };
    let cause = match &it.trigger {
        Some(trigger) => format!("{}, of trigger {trigger:?}", it.cause),
        None => it.cause.to_string(),
    };
    let attempt = |run: &RunInfo| Cell::new(format!("{}: {} {}", run.attempt, run.id, run.outcome));
    let attempts = detail.attempts.iter().filter(|_| detail.attempts.len() > 1).map(attempt);
    fields
        .text("Run", &it.id)
        .cell("Outcome", view::outcome(it.outcome))
        .maybe(if it.outcome.is_failure() { "Error" } else { "Why" }, it.error.as_ref())
        .maybe("Exit", it.exit.map(exit).filter(|exit| !error.ends_with(exit)))
        .maybe("Node last seen", it.last_seen_at.map(|at| clock.full(at)))
        .maybe("Stopping", it.stopping.then_some("it has been told to end"))
        .maybe("Progress", it.progress.as_ref().map(progress))
        .maybe("Next attempt", it.retry_at.map(|at| clock.full(at)))
        .text("Scheduled", clock.full(it.scheduled_at))
        .maybe("Moved from", it.nominal_at.map(|at| clock.full(at)))
        .maybe("Started", it.started_at.map(started))
        .maybe("Ended", it.ended_at.map(|at| clock.full(at)))
        .maybe("Took", it.duration.map(|took| rough_duration(took.0)))
        .maybe("Node", it.node.as_ref())
        .text("Cause", cause)
        .list("Attempts", attempts)
        .maybe("Kind", detail.kind.as_ref())
        .maybe("Arguments", detail.args.as_ref())
        .maybe("Result", detail.result.as_ref())
        .maybe("Idempotency", detail.idempotency_key);
}
