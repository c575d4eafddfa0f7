//! What history keeps, and what goes with it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{WorkingSet, edit, ties, untie};
use crate::model::{FinalState, HistoryRecord, Moment, RecordId, Retention, Space, StoredJob};

const ACTIONS_KEPT_FOR: Duration = Duration::from_secs(90 * 86_400);
const ACTIONS_KEPT: usize = 10_000;
/// How long an action may still be needed as the proof of a commit.
const PROOF_KEPT_FOR: Duration = Duration::from_secs(300);

/// Whether an operator's action of this age is forgotten, when so many later ones are on record.
pub(crate) fn forgets_action(age: Duration, later: usize) -> bool {
    age > ACTIONS_KEPT_FOR || later >= ACTIONS_KEPT && age > PROOF_KEPT_FOR
}

/// How many records each source of history must lose for at most `most` to be left. The largest
/// are cut down to one size, and a source that is smaller than that loses none.
pub(crate) fn excesses(mut sizes: Vec<(i64, u64)>, most: u64) -> BTreeMap<i64, u64> {
    sizes.sort_unstable_by_key(|&(_, size)| size);
    let (mut room, mut rest) = (most, &sizes[..]);
    while let Some((&(_, smallest), larger)) = rest.split_first() {
        let share = room / rest.len() as u64;
        if smallest > share {
            return rest.iter().map(|&(source, size)| (source, size - share)).collect();
        }
        (room, rest) = (room - smallest, larger);
    }
    BTreeMap::new()
}

/// The default, raised to hold so many records over such a span. Trimming lags a little, so
/// history that is up to a tenth over the default number is taken to have had the default.
pub(crate) fn keeping(span: Duration, records: u64) -> Retention {
    const DAY: u64 = 86_400;
    let usual = Retention::default();
    let age = Duration::from_secs((span.as_secs() / DAY + 1) * DAY).max(usual.age);
    let was_larger = records > usual.records + usual.records / 10;
    let records = if was_larger { records.next_multiple_of(usual.records) } else { usual.records };
    usual.age(age).records(records).storable()
}

/// The records that judging this one reads.
pub(crate) fn needs(records: &WorkingSet, record: &HistoryRecord, needed: &mut Vec<RecordId>) {
    needed.push(record.job.clone());
    untie::needs(records, &record.job, needed);
    if let Some(id) = record.trigger.clone().map(RecordId::job) {
        edit::needs(records, &id, needed);
    }
}

/// The added trigger that has run out, and so goes with this record.
fn spent_trigger(records: &WorkingSet, record: &HistoryRecord) -> Option<RecordId> {
    let id = RecordId::job(record.trigger_key()?.clone());
    let (trigger, job) = (records.trigger(&id)?, records.job(&record.job)?);
    let is_last = trigger.state.last().is_none_or(|last| last <= record.scheduled);
    let at_rest = match trigger.spec.job {
        None => is_latest(job, record) && job.state.rare().requests == 0,
        Some(_) => !job.state.running.iter().any(|run| run.fire.trigger == record.trigger),
    };
    let is_its_job = trigger.spec.job.as_ref().unwrap_or(&id.key) == &record.job.key;
    (is_its_job && trigger.state.is_finished() && !trigger.spec.declared && is_last && at_rest)
        .then_some(id)
}

fn is_latest(job: &StoredJob, record: &HistoryRecord) -> bool {
    job.state.recorded == record.position && job.state.running.is_empty()
}

/// Whether this is the last record of a job that will not run again.
fn is_over(records: &WorkingSet, record: &HistoryRecord) -> bool {
    let Some(job) = records.job(&record.job).filter(|job| is_latest(job, record)) else {
        return false;
    };
    match record.job.space {
        Space::ENQUEUED => {
            matches!(job.state.ended, Some(FinalState::Succeeded | FinalState::Cancelled))
        }
        _ => edit::is_spent(records, &record.job),
    }
}

/// Removes the one-shot, and the job, that live only as long as this record.
pub(crate) fn remove_with(records: &mut WorkingSet, record: &HistoryRecord) {
    if let Some(id) = spent_trigger(records, record) {
        edit::delete_trigger(records, &id);
    }
    if is_over(records, record) {
        match ties::of(records, &record.job) {
            Some(_) => untie::step(records, &record.job),
            None => edit::bury_job(records, &record.job),
        }
    }
}

/// Whether a record that is past the limits is still among its recurring job's last.
pub(crate) fn keeps(records: &WorkingSet, record: &HistoryRecord, retention: Retention) -> bool {
    record.job.space == Space::JOB
        && records.job(&record.job).is_some_and(|job| {
            let newer = job.state.recorded.checked_sub(record.position);
            newer.is_some_and(|newer| newer < retention.per_job)
        })
}

/// When records that were kept are looked at again: the older they are, the slower their job.
pub(crate) fn held_until(written: Moment, now: Moment) -> Moment {
    now + (now.since(written) / 2).clamp(Duration::from_secs(10), Duration::from_secs(86_400))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_sources_are_cut_down_to_one_size() {
        let excesses = |most| Vec::from_iter(excesses(vec![(1, 30), (2, 900), (3, 500)], most));
        assert_eq!(excesses(1430), []);
        assert_eq!(excesses(1200), [(2, 230)]);
        assert_eq!(excesses(230), [(2, 800), (3, 400)]);
        assert_eq!(excesses(0), [(1, 30), (2, 900), (3, 500)]);
    }

    #[test]
    fn history_past_the_default_raises_the_retention() {
        let (usual, days) = (Retention::default(), |days: u64| Duration::from_secs(days * 86_400));
        assert_eq!(keeping(days(7), 1_040_000), usual);
        assert_eq!(keeping(days(89), 10), usual.age(days(90)));
        assert_eq!(keeping(days(2), 4_200_000), usual.records(5_000_000));
    }
}
