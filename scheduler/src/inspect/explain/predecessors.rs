//! Which jobs and batches something still waits for.

use crate::error::Result;
use crate::inspect::Hold;
use crate::inspect::walk::MOST_JUDGED;
use crate::model::{Awaits, FinalState, List, Party, RecordId, Tie};
use crate::repository::Txn;
use crate::rules::ties;
use crate::store::Lock;

const MOST_NAMED: usize = 5;

/// Names the first few, those that have failed before the rest, and counts the others.
pub(super) async fn holds(txn: &mut Txn<'_>, id: &RecordId) -> Result<Vec<Hold>> {
    let found = ties::party(&txn.records, id).zip(ties::of(&txn.records, id).cloned());
    let waits = ties::final_state(&txn.records, id).is_none();
    let Some((party, ties)) = found.filter(|(_, ties)| waits && ties.unmet > 0) else {
        return Ok(Vec::new());
    };
    let mut all = txn.tied((&party, &ties), List::Predecessors, MOST_JUDGED).await?;
    let batch = ties.batches.first().cloned().map(RecordId::batch);
    txn.load(all.iter().map(|Tie(it, _)| it.id()).chain(batch.clone()).collect(), Lock::None)
        .await?;
    let records = &txn.records;
    let is_dead = |it: &Party| ties::final_state(records, &it.id()) == Some(FinalState::Dead);
    all.retain(|Tie(it, awaits)| match awaits {
        Awaits::Success => !ties::is_over(records, it),
        Awaits::End(_) => !ties::is_over(records, it) && !is_dead(it),
        Awaits::Nothing => false,
    });
    all.sort_by_key(|Tie(it, _)| !is_dead(it));
    let named = all.iter().take(MOST_NAMED).map(|Tie(it, awaits)| match it {
        Party::Job(key) => Hold::After { job: key.to_string(), dead: is_dead(it) },
        Party::Batch(name, _) => Hold::AfterBatch {
            batch: name.to_string(),
            any_end: *awaits != Awaits::Success,
            failed: is_dead(it),
        },
    });
    let mut holds: Vec<_> = named.collect();
    let waiting = batch.filter(|id| ties::of(records, id).is_some_and(|ties| ties.unmet > 0));
    holds.extend(waiting.map(|id| Hold::BatchWaits { batch: id.key.to_string() }));
    let count = ties.unmet.saturating_sub(holds.len() as u64);
    holds.extend((count > 0).then_some(Hold::AfterOthers { count }));
    Ok(holds)
}
