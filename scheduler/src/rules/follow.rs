//! Making a new job or batch wait for others.

use super::history::Why;
use super::{WorkingSet, batch, request, route, ties};
use crate::error::{Error, Noun, Result};
use crate::model::{
    Awaits, FinalState, List, Notice, Party, Predecessor, RecordId, Space, StoredBatch, Tie,
    TieTerms,
};

/// Ties a job or batch that this transaction stores to its batch and its predecessors. Those must be
/// locked, so that each either has ended or will tell it.
pub(crate) fn tie(records: &mut WorkingSet, id: &RecordId, terms: &TieTerms) -> Result<()> {
    let Some(new) = ties::party(records, id) else { return Ok(()) };
    if let Some(name) = &terms.batch {
        batch::join(records, &new, name)?;
    }
    let (around, mut doomed) = (batch::around(records, id), false);
    for predecessor in &terms.predecessors {
        if around.contains(&predecessor.id) {
            return Err(circle(&predecessor.id));
        }
        follow(records, &new, predecessor)?;
        let ended = ties::final_state(records, &predecessor.id);
        doomed |= ended == Some(FinalState::Cancelled) && !predecessor.any_end;
    }
    match new {
        // Its members have yet to be added.
        Party::Batch(..) if doomed => {
            ties::notify(records, Notice::PredecessorCancelled { to: new });
        }
        Party::Batch(..) => {}
        Party::Job(_) if doomed => _ = request::withdraw(records, id, Why::ParentFailed),
        Party::Job(_) => route::place(records, id),
    }
    Ok(())
}

fn follow(records: &mut WorkingSet, follower: &Party, predecessor: &Predecessor) -> Result<()> {
    let Predecessor { id, any_end } = predecessor;
    let noun = if id.space == Space::BATCH { Noun::Batch } else { Noun::Job };
    let party = ties::party(records, id).ok_or_else(|| records.missing(noun, &id.key, id))?;
    let awaits = match (ties::final_state(records, id), any_end) {
        (Some(FinalState::Succeeded), _) | (Some(_), true) => Awaits::Nothing,
        (None, true) => Awaits::End(records.get::<StoredBatch>(id).map_or(0, |it| it.ends) + 1),
        (_, false) => Awaits::Success,
    };
    // Also one that has ended lists its followers, since it is kept for as long as they need it.
    ties::append(records, &party, List::Followers, Tie(follower.clone(), awaits));
    ties::append(records, follower, List::Predecessors, Tie(party, awaits));
    if let Some(ties) = ties::edit(records, &follower.id()) {
        ties.unmet += u64::from(awaits != Awaits::Nothing);
    }
    Ok(())
}

/// The error for a member that would wait for the end of its own batch.
pub(crate) fn circle(batch: &RecordId) -> Error {
    let why = "a member cannot wait for its own batch, or for something that waits for that batch";
    Error::invalid(Noun::Batch, &batch.key, why)
}
