//! Remarks on a change that was stored, but may not do what its author thinks.

use std::collections::BTreeSet;

use campanile::inspect::Coverage;
use campanile::schedule::{Cron, Schedule};

use crate::error::Result;
use crate::operate::session::Session;
use crate::terminal::nearest;

/// The change stands, so a store that fails now is no reason to fail the command.
pub(super) async fn unknown_kind(cx: &mut Session, kind: &str) -> Result {
    let Ok(nodes) = cx.client.nodes().await else { return Ok(()) };
    let kinds: BTreeSet<_> = nodes.iter().flat_map(|node| &node.kinds).map(|it| &**it).collect();
    if kinds.contains(kind) {
        return Ok(());
    }
    let guess = nearest(kind, kinds).map(|near| format!(" Did you mean {near:?}?"));
    cx.hint(format!(
        "No node on record has a handler for the kind {kind:?}, so nothing of it runs until one \
         does.{}",
        guess.unwrap_or_default()
    ))
}

pub(super) fn empty_group(cx: &mut Session, group: &str, coverage: &Coverage) -> Result {
    if !coverage.empty {
        return Ok(());
    }
    let guess = coverage.nearest.as_ref().map(|near| format!(" Did you mean {near:?}?"));
    cx.hint(format!(
        "Group {group:?} has no jobs or triggers now, so this holds only for those added later.{}",
        guess.unwrap_or_default()
    ))
}

pub(super) fn numbered_weekdays(cx: &mut Session, schedule: &Schedule) -> Result {
    match schedule {
        Schedule::Cron(cron) => weekdays_of(cx, cron),
        _ => Ok(()),
    }
}

pub(super) fn weekdays_of(cx: &mut Session, cron: &Cron) -> Result {
    cron.weekday_note().map_or(Ok(()), |note| cx.hint(format!("The {note}.")))
}
