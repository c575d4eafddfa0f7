//! `campanile status` and `campanile doctor`.

use std::io::Write;

use campanile::inspect::{
    Finding, FindingKind, JobInfo, NodeState, Sample, Severity, Status, TriggerInfo, WallClock,
    rough_duration,
};
use campanile::schedule::Zone;
use campanile_store_sql::{Description, SqlStore};
use serde_json::json;

use super::{runs, words};
use crate::error::{Error, Result};
use crate::operate::session::Session;
use crate::operate::view::{BAD, Cell, Fields, GOOD, ODD, PLAIN, count, quoted, write_wrapped};
use crate::store::StoreArgs;
use crate::terminal::DIM;

/// How many of each list are named, so that all of it fits one screen.
const NAMED: usize = 3;
const INDENT: usize = "warning  ".len();

pub(crate) async fn status(cx: &mut Session) -> Result {
    let status = cx.client.status().await?;
    let shown = if cx.json { cx.write_json(&status) } else { write_status(cx, &status) };
    verdict(status.ok).and(shown)
}

/// A monitor must learn of trouble even if nobody reads the rest.
fn verdict(ok: bool) -> Result {
    if ok { Ok(()) } else { Err(Error::Reported) }
}

fn write_status(cx: &mut Session, it: &Status) -> Result {
    let (word, style) = if it.ok { ("OK", GOOD.bold()) } else { ("NEEDS ATTENTION", BAD) };
    let (namespace, now) = (Cell::new(&it.namespace), cx.clock.exact(it.at));
    writeln!(cx.out, "{style}{word}{style:#}  namespace {namespace}, {now}")?;
    it.concerns.iter().chain(&it.notes).try_for_each(|finding| write_finding(cx, finding))?;
    writeln!(cx.out)?;
    cx.show(it, describe)?;
    let mut steps: Vec<_> = it.concerns.iter().map(next_step).collect();
    steps.dedup();
    steps.iter().try_for_each(|step| {
        cx.suggest(format!("Next: campanile {}", step.as_deref().unwrap_or("doctor")))
    })
}

/// The command that looks into a finding, or mends it.
fn next_step(finding: &Finding) -> Option<String> {
    let of_first = |verb| Some(format!("{verb} {}", quoted(finding.subjects.first()?)));
    match finding.kind {
        FindingKind::Failing | FindingKind::StuckRuns => of_first("runs show"),
        FindingKind::OverdueTriggers
        | FindingKind::OverdueStarts
        | FindingKind::OverdueJobs
        | FindingKind::Unattended
        | FindingKind::DifferingDeclarations => of_first("explain"),
        FindingKind::NoNodes | FindingKind::SilentNode | FindingKind::DeadNode => {
            Some("nodes list".into())
        }
        FindingKind::SlotsFull => Some("runs list --outcome running".into()),
        FindingKind::CalendarRunsOut => of_first("calendars show"),
        FindingKind::DeadLetters => Some("dead list".into()),
        FindingKind::Orphans => Some("triggers prune".into()),
        FindingKind::ClockSetBack => Some("reanchor".into()),
        _ => None,
    }
}

fn describe(it: &Status, clock: &WallClock, fields: &mut Fields) {
    let late = |trigger: &TriggerInfo| {
        let due = trigger.next_fire_at.map(|at| format!(", due {}", clock.relative(at)));
        Cell::new(format!("{}{}", trigger.key, due.unwrap_or_default()))
    };
    let unsuccessful = |job: &JobInfo| match job.last_success_at {
        Some(at) => Cell::new(format!("{}, last success {}", job.key, clock.relative(at))),
        None => Cell::new(format!("{}, no success yet", job.key)),
    };
    let backlog = |age: campanile::inspect::Seconds| {
        format!("{} due, the oldest for {}", it.backlog, rough_duration(age.0))
    };
    let stored = format!("{}, {}", count(it.triggers, "trigger"), count(it.jobs, "job"));
    fields
        .list("Nodes", nodes(it))
        .text("Stored", stored)
        .list("Running", sample(&it.running, "runs list --outcome running", runs::in_progress))
        .list("Overdue", sample(&it.overdue_triggers, "triggers list --state overdue", late))
        .list("Failing", sample(&it.failing, "jobs list --failing", unsuccessful))
        .list("Paused", sample(&it.pauses, "pauses list", |it| Cell::new(words::pause(it, clock))));
    if !it.overdue_jobs.first.is_empty() {
        fields.list("No success", sample(&it.overdue_jobs, "status --json", unsuccessful));
    }
    fields
        .maybe("Backlog", it.backlog_age.map(backlog))
        .maybe("Dead", (it.dead_letters > 0).then(|| count(it.dead_letters, "dead letter")))
        .maybe("Orphans", (it.orphans > 0).then_some(it.orphans));
}

/// A line for each state that nodes are in. Those that stopped cleanly are no news.
fn nodes(status: &Status) -> Vec<Cell> {
    let line = |&state: &NodeState| {
        let nodes = status.nodes.iter().filter(|node| node.state == state);
        let names: Vec<_> = nodes.map(|node| node.name.as_str()).collect();
        let (all, named) = (names.len(), names[..names.len().min(2 * NAMED)].join(", "));
        let more = if all > 2 * NAMED { ", …" } else { "" };
        match (state, all) {
            (NodeState::Live, 0) => Some(Cell::new("0 live")),
            (NodeState::Stopped, _) | (_, 0) => None,
            _ => Some(Cell::new(format!("{all} {state}: {named}{more}"))),
        }
    };
    NodeState::ALL.iter().filter_map(line).collect()
}

fn sample<T>(sample: &Sample<T>, listing: &str, line: impl Fn(&T) -> Cell) -> Vec<Cell> {
    let mut lines: Vec<_> = sample.first.iter().take(NAMED).map(line).collect();
    if sample.total.count > lines.len() as u64 {
        lines.push(Cell::new(format!("{} in all: campanile {listing}", sample.total)).dim());
    } else if lines.is_empty() {
        lines.push(Cell::new("none").dim());
    }
    lines
}

pub(crate) async fn doctor(args: &StoreArgs, json: bool) -> Result {
    let store = SqlStore::open(args.sql_url()?).await?;
    let (description, mut cx) = (store.describe().await?, Session::on(store, args, json).await?);
    let findings = cx.client.findings().await?;
    let ok = is_ok(&findings);
    let shown = match json {
        true => cx.write_json(json!({ "ok": ok, "store": description, "findings": findings })),
        false => write_checkup(&mut cx, &description, &findings),
    };
    verdict(ok).and(shown.and(cx.out.flush().map_err(Into::into)))
}

fn is_ok(findings: &[Finding]) -> bool {
    !findings.iter().any(Finding::is_concern)
}

fn write_checkup(cx: &mut Session, store: &Description, findings: &[Finding]) -> Result {
    let namespace = cx.client.namespace().to_owned();
    cx.show(store, |it, clock, fields| {
        let (stored, known) = (it.schema_version, it.latest_schema_version);
        let age = if stored == known { "current" } else { "a later release's; upgrade campanile" };
        let name = it.schema.as_ref().map(|name| format!("{name}, ")).unwrap_or_default();
        let others = (!it.other_stores.is_empty()).then(|| {
            let others = it.other_stores.join(", ");
            format!("in {others}; nodes whose search_path leads there do not see this one")
        });
        fields
            .text("Store", format!("{}, namespace {namespace}", it.location))
            .text("Server", &it.server)
            .maybe("Pooler", it.behind_pooler.then_some("one is in between, so nodes poll"))
            .text("Schema", format!("{name}version {stored}, {age}"))
            .maybe("Other stores", others)
            .text("Clock", clock.exact(clock.now))
            .text("Zone data", Zone::data_version());
    })?;
    for finding in findings {
        writeln!(cx.out)?;
        write_finding(cx, finding)?;
        write_remedy(cx, finding)?;
    }
    if findings.is_empty() {
        writeln!(cx.out, "\n{GOOD}Nothing is amiss.{GOOD:#}")?;
    } else if is_ok(findings) {
        writeln!(cx.out, "\n{GOOD}None of this needs attention yet.{GOOD:#}")?;
    }
    Ok(())
}

fn write_finding(cx: &mut Session, finding: &Finding) -> Result {
    let style = match finding.severity {
        Severity::Error => BAD,
        Severity::Warning => ODD,
        _ => PLAIN,
    };
    write!(cx.out, "{style}{:INDENT$}{style:#}", finding.severity.to_string())?;
    Ok(write_wrapped(&mut cx.out, &Cell::new(&finding.message), INDENT, cx.width)?)
}

fn write_remedy(cx: &mut Session, finding: &Finding) -> Result {
    let unnamed =
        finding.subjects.iter().filter(|it| !finding.message.contains(&format!("{it:?}")));
    let which = unnamed.map(String::as_str).collect::<Vec<_>>().join(", ");
    let command = next_step(finding).map(|step| format!("campanile {step}")).unwrap_or_default();
    for (label, text) in [("which", &which), ("remedy", &finding.remedy), ("", &command)] {
        if !text.is_empty() {
            write!(cx.out, "{DIM}{label:INDENT$}{DIM:#}")?;
            write_wrapped(&mut cx.out, &Cell::new(text), INDENT, cx.width)?;
        }
    }
    Ok(())
}
