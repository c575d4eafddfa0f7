//! When a batch ends.
//!
//! A batch counts a member when that is added, and again when it hears of its end. So it can only
//! be late to end, and a running member can add others without a gap.

use std::time::Duration;

use super::{WorkingSet, ties};
use crate::error::{Error, Noun, Result};
use crate::model::{
    Announcement, Awaits, EndCounts, FinalState, Key, List, Party, RecordId, Route, StoredBatch,
    Tie, Via, Wait,
};

/// How long a batch, and so its name, is kept after it has succeeded or been cancelled.
pub(crate) const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
/// In how many batches, one within the other, something can be.
const DEEPEST: usize = 16;

/// Stores an open batch without members.
pub(crate) fn create(records: &mut WorkingSet, id: &RecordId, serial: i64) -> Result<()> {
    if records.exists(id) {
        return Err(Error::Exists { what: Noun::Batch, key: id.key.to_string() });
    }
    records.put(id, StoredBatch { serial, created: records.now, ..StoredBatch::default() });
    note_activity(records, id);
    Ok(())
}

/// Open batches stand in a queue, where the verdict finds those that were forgotten.
fn note_activity(records: &mut WorkingSet, id: &RecordId) {
    if records.get::<StoredBatch>(id).is_some_and(|batch| !batch.closed) {
        records.set_place(id, Some(Wait::Closing.queue().at(records.now)));
    }
}

/// Makes a new job or batch a member.
pub(super) fn join(records: &mut WorkingSet, member: &Party, name: &Key) -> Result<()> {
    let id = RecordId::batch(name.clone());
    let refused = |why| Err(Error::Refused(format!("batch {name:?} takes no members: {why}")));
    let Some(batch) = records.edit::<StoredBatch>(&id) else {
        return Err(records.missing(Noun::Batch, name, &id));
    };
    if batch.cancelled {
        return refused("it has been cancelled".into());
    } else if batch.ended.is_some() {
        return refused("it has ended".into());
    } else if batch.ties.batches.len() >= DEEPEST {
        return refused(format!("batches can be nested {DEEPEST} deep"));
    }
    batch.total += 1;
    let (owner, waits) = (Party::Batch(name.clone(), batch.serial), batch.ties.unmet > 0);
    let batches = [name].into_iter().chain(&batch.ties.batches).cloned().collect();
    ties::append(records, &owner, List::Members, Tie(member.clone(), Awaits::Nothing));
    note_activity(records, &id);
    if let Some(ties) = ties::edit(records, &member.id()) {
        ties.batches = batches;
        ties.unmet += u64::from(waits);
    }
    Ok(())
}

/// Lets a batch end once no member is left to run. Returns whether it was open.
pub(crate) fn close(records: &mut WorkingSet, id: &RecordId) -> Result<bool> {
    let batch = records.get::<StoredBatch>(id);
    if batch.ok_or_else(|| records.missing(Noun::Batch, &id.key, id))?.closed {
        return Ok(false);
    }
    records.edit_or_new::<StoredBatch>(id).closed = true;
    records.set_place(id, None);
    end_if_done(records, id);
    Ok(true)
}

/// Whether cancelling would change anything.
pub(crate) fn can_cancel(batch: &StoredBatch) -> bool {
    !batch.cancelled && batch.final_state().is_none_or(|state| state == FinalState::Dead)
}

/// Cancels a batch and its members. Returns the chore that goes on with that, if they are many.
pub(crate) fn cancel(records: &mut WorkingSet, id: &RecordId) -> Option<RecordId> {
    let batch = records.edit::<StoredBatch>(id).filter(|batch| can_cancel(batch))?;
    (batch.cancelled, batch.closed) = (true, true);
    records.set_place(id, None);
    end_if_done(records, id);
    ties::announce(records, id, Announcement::Cancelled)
}

/// Lets the members of a batch go, now that it has nothing left to wait for.
pub(super) fn start(records: &mut WorkingSet, id: &RecordId) {
    if records.get::<StoredBatch>(id).is_some_and(|batch| !batch.cancelled) {
        ties::announce(records, id, Announcement::Started);
        end_if_done(records, id);
    }
}

/// Takes note of members that have ended.
pub(super) fn count(records: &mut WorkingSet, id: &RecordId, change: EndCounts) {
    if let Some(batch) = records.edit::<StoredBatch>(id) {
        batch.counts += change;
        end_if_done(records, id);
    }
}

/// How a batch stands, if no member is left to run and none is to come.
fn outcome(batch: &StoredBatch) -> Option<FinalState> {
    if !batch.closed || batch.unfinished() > 0 {
        None
    } else if batch.cancelled {
        Some(FinalState::Cancelled)
    } else if batch.counts.dead > 0 {
        Some(FinalState::Dead)
    } else if batch.counts.cancelled > 0 {
        Some(FinalState::Cancelled)
    } else {
        (batch.ties.unmet == 0).then_some(FinalState::Succeeded)
    }
}

fn end_if_done(records: &mut WorkingSet, id: &RecordId) {
    let now = records.now;
    let Some(batch) = records.edit::<StoredBatch>(id) else { return };
    let before = batch.final_state();
    let Some(state) = outcome(batch).filter(|&state| Some(state) != before) else { return };
    batch.ended = Some((state, now));
    batch.ends += 1;
    let nth = batch.ends;
    if state != FinalState::Dead {
        records.set_place(id, Some(Route::chores(Via::Any).queue().at(now + KEPT_FOR)));
    }
    ties::ended(records, id, (before, state), nth);
}

/// The batches that a job is in, which [`reopen`] reads.
pub(crate) fn around(records: &WorkingSet, job: &RecordId) -> Vec<RecordId> {
    let names = ties::of(records, job).into_iter().flat_map(|ties| &ties.batches);
    names.cloned().map(RecordId::batch).collect()
}

/// Takes note of a dead letter that is being retried. This cannot be a notice: until that came, the
/// batch would count the job as ended, and might end itself.
pub(super) fn reopen(records: &mut WorkingSet, job: &RecordId) {
    for id in around(records, job) {
        let Some(batch) = records.edit::<StoredBatch>(&id) else { return };
        batch.counts += EndCounts::change(Some(FinalState::Dead), None);
        if batch.ended.take_if(|(state, _)| *state == FinalState::Dead).is_none() {
            return;
        }
    }
}
