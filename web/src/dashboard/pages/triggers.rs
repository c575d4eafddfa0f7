//! The list of triggers, and the page of one.

use campanile::schedule::{Schedule, Zone};
use campanile::{Cause, Outcome, Scope};

use super::overview::wide_pause;
use super::prelude::*;
use super::runs::History;

const COMING: usize = 6;

#[derive(Template)]
#[template(path = "triggers.html")]
struct Triggers {
    cx: View,
    listing: Listing<TriggerInfo>,
    /// The pause of the group that is filtered for.
    group_pause: Option<PauseInfo>,
}

pub(crate) async fn list(cx: View) -> Result<Response> {
    let failing = cx.asked("state") == "failing";
    let filter = TriggerFilter::default()
        .search(cx.given("search"))
        .group(cx.named("group"))
        .calendar(cx.named("calendar"))
        .state(if failing { None } else { cx.filter("state")? })
        .failing(failing);
    let listing = cx.app.client.triggers(&filter, &cx.paging()).await?;
    let group_pause = wide_pause(&cx, cx.named("group").map(Scope::group)).await?;
    render(Triggers { cx, listing, group_pause })
}

#[derive(Template)]
#[template(path = "trigger.html")]
struct Trigger {
    cx: View,
    detail: TriggerDetail,
    explanation: Explanation,
    history: History,
    /// What its backfills have yet to run.
    backfills: Vec<WaitingStart>,
}

pub(crate) async fn one(cx: View) -> Result<Response> {
    let (client, key) = (&cx.app.client, cx.asked("key"));
    let detail = client.trigger(key, COMING).await?;
    let explanation = client.explain(key, cx.instant("at")?).await?;
    let history = History::of(&cx, &detail.trigger.job).await?;
    let mut backfills = match client.job(&detail.trigger.job).await {
        Err(campanile::Error::NotFound { .. }) => Vec::new(),
        job => job?.waiting,
    };
    backfills
        .retain(|start| start.cause == Cause::Backfill && start.trigger.as_deref() == Some(key));
    render(Trigger { cx, detail, explanation, history, backfills })
}

impl Trigger {
    /// The form for a backfill, set to the fire or the stretch that has just been explained.
    fn backfill(&self) -> String {
        let form = self.cx.form("backfill", "trigger", &self.detail.trigger.key);
        let Some(fire) = &self.explanation.occurrence else { return form };
        let stretch = fire.runs.iter().find_map(|run| run.stretch);
        let ends = stretch.map_or([fire.at; 2], |stretch| [stretch.first, stretch.last]);
        let [from, until] = ends.map(|at| self.cx.clock.written(at));
        format!("{form}&from={from}&until={until}")
    }

    /// The runs of its backfills that are in progress.
    fn backfilling(&self) -> Vec<&RunInfo> {
        let is_it = |run: &&RunInfo| {
            (run.outcome, run.cause) == (Outcome::Running, Cause::Backfill)
                && run.trigger.as_ref() == Some(&self.detail.trigger.key)
        };
        self.history.latest.iter().filter(is_it).collect()
    }

    fn zone(&self) -> Zone {
        self.detail
            .trigger
            .timing
            .as_ref()
            .map(|timing| timing.effective_zone().clone())
            .unwrap_or_default()
    }

    fn expression(&self) -> Option<String> {
        match &self.detail.trigger.timing.as_ref()?.schedule {
            Schedule::Cron(cron) => Some(cron.to_string()),
            _ => None,
        }
    }
}
