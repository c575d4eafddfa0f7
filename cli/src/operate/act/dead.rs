//! Retrying and discarding dead letters, also in bulk.

use campanile::RunId;
use campanile::inspect::{DeadFilter, Paging};
use serde_json::json;

use crate::error::Result;
use crate::operate::confirm::Consent;
use crate::operate::progress;
use crate::operate::read::dead::Filter;
use crate::operate::session::Session;
use crate::operate::view::count;

/// How many are settled in one transaction.
const BATCH: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Retry,
    Discard,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    campanile dead retry --kind receipt --search 'connection refused' --since '1h ago'\n  \
    campanile dead discard --all --yes")]
#[command(arg_required_else_help = true)]
pub(crate) struct Settle {
    /// Which ones, by id
    #[arg(value_name = "ID", required_unless_present_any = ["all", "filter"])]
    #[arg(conflicts_with_all = ["all", "filter"])]
    ids: Vec<RunId>,

    /// Every one
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    filter: Filter,

    #[command(flatten)]
    consent: Consent,
}

impl Settle {
    pub(crate) async fn execute(self, cx: &mut Session, fate: Fate) -> Result {
        let (verb, doing, done) = match fate {
            Fate::Retry => ("retry", "Retrying", "Retried"),
            Fate::Discard => ("discard", "Discarding", "Discarded"),
        };
        let (mut ids, one_named) = (self.ids.clone(), self.ids.len() == 1);
        if ids.is_empty() {
            ids = matching(cx, &self.filter.on(&cx.clock)?, fate).await?;
        }
        ids.sort();
        ids.dedup();
        let letters = count(ids.len(), "dead letter");
        if !one_named && !ids.is_empty() {
            let names = ids.iter().map(RunId::to_string);
            self.consent.ask(&format!("{verb} {letters}:"), names, ids.len())?;
        }
        let bar = progress::bar(doing, ids.len());
        for (batch, settled) in ids.chunks(BATCH).zip((0..).step_by(BATCH)) {
            let outcome = match fate {
                Fate::Retry => cx.client.retry_dead(batch).await,
                Fate::Discard => cx.client.discard_dead(batch).await,
            };
            if outcome.is_err() && settled > 0 {
                bar.finish_and_clear();
                cx.hint(format!("{done} {settled} of {letters} before this:"))?;
            }
            outcome?;
            bar.inc(batch.len() as u64);
        }
        drop(bar);
        cx.report(json!({ done.to_lowercase(): ids.len() }), format!("{done} {letters}."))
    }
}

/// Gathered beforehand, so that exactly those are settled that the person was told of.
async fn matching(cx: &Session, filter: &DeadFilter, fate: Fate) -> Result<Vec<RunId>> {
    let _spinner = progress::spinner("Looking");
    let (mut ids, mut paging) = (Vec::new(), Paging::first(Paging::MOST));
    loop {
        let page = cx.client.dead_letters(filter, &paging).await?;
        let letters = page.items.into_iter();
        let possible = letters.filter(|letter| letter.problem.is_none() || fate == Fate::Discard);
        ids.extend(possible.map(|letter| letter.id));
        paging.cursor = page.next;
        if paging.cursor.is_none() {
            return Ok(ids);
        }
    }
}
