//! Pausing and resuming.

use std::time::Duration;

use campanile::inspect::PauseInfo;
use campanile::schedule::parse_duration;
use campanile::{Pause, PauseChange, Paused, Scope};
use serde_json::json;

use super::doubts;
use crate::error::Result;
use crate::operate::input::When;
use crate::operate::read::words::{self, resume_command};
use crate::operate::session::Session;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct ScopeArgs {
    /// One trigger
    #[arg(long, value_name = "KEY")]
    trigger: Option<String>,

    /// A job, with all its triggers
    #[arg(long, value_name = "KEY")]
    job: Option<String>,

    /// The members of a batch, also those added later
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,

    /// The jobs and triggers of a group, also those added later
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    /// The jobs of a kind, also those added later
    #[arg(long, value_name = "NAME")]
    kind: Option<String>,

    /// Everything in the namespace
    #[arg(long)]
    all: bool,
}

impl ScopeArgs {
    pub(crate) fn scope(&self) -> Scope {
        (self.trigger.as_deref().map(Scope::trigger))
            .or(self.job.as_deref().map(Scope::job))
            .or(self.batch.as_deref().map(Scope::batch))
            .or(self.group.as_deref().map(Scope::group))
            .or(self.kind.as_deref().map(Scope::kind))
            .unwrap_or(Scope::All)
    }
}

#[derive(clap::Args)]
pub(crate) struct Terms {
    /// Say why, for whoever finds it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// End the pause after this long, such as 2h
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    lasting: Option<Duration>,

    /// End the pause at this instant, such as 09:00
    #[arg(long, value_name = "INSTANT", conflicts_with = "lasting")]
    until: Option<When>,

    /// Take the place of a pause that it has already, even if this one ends sooner
    #[arg(long)]
    replace: bool,
}

pub(crate) async fn pause(cx: &mut Session, scope: Scope, terms: Terms) -> Result {
    let until = When::maybe(terms.until, &cx.clock)?;
    let pause = terms.reason.iter().fold(Pause::new(), Pause::reason);
    let pause = match terms.lasting {
        Some(lasting) => pause.lasting(lasting),
        None => until.into_iter().fold(pause, Pause::until),
    };
    let pause = if terms.replace { pause.replace() } else { pause };
    let Paused { pause, change, .. } = cx.client.ensure_paused(scope.clone(), pause).await?;
    let mut covered = String::new();
    // The pause stands, so a store that fails now is no reason to fail the command.
    if matches!(scope, Scope::Group(_) | Scope::Kind(_) | Scope::All)
        && let Ok(coverage) = cx.client.coverage(scope.clone()).await
    {
        match &scope {
            Scope::Group(group) => doubts::empty_group(cx, group, &coverage)?,
            Scope::Kind(kind) => doubts::unknown_kind(cx, kind).await?,
            _ => {}
        }
        covered = format!(", with {},", coverage.describe());
    }
    let end = pause.until.map_or("it is resumed".into(), |until| cx.clock.full(until));
    let held = words::pause(&pause, &cx.clock);
    cx.report(
        json!({ "paused": scope, "until": pause.until, "reason": pause.reason, "change": change }),
        match change {
            PauseChange::Kept => format!("It is paused already, and that stays as it is: {held}."),
            PauseChange::Extended => format!("Extended the pause that it had: {held}."),
            _ => format!("Paused {scope}{covered} until {end}. Runs in progress go on."),
        },
    )?;
    match change {
        PauseChange::Kept => cx.hint("To give it your end and reason instead, add --replace."),
        _ => Ok(()),
    }
}

pub(crate) async fn resume(cx: &mut Session, scope: Scope) -> Result {
    let resumed = cx.client.resume(scope.clone()).await?;
    // Someone who resumes a thing expects it to fire, and must hear if it will not.
    let coverage = cx.client.coverage(scope.clone()).await?;
    let other = coverage.other_pauses(&scope).next();
    let sentence = match (resumed, other) {
        (true, None) => format!("Resumed {scope}."),
        (true, Some(_)) => format!("Ended the pause of {scope}, but another holds."),
        (false, _) => format!("Nothing changed: {scope} has no pause of its own."),
    };
    cx.report(json!({ "scope": scope, "resumed": resumed }), sentence)?;
    let what = if coverage.pauses.is_empty() { "Some of it" } else { "It" };
    other.map_or(Ok(()), |PauseInfo { scope, .. }| {
        cx.suggest(format!("{what} is still paused with {scope}: {}", resume_command(scope)))
    })
}
