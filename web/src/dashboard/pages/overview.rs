//! Is everything all right, and if not, why.

use std::sync::Arc;

use super::prelude::*;

const RANGES: [(&str, &str); 4] = [("1", "1h"), ("6", "6h"), ("24", "24h"), ("168", "7d")];
const COMING: usize = 6;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    cx: View,
    status: Arc<Status>,
    attention: Vec<Attention>,
    hours: String,
    charts: [Chart; 3],
    coming: Vec<AgendaEntry>,
}

/// One line of what needs attention, and where to look into it.
struct Attention {
    tone: Tone,
    /// The key that the sentence begins with.
    subject: Option<String>,
    text: String,
    detail: String,
    link: String,
    recent: Vec<campanile::Outcome>,
}

pub(crate) async fn page(cx: View) -> Result<Response> {
    let client = &cx.app.client;
    let hours = cx.filter("hours")?.unwrap_or(24);
    let span = SeriesFilter::default().hours(hours);
    let next = AgendaFilter::default().limit(COMING).per_trigger(1);
    let (status, series, agenda) =
        tokio::try_join!(cx.app.status(), client.series(&span), client.agenda(&next))?;
    let coming = agenda.fires;
    let mut attention = Vec::new();
    for finding in status.concerns.iter().chain(&status.notes) {
        match finding.kind {
            FindingKind::Failing => attention.extend(failing(&cx, finding, &status.failing).await?),
            _ => attention.push(Attention::to(&cx, finding)),
        }
    }
    let charts = Chart::of_series(&series, &cx.clock);
    render(Overview { cx, status, attention, hours: hours.to_string(), charts, coming })
}

/// The pause that a group or a kind has. Those are all on the first page of pauses.
pub(super) async fn wide_pause(
    cx: &View,
    scope: Option<campanile::Scope>,
) -> Result<Option<PauseInfo>> {
    let Some(scope) = scope else { return Ok(None) };
    let pauses = cx.app.client.pauses(&Paging::first(1)).await?.items;
    Ok(pauses.into_iter().find(|pause| pause.scope == scope))
}

/// Each failing job that the status names gets a line, with its error.
async fn failing(cx: &View, finding: &Finding, jobs: &Sample<JobInfo>) -> Result<Vec<Attention>> {
    let mut lines = Vec::new();
    for job in &jobs.first {
        let filter = RunFilter::default().job(&*job.key).failed(true);
        let last = cx.app.client.runs(&filter, &Paging::first(1)).await?.items.pop();
        let when = last.as_ref().and_then(|run| Some((run.is_unwitnessed(), run.ended_at?)));
        lines.push(Attention {
            tone: finding.severity.tone(),
            subject: Some(job.key.clone()),
            text: match when {
                Some((false, at)) => format!("failed {}", cx.clock.relative(at)),
                Some((true, at)) => {
                    format!("was cut off, and last seen running {}", cx.clock.relative(at))
                }
                None => "failed".into(),
            },
            link: match last.as_ref().and_then(|run| run.trigger.as_deref()) {
                Some(trigger) => cx.trigger(trigger),
                None => cx.job(&job.key),
            },
            detail: last.and_then(|run| run.error).unwrap_or_default(),
            recent: job.recent.clone(),
        });
    }
    lines.extend((jobs.total.count > lines.len() as u64).then(|| Attention::to(cx, finding)));
    Ok(lines)
}

impl Attention {
    fn to(cx: &View, finding: &Finding) -> Self {
        let link = match (finding.kind, &finding.subjects[..]) {
            (FindingKind::Failing, _) => cx.link("jobs", "state", "failing"),
            (FindingKind::CalendarRunsOut, _) => cx.section("calendars"),
            (FindingKind::OpenBatches, _) => cx.section("batches"),
            (FindingKind::StalledPipelines, _) => cx.section("pipelines"),
            (FindingKind::DeadLetters, _) => cx.section("dead-letters"),
            (FindingKind::OverdueTriggers, _) => cx.link("triggers", "state", "overdue"),
            (FindingKind::OverdueJobs | FindingKind::OverdueStarts, [first, ..]) => cx.job(first),
            (FindingKind::SlotsFull | FindingKind::StuckRuns, _) => {
                cx.link("runs", "outcome", "running")
            }
            (FindingKind::Orphans, _) => cx.link("triggers", "state", "orphaned"),
            (FindingKind::Unattended, _) => cx.link("triggers", "state", "unattended"),
            (FindingKind::Unreadable, _) => cx.link("triggers", "state", "unreadable"),
            _ => cx.section("nodes"),
        };
        let (text, detail) = (cx.clock.localize(&finding.message), finding.remedy.clone());
        Self {
            tone: finding.severity.tone(),
            subject: None,
            text,
            detail,
            link,
            recent: Vec::new(),
        }
    }
}

impl Overview {
    fn tone(&self) -> Tone {
        match self.status.concerns.first() {
            Some(gravest) => gravest.severity.tone(),
            None if self.has_lost_a_node() => Tone::Warn,
            None => Tone::Good,
        }
    }

    fn headline(&self) -> &'static str {
        if self.is_empty() {
            "Nothing here yet"
        } else if !self.status.ok {
            "Something needs attention"
        } else if self.is_all_paused() {
            "Everything is paused"
        } else if self.has_lost_a_node() {
            "A node was lost, and the others carry on"
        } else {
            "All is well"
        }
    }

    /// That alone does not fail the verdict, but whoever looks should see it first.
    fn has_lost_a_node(&self) -> bool {
        let mut notes = self.status.notes.iter();
        notes.any(|note| matches!(note.kind, FindingKind::DeadNode | FindingKind::SilentNode))
    }

    fn live_nodes(&self) -> usize {
        self.status.nodes.iter().filter(|node| node.state.is_alive()).count()
    }

    fn is_empty(&self) -> bool {
        self.status.concerns.iter().any(|it| it.kind == FindingKind::EmptyNamespace)
    }

    fn is_all_paused(&self) -> bool {
        self.status.pauses.first.iter().any(|pause| pause.scope == campanile::Scope::All)
    }
}
