//! Past and coming runs along one axis: by node, by job, and how many start at once.

mod layout;

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use axum::response::Response;
use campanile::Cause;
use campanile::inspect::{AgendaEntry, AgendaFilter, Paging, RunFilter, RunInfo};
use jiff::Timestamp;

use self::layout::{Bar, Lane};
use super::chart::{Axis, Tick};
use super::clock::{OnPage, counted, span};
use super::pages::near::near_jobs;
use super::pages::words::breakable;
use super::tone::{Tone, Toned};
use super::view::{View, render};
use crate::problem::{Problem, Result};

const SPANS: [(&str, &str); 4] = [("15", "15m"), ("60", "1h"), ("360", "6h"), ("1440", "24h")];
/// The width is divided into this many parts, so that in an hour each is a minute.
const PARTS: usize = 60;
const MOST_FIRES: usize = 600;
const MOST_JOBS: usize = 60;

#[derive(Template)]
#[template(path = "timeline.html")]
struct Timeline {
    cx: View,
    minutes: i64,
    axis: Axis,
    ticks: Vec<Tick>,
    /// The height of each part's column, and what it says.
    load: Vec<(f64, String)>,
    nodes: Vec<Lane>,
    jobs: Vec<Lane>,
    /// What is left out, as sentences.
    gaps: Vec<String>,
    /// The jobs that may have been meant, if the one that is filtered for has nothing to draw.
    near: Vec<String>,
}

pub(super) async fn page(cx: View) -> Result<Response> {
    let minutes = cx.filter("minutes")?.unwrap_or(60_i64).clamp(1, 7 * 1440);
    let axis = window(cx.instant("at")?.unwrap_or(cx.clock.now), minutes)?;
    let (client, clock, mut gaps) = (&cx.app.client, &cx.clock, Vec::new());

    let (job, group, node) = (cx.given("job"), cx.named("group"), cx.named("node"));
    let failed = cx.asked("outcome") == "failures";
    let filter = RunFilter::default().job(job).group(group).node(node).failed(failed);
    let runs =
        past(&cx, filter.covering_from(axis.from).covering_until(axis.until), &mut gaps).await?;
    let mut fires = Vec::new();
    // A coming fire has no node and no outcome yet.
    if clock.now < axis.until && node.is_none() && !failed {
        let coming = AgendaFilter::default().job(job).group(group).limit(MOST_FIRES);
        let coming = coming.from(axis.from).until(axis.until);
        let agenda = client.agenda(&coming).await?;
        let cut = agenda.truncated.then(|| clock.text(&agenda.until));
        gaps.extend(cut.map(|cut| format!("Coming fires are drawn only as far as {cut}.")));
        fires = agenda.fires;
    }

    let (mut by_node, mut by_job) = (BTreeMap::new(), BTreeMap::new());
    for live in client.nodes().await?.into_iter().filter(|node| node.state.is_alive()) {
        by_node.extend(node.is_none_or(|node| node == live.name).then(|| (live.name, Vec::new())));
    }
    for run in runs {
        let Some(bar) = run_bar(&cx, axis, &run) else { continue };
        run.node.iter().for_each(|node| by_node.entry(node.clone()).or_default().push(bar.clone()));
        by_job.entry(job_lane(&cx, &run)).or_insert_with(Vec::new).push(bar);
    }
    for fire in &fires {
        by_job
            .entry((fire.job.clone(), cx.job(&fire.job)))
            .or_default()
            .push(fire_bar(&cx, axis, fire));
    }
    if by_job.len() > MOST_JOBS {
        gaps.push(format!(
            "Only {MOST_JOBS} of {} have a line, those in trouble first. Filter to see the rest.",
            counted(by_job.len(), "job")
        ));
    }

    let load = load(&cx, axis, &layout::starts(by_job.values().flatten(), PARTS));
    let node =
        |(name, bars): (String, _)| Lane::new(name.clone(), cx.link("runs", "node", name), bars);
    let nodes = by_node.into_iter().map(node).collect();
    let mut jobs = Vec::from_iter(by_job);
    if jobs.len() > MOST_JOBS {
        let lacks = |bars: &[Bar], tone| bars.iter().all(|bar| bar.tone != tone);
        jobs.sort_by_key(|(_, bars)| [Tone::Bad, Tone::Warn, Tone::Busy].map(|it| lacks(bars, it)));
    }
    let near = if jobs.is_empty() { near_jobs(&cx).await? } else { Vec::new() };
    let jobs = jobs
        .into_iter()
        .take(MOST_JOBS)
        .map(|((name, link), bars)| Lane::new(name, link, bars))
        .collect();
    render(Timeline {
        ticks: axis.ticks(clock, 12),
        cx,
        minutes,
        axis,
        load,
        nodes,
        jobs,
        gaps,
        near,
    })
}

/// The runs to draw. Where there are too many, the failures among the rest are still looked for.
async fn past(cx: &View, filter: RunFilter, gaps: &mut Vec<String>) -> Result<Vec<RunInfo>> {
    let (client, most) = (&cx.app.client, Paging::first(Paging::MOST));
    let mut runs = client.runs(&filter, &most).await?;
    if runs.next.is_none() {
        return Ok(runs.items);
    }
    let before = runs.items.last().and_then(|oldest| oldest.ended_at);
    let before = before
        .map_or("some".into(), |at| format!("those that ended before {}", cx.clock.text(&at)));
    let mut but = "";
    if !filter.failed {
        let failures = client.runs(&filter.failed(true), &most).await?;
        but = if failures.next.is_none() { ", unless they failed" } else { "" };
        let drawn: BTreeSet<_> = runs.items.iter().map(|run| run.id.clone()).collect();
        runs.items.extend(failures.items.into_iter().filter(|run| !drawn.contains(&run.id)));
    }
    gaps.push(format!("There are too many runs to draw: {before} are left out{but}."));
    Ok(runs.items)
}

/// Two thirds before `at` and one after, moving a whole part at a time.
fn window(at: Timestamp, minutes: i64) -> Result<Axis> {
    let part = minutes * 60 / PARTS as i64;
    let edge = |parts: i64| {
        Timestamp::from_second((at.as_second().div_euclid(part) + parts) * part)
            .map_err(Problem::invalid)
    };
    let before = PARTS as i64 * 2 / 3;
    Ok(Axis { from: edge(-before)?, until: edge(PARTS as i64 - before)? })
}

/// The enqueued jobs of a group share a lane.
fn job_lane(cx: &View, run: &RunInfo) -> (String, String) {
    match run.job.split_once('/').filter(|_| run.cause == Cause::Enqueued) {
        Some((group, _)) => (format!("{group}/…"), cx.link("jobs", "search", format!("{group}/"))),
        None => (run.job.clone(), cx.job(&run.job)),
    }
}

/// `None` for a run that was due within the axis, and ran outside it.
fn run_bar(cx: &View, axis: Axis, run: &RunInfo) -> Option<Bar> {
    let (from, to) = match (run.started_at, &run.stretch) {
        (Some(started), _) => (started, run.ended_at.or(run.last_seen_at).unwrap_or(cx.clock.now)),
        (None, Some(stretch)) => (stretch.first, stretch.last),
        (None, None) => (run.scheduled_at, run.scheduled_at),
    };
    let took = match run.is_unwitnessed() {
        true => format!("last seen running at {}", cx.clock.text(&to)),
        false => span(&run.duration),
    };
    (axis.from <= to.max(from) && from <= axis.until).then(|| Bar {
        from: axis.place(from),
        to: axis.place(to),
        tone: if run.last_seen_at.is_some() { Tone::Bad } else { run.outcome.tone() },
        is_start: run.started_at.is_some(),
        label: format!("{}: {}, {}, {}", run.job, cx.clock.text(&from), run.outcome, took),
        link: cx.run(&run.id),
    })
}

fn fire_bar(cx: &View, axis: Axis, fire: &AgendaEntry) -> Bar {
    let (at, label) =
        (axis.place(fire.due_at), format!("{}: due {}", fire.trigger, cx.clock.text(&fire.due_at)));
    Bar {
        from: at,
        to: at,
        tone: Tone::Coming,
        is_start: true,
        label,
        link: cx.trigger(&fire.trigger),
    }
}

fn load(cx: &View, axis: Axis, starts: &[usize]) -> Vec<(f64, String)> {
    let most = starts.iter().fold(1, |most, &count| count.max(most));
    let part = axis.until.duration_since(axis.from) / PARTS as i32;
    let column = |(index, &count): (usize, &usize)| {
        let at = cx.clock.text(&(axis.from + part * index as i32));
        (100.0 * count as f64 / most as f64, format!("{} from {at}", counted(count, "start")))
    };
    starts.iter().enumerate().map(column).collect()
}

impl Timeline {
    fn now(&self) -> f64 {
        self.axis.place(self.cx.clock.now)
    }

    /// The address of the window that lies half a width to the left or right.
    fn moved(&self, way: i64) -> String {
        let second = self.axis.from.as_second() + self.minutes * (40 + way * 30);
        self.cx
            .address
            .with("at", &Timestamp::from_second(second).unwrap_or(self.axis.from).to_string())
    }
}
