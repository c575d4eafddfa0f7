//! Finding the triggers that newer zone data would move.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Paging;
use super::report::SHOWN;
use super::walk::{self, Pass};
use crate::error::Result;
use crate::model::{Flags, Key, RecordId, Space};
use crate::repository::Repository;
use crate::rules::WorkingSet;
use crate::schedule::Shift;

/// How many triggers have a coming fire that the shifts would move, and those that move first.
///
/// No index leads from a zone to its triggers, so this reads them all, a batch to a transaction.
pub(crate) async fn moved_triggers(
    repository: &Repository,
    shifts: &[Shift],
) -> Result<(usize, Vec<Key>)> {
    let idle = Flags::FINISHED | Flags::ORPHANED;
    let passes = [Pass::over(Space::JOB).with(Flags::TRIGGER).without(idle)];
    let (mut paging, mut count, mut first) = (Paging::first(Paging::MOST), 0, BTreeSet::new());
    loop {
        let mut txn = repository.read().await?;
        txn.refresh_cluster().await?;
        let moved = |records: &WorkingSet, id: &RecordId| {
            Some((first_moved(records, id, shifts)?, id.key.clone()))
        };
        let page = walk::walk(&mut txn, &passes, &paging, moved).await?;
        count += page.items.len();
        first.extend(page.items);
        first = first.into_iter().take(SHOWN).collect();
        if page.next.is_none() {
            return Ok((count, first.into_iter().map(|(_, key)| key).collect()));
        }
        paging.cursor = page.next;
    }
}

fn first_moved(records: &WorkingSet, id: &RecordId, shifts: &[Shift]) -> Option<Timestamp> {
    let (trigger, calendars) = (records.trigger(id)?, &records.cluster.calendars);
    let table = trigger.spec.timing.table(&id.key, calendars).ok()?;
    let (cursor, now) = (trigger.state.cursor(), records.now.into());
    shifts.iter().filter_map(|shift| table.first_moved_by(shift, cursor, calendars, now)).min()
}
