//! Cancelling and re-prioritising waiting jobs in bulk.

use campanile::WaitingFilter;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use crate::error::Result;
use crate::operate::confirm::Consent;
use crate::operate::input::When;
use crate::operate::progress;
use crate::operate::session::Session;
use crate::operate::view::count;

/// Which enqueued jobs, of those that wait.
#[derive(clap::Args)]
#[group(id = "matching")]
pub(crate) struct Matching {
    /// Waiting jobs of this kind
    #[arg(long)]
    kind: Option<String>,

    /// Waiting jobs of this group
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    /// Waiting jobs with this value for a key, such as tenant=acme
    #[arg(long, value_name = "NAME=VALUE")]
    with_key: Option<String>,

    /// Waiting jobs whose arguments contain this
    // An unset shell variable would otherwise match every job.
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    search: Option<String>,

    /// Jobs that began to wait at or after this instant
    #[arg(long, value_name = "INSTANT")]
    since: Option<When>,

    /// Jobs that began to wait at or before this instant
    #[arg(long, value_name = "INSTANT")]
    until: Option<When>,

    /// Every enqueued job that waits
    #[arg(long, conflicts_with_all = ["kind", "group", "with_key", "search", "since", "until"])]
    all: bool,
}

/// Gives them a priority or, without one, cancels them.
pub(crate) async fn amend(
    cx: &mut Session,
    which: Matching,
    priority: Option<i16>,
    consent: Consent,
) -> Result {
    let filter = WaitingFilter::default()
        .kind(which.kind.as_deref())
        .group(which.group.as_deref())
        .with_key(which.with_key.as_deref())
        .search(which.search.as_deref())
        .since(When::maybe(which.since, &cx.clock)?)
        .until(When::maybe(which.until, &cx.clock)?);
    let spinner = progress::spinner("Looking");
    let found = cx.client.preview_waiting(&filter).await?;
    drop(spinner);
    let total = found.count as usize;
    let (verb, doing, done) = match priority {
        Some(to) => (format!("give priority {to} to"), "Changing", "Changed"),
        None => ("cancel".into(), "Cancelling", "Cancelled"),
    };
    if total > 0 {
        let keys = found.first.iter().map(ToString::to_string);
        consent.ask(&format!("{verb} {}:", count(total, "waiting job")), keys, total)?;
    }
    let bar = progress::bar(doing, total);
    let show = |so_far| bar.set_position(so_far);
    let outcome = match priority {
        Some(to) => cx.client.prioritize_waiting(&found.filter, to, show).await,
        None => cx.client.cancel_waiting(&found.filter, show).await,
    };
    let so_far = bar.position();
    drop(bar);
    if outcome.is_err() && so_far > 0 {
        cx.hint(format!("{done} {so_far} of {} before this:", count(total, "waiting job")))?;
    }
    let changed = outcome? as usize;
    cx.report(
        json!({ done.to_lowercase(): changed }),
        format!("{done} {}.", count(changed, "waiting job")),
    )
}
