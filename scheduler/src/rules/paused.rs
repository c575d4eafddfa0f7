//! Setting aside what a pause holds back.

use super::{WorkingSet, gates, pause, request, route};
use crate::model::{Gate, RecordId, Scope, Space, StoredPause, Wait};

/// Parks a due entry until the pause ends.
pub(super) fn park(records: &mut WorkingSet, id: &RecordId, scope: Scope, pause: &StoredPause) {
    let Some(subject) = records.subject(id) else { return };
    let job_id = subject.job_id.clone();
    let keys = gates::of_keys(&subject.job.spec, &records.cluster);
    // The chore stored with the pause may have come and gone before this commits.
    if let Some(until) = pause.until.filter(|_| !records.expiring.contains(&scope)) {
        records.expiring.push(scope.clone());
        pause::release(records, &scope, until);
    }
    let is_wide = pause::keeper(&scope).space == Space::SETTINGS;
    records.locks_cluster |= is_wide;
    // When the pause ends, its keys wait for it to come back, so that it is not overtaken.
    for key in keys.into_iter().filter(|_| is_wide && id.space == Space::ENQUEUED) {
        if records.holds(&key)
            && records.fault(&key).is_none()
            && records.get::<Gate>(&key).is_none_or(|gate| !gate.paused.contains(&scope))
        {
            records.edit_or_new::<Gate>(&key).paused.push(scope.clone());
            records.stirred.push(key);
        }
    }
    request::yield_precedence(records, id, &job_id);
    route::park(records, id, &Wait::Pause(scope));
}

/// The pauses that are over, and from which jobs may still be on their way back to a key's line.
pub(crate) fn ended(records: &WorkingSet, gate: &RecordId) -> Vec<Scope> {
    let holds = |scope| matches!(pause::get(records, scope), Ok(Some(it)) if it.holds(records.now));
    let all = records.get::<Gate>(gate).into_iter().flat_map(|gate| &gate.paused);
    all.filter(|scope| !holds(scope)).cloned().collect()
}
