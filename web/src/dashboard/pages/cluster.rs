//! Nodes, calendars, and who did what.

use std::collections::BTreeSet;

use campanile::LimitScope;
use campanile::schedule::Calendar;
use jiff::civil::Date;

use super::prelude::*;

#[derive(Template)]
#[template(path = "nodes.html")]
struct Nodes {
    cx: View,
    nodes: Vec<NodeInfo>,
    limits: Vec<LimitInfo>,
}

pub(crate) async fn nodes(cx: View) -> Result<Response> {
    let (nodes, limits) = (cx.app.client.nodes().await?, cx.app.client.limits().await?);
    render(Nodes { cx, nodes, limits })
}

/// What follows the terms of a key's limit, which hold for each of its values.
fn each(limit: &LimitInfo) -> &'static str {
    if matches!(LimitScope::from(&*limit.group), LimitScope::Key(_)) { " each" } else { "" }
}

fn skew(node: &NodeInfo) -> String {
    let apart = rough_duration(std::time::Duration::from_millis(node.skew_ms.unsigned_abs()));
    format!("{}{apart}", ["−", "", "+"][(node.skew_ms.signum() + 1) as usize])
}

#[derive(Template)]
#[template(path = "calendars.html")]
struct Calendars {
    cx: View,
    calendars: Vec<CalendarInfo>,
}

pub(crate) async fn calendars(cx: View) -> Result<Response> {
    let calendars = cx.app.client.calendars().await?;
    render(Calendars { cx, calendars })
}

fn coming_dates(dates: &BTreeSet<Date>, calendar: &Calendar, cx: &View) -> Vec<String> {
    let today = calendar.zone.time_zone().to_datetime(cx.clock.now).date();
    dates.range(today..).take(12).map(|date| date.strftime("%a %-d %b %Y").to_string()).collect()
}

#[derive(Template)]
#[template(path = "actions.html")]
struct Actions {
    cx: View,
    listing: Listing<ActionInfo>,
}

pub(crate) async fn actions(cx: View) -> Result<Response> {
    let listing = cx.app.client.actions(&cx.paging()).await?;
    render(Actions { cx, listing })
}
