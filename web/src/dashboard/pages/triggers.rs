//! The list of triggers, and the page of one.

use campanile::schedule::{Schedule, Zone};

use super::prelude::*;
use super::runs::History;

const COMING: usize = 6;

#[derive(Template)]
#[template(path = "triggers.html")]
struct Triggers {
    cx: View,
    listing: Listing<TriggerInfo>,
}

pub(crate) async fn list(cx: View) -> Result<Response> {
    let failing = cx.asked("state") == "failing";
    let filter = TriggerFilter::default()
        .search(cx.given("search"))
        .group(cx.given("group"))
        .calendar(cx.given("calendar"))
        .state(if failing { None } else { cx.filter("state")? })
        .failing(failing);
    let listing = cx.app.client.triggers(&filter, &cx.paging()).await?;
    render(Triggers { cx, listing })
}

#[derive(Template)]
#[template(path = "trigger.html")]
struct Trigger {
    cx: View,
    detail: TriggerDetail,
    explanation: Explanation,
    history: History,
}

pub(crate) async fn one(cx: View) -> Result<Response> {
    let (client, key) = (&cx.app.client, cx.asked("key"));
    let detail = client.trigger(key, COMING).await?;
    let at = cx.filter("at")?.map(|wall| cx.clock.read(wall)).transpose()?;
    let explanation = client.explain(key, at).await?;
    let history = History::of(&cx, &detail.trigger.job).await?;
    render(Trigger { cx, detail, explanation, history })
}

impl Trigger {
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
