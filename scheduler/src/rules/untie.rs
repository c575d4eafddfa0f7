//! Removing a job or batch that has ties, once its time is over.
//!
//! It stays for as long as a follower may still read its result, and then goes a page at a time.
//! Meanwhile it stands among the chores.

use std::time::Duration;

use super::{WorkingSet, pause, ties};
use crate::model::{List, RecordId, Route, Scope, Space, StoredBatch, Tie, TiePage, Via};

/// How often one that is still needed is looked at.
const RECHECK: Duration = Duration::from_secs(86_400);

/// The page that goes next: those of the followers first.
fn next_page(records: &WorkingSet, id: &RecordId) -> Option<(List, RecordId)> {
    let (ties, owner) = (ties::of(records, id)?, ties::party(records, id)?);
    let lists = [List::Followers, List::Predecessors, List::Members];
    let list = lists.into_iter().find(|&list| !ties.list(list).pages.is_empty())?;
    Some((list, owner.page(list, ties.list(list).pages.start)))
}

/// The followers that must be over before the next step.
fn next_followers<'a>(records: &'a WorkingSet, id: &RecordId) -> &'a [Tie] {
    match next_page(records, id) {
        Some((List::Followers, page)) => records.get::<TiePage>(&page).map_or(&[], |it| &it.0),
        _ => ties::of(records, id).map_or(&[], |ties| &ties.followers.last),
    }
}

/// The records that `step` reads. Some are known only once others have been read.
pub(crate) fn needs(records: &WorkingSet, id: &RecordId, needed: &mut Vec<RecordId>) {
    needed.extend(next_page(records, id).map(|(_, page)| page));
    needed.extend(next_followers(records, id).iter().map(|Tie(follower, _)| follower.id()));
}

pub(crate) fn step(records: &mut WorkingSet, id: &RecordId) {
    // The dead letters of a cancelled batch may still be retried, and then report to it.
    let batch = records.get::<StoredBatch>(id);
    let is_needed = batch.is_some_and(|batch| batch.counts.dead > 0 || batch.unfinished() > 0)
        || next_followers(records, id).iter().any(|Tie(it, _)| !ties::is_over(records, it));
    let wait = match next_page(records, id) {
        _ if is_needed => RECHECK,
        None => {
            if id.space == Space::BATCH {
                let _ = pause::end(records, &Scope::Batch(id.key.clone()));
            }
            return records.remove(id);
        }
        Some((list, page)) => {
            records.remove(&page);
            ties::edit(records, id).into_iter().for_each(|it| it.list_mut(list).pages.start += 1);
            Duration::ZERO
        }
    };
    records.set_place(id, Some(Route::chores(Via::Any).queue().at(records.now + wait)));
}
