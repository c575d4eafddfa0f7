use campanile::inspect::{Paging, RunFilter, RunInfo};
use campanile::{Client, Result};

use crate::history::{Record, Rule};

/// Reads a store's whole history, with any runs that it takes to be in progress.
pub async fn read_records(client: &Client) -> Result<Vec<Record>> {
    let (mut records, mut paging) = (Vec::new(), Paging::first(Paging::MOST));
    loop {
        let listing = client.runs(&RunFilter::default(), &paging).await?;
        records.extend(listing.items.into_iter().map(record));
        if listing.next.is_none() {
            records.reverse();
            return Ok(records);
        }
        paging.cursor = listing.next;
    }
}

fn record(run: RunInfo) -> Record {
    Record {
        job: run.job,
        number: run.id.number(),
        trigger: run.trigger,
        cause: run.cause,
        first: run.stretch.map_or(run.scheduled_at, |stretch| stretch.first),
        last: run.stretch.map_or(run.scheduled_at, |stretch| stretch.last),
        handled: run.started_at.or(run.ended_at).unwrap_or_default(),
        claimed: run.started_at.is_some(),
        attempt: run.attempt,
        outcome: run.outcome,
        ended: run.ended_at,
        dropped_by: match run.error.as_deref() {
            Some(why) if why.starts_with("it was paused") => Some(Rule::Pause),
            Some("the job was still running") => Some(Rule::Skip),
            Some("a later fire replaced it") => Some(Rule::Replace),
            _ => None,
        },
        again: run.retry_at.is_some(),
        dead: run.dead_letter,
    }
}
