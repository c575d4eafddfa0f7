//! The lists that tie jobs and batches together, and the notices that go along them.
//!
//! Whoever ends something only writes down whom to tell, and so needs no other record. The commit
//! then [delivers](super::notices) those notices, or stores them for a node to deliver.

use super::WorkingSet;
use crate::model::{
    Announcement, Awaits, Chore, EndCounts, FinalState, List, Notice, Party, RecordId, Space,
    StoredBatch, Tie, TiePage, Ties, Via,
};

/// `None` if there is no such job or batch, or if it is a job that is tied to nothing.
pub(crate) fn of<'a>(records: &'a WorkingSet, id: &RecordId) -> Option<&'a Ties> {
    match id.space {
        Space::BATCH => records.get::<StoredBatch>(id).map(|batch| &batch.ties),
        _ => records.job(id)?.state.rare().ties.as_deref(),
    }
}

pub(super) fn edit<'a>(records: &'a mut WorkingSet, id: &RecordId) -> Option<&'a mut Ties> {
    match id.space {
        Space::BATCH => records.edit::<StoredBatch>(id).map(|batch| &mut batch.ties),
        _ => Some(&mut **records.job_mut(id)?.state.rare_mut().ties.get_or_insert_default()),
    }
}

/// The job or batch that is stored under this id.
pub(crate) fn party(records: &WorkingSet, id: &RecordId) -> Option<Party> {
    match id.space {
        Space::BATCH => Some(Party::Batch(id.key.clone(), records.get::<StoredBatch>(id)?.serial)),
        Space::ENQUEUED => records.job(id).map(|_| Party::Job(id.key.clone())),
        _ => None,
    }
}

/// Whether it is still stored, and no other has taken its name.
pub(crate) fn is_stored(records: &WorkingSet, it: &Party) -> bool {
    party(records, &it.id()).as_ref() == Some(it)
}

/// How a job or batch has ended, if it has.
pub(crate) fn final_state(records: &WorkingSet, id: &RecordId) -> Option<FinalState> {
    match id.space {
        Space::BATCH => records.get::<StoredBatch>(id)?.final_state(),
        _ => records.job(id)?.state.ended,
    }
}

/// Whether it has ended in a way that no retry can change, or is gone.
pub(crate) fn is_over(records: &WorkingSet, it: &Party) -> bool {
    let id = it.id();
    let ended = final_state(records, &id).is_some_and(|state| state != FinalState::Dead);
    records.fault(&id).is_none() && (ended || !is_stored(records, it))
}

/// Adds to one of a party's lists.
pub(super) fn append(records: &mut WorkingSet, owner: &Party, list: List, tie: Tie) {
    let Some(ties) = edit(records, &owner.id()).map(|ties| ties.list_mut(list)) else { return };
    ties.last.push(tie);
    if ties.last.len() == TiePage::SIZE {
        let (page, full) = (owner.page(list, ties.pages.end), std::mem::take(&mut ties.last));
        ties.pages.end += 1;
        records.put(&page, TiePage(full));
    }
}

/// Tells a party's batch and its followers that it has ended. `nth` counts a batch's ends.
pub(super) fn ended(
    records: &mut WorkingSet,
    id: &RecordId,
    (before, state): (Option<FinalState>, FinalState),
    nth: u32,
) {
    let Some(ties) = of(records, id) else { return };
    if let Some(batch) = ties.batches.first().cloned() {
        let change = EndCounts::change(before, Some(state));
        notify(records, Notice::MembersEnded { batch, change });
    }
    announce(records, id, Announcement::Ended { state, nth });
}

/// Tells all followers or all members. Returns the chore that goes on with that, if they are many.
pub(super) fn announce(
    records: &mut WorkingSet,
    id: &RecordId,
    what: Announcement,
) -> Option<RecordId> {
    let list = of(records, id)?.list(audience(what)).clone();
    tell(records, &list.last, what);
    let from = party(records, id).filter(|_| !list.pages.is_empty())?;
    let chore = Chore::Announce { from, what, pages: list.pages };
    Some(records.add_chore(chore, Via::Any, records.now))
}

/// Whom an announcement is for.
pub(crate) fn audience(what: Announcement) -> List {
    match what {
        Announcement::Ended { .. } => List::Followers,
        Announcement::Started | Announcement::Cancelled => List::Members,
    }
}

/// Sends an announcement along some ties, as far as it matters to them.
pub(crate) fn tell(records: &mut WorkingSet, ties: &[Tie], what: Announcement) {
    for Tie(party, awaits) in ties {
        let to = party.clone();
        let notice = match (what, *awaits) {
            (Announcement::Cancelled, _) => Notice::BatchCancelled { to },
            (Announcement::Started, _) => Notice::Met { to, count: 1 },
            (Announcement::Ended { nth, .. }, Awaits::End(awaited)) if nth == awaited => {
                Notice::Met { to, count: 1 }
            }
            (Announcement::Ended { state, .. }, Awaits::Success) => match state {
                FinalState::Succeeded => Notice::Met { to, count: 1 },
                FinalState::Cancelled => Notice::PredecessorCancelled { to },
                // A dead letter may yet be retried.
                FinalState::Dead => continue,
            },
            (Announcement::Ended { .. }, Awaits::End(_) | Awaits::Nothing) => continue,
        };
        notify(records, notice);
    }
}

/// Has the commit deliver a notice.
pub(crate) fn notify(records: &mut WorkingSet, notice: Notice) {
    if !records.notices.last_mut().is_some_and(|last| last.absorb(&notice)) {
        records.notices.push(notice);
    }
}
