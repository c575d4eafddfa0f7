//! Keeping the output of runs within the namespace's retention.

use super::WorkingSet;
use crate::model::{Moment, OutputChunk, OutputSize, RecordId};

/// Stores a chunk, unless a commit whose reply was lost has done so.
pub(crate) fn add(records: &mut WorkingSet, id: &RecordId, chunk: &OutputChunk) {
    if !records.exists(id) {
        records.edit_or_new::<OutputSize>(&OutputSize::id()).bytes += chunk.stored_size();
        records.put(id, chunk.clone());
        records.set_place(id, Some(OutputChunk::queue().at(records.now)));
    }
}

pub(crate) fn is_too_much(records: &WorkingSet) -> bool {
    let most = records.cluster.settings.retention().output_total;
    records.get::<OutputSize>(&OutputSize::id()).is_some_and(|size| size.bytes > most)
}

/// Removes the `oldest` chunks while there is too much, or they are from before `since`. Says
/// whether all of them went.
pub(crate) fn trim(records: &mut WorkingSet, oldest: &[(RecordId, Moment)], since: Moment) -> bool {
    for (id, at) in oldest {
        if since <= *at && !is_too_much(records) {
            return false;
        }
        let freed = records.get::<OutputChunk>(id).map_or(0, OutputChunk::stored_size);
        let size = records.edit_or_new::<OutputSize>(&OutputSize::id());
        size.bytes = size.bytes.saturating_sub(freed);
        records.remove(id);
    }
    if oldest.is_empty() {
        records.remove(&OutputSize::id());
    }
    !oldest.is_empty()
}
