//! Looking at stored records one by one, for what no flag and no queue gives away.

use std::time::Duration;

use super::facts::{Facts, LISTED};
use super::unattended;
use crate::error::Result;
use crate::inspect::history::Reader;
use crate::inspect::walk::{self, Pass};
use crate::inspect::{Lane, Paging, Sample};
use crate::model::{Entry, Flags, HistoryRecord, Moment, RecordId, Space};
use crate::repository::Txn;
use crate::rules::{WorkingSet, retirement};

/// What is stamped no further ahead than this may just be newer than the reading of the clock.
const TOLERATED_LEAD: Duration = Duration::from_secs(60);

/// Whether a record cannot be read, or holds a trigger whose job or calendar cannot.
pub(super) fn is_unusable(records: &WorkingSet, id: &RecordId) -> bool {
    records.fault(id).is_some()
        || records.trigger(id).is_some_and(|trigger| {
            records.subject(id).is_none()
                || trigger.spec.timing.table(&id.key, &records.cluster.calendars).is_err()
        })
}

/// Whether a trigger or a start was last touched in a future that the store's clock has left.
fn is_ahead(records: &WorkingSet, id: &RecordId) -> bool {
    let Some(Entry { trigger, request, .. }) = records.get(id) else { return false };
    let waiting =
        trigger.as_ref().filter(|it| !it.state.is_finished() && !it.spec.timing.is_one_shot());
    let stamps: [Option<Moment>; 3] = [
        waiting.map(|trigger| trigger.state.since),
        waiting.and_then(|trigger| trigger.state.last()),
        request.as_ref().map(|request| request.made),
    ];
    stamps.into_iter().flatten().any(|at| at > records.now + TOLERATED_LEAD)
}

/// A quick test of whether the clock has been set back. It looks at the trigger that fires next,
/// and at the last one that fired in the future.
pub(super) async fn suspects_the_clock(txn: &mut Txn<'_>, facts: &Facts) -> Result<bool> {
    let mut suspects = Vec::new();
    if let Some(head) = facts.heads.iter().find(|head| head.lane() == Lane::Scheduled) {
        let first = head.read(txn, head.at(), 1).await?;
        suspects = walk::learn(txn, first).await?;
    }
    let future = Reader::newest(None, 1).after(facts.now + TOLERATED_LEAD).records(txn).await?;
    let fired = future.iter().find_map(HistoryRecord::trigger_key);
    suspects.extend(fired.cloned().map(RecordId::job));
    walk::load(txn, &suspects).await?;
    Ok(suspects.iter().any(|id| is_ahead(&txn.records, id)))
}

/// Reads every stored job and trigger, a batch at a time.
pub(super) async fn everything(txn: &mut Txn<'_>, facts: &mut Facts) -> Result<()> {
    let mut passes = vec![Pass::over(Space::ENQUEUED).with(Flags::UNREADABLE)];
    passes.extend([Space::JOB, Space::REQUEST, Space::CALENDAR].map(Pass::over));
    let (mut unreadable, mut orphans, mut ahead) = Default::default();
    let mut paging = Paging::first(Paging::MOST);
    loop {
        let look = |records: &WorkingSet, id: &RecordId| {
            let note = |keys: &mut Sample<String>, applies: bool| {
                keys.total.count += u64::from(applies);
                if applies && keys.first.len() < LISTED {
                    keys.first.push(id.key.to_string());
                }
            };
            let is_orphan = |entry| retirement::is_orphan(&records.cluster, &id.key, entry);
            unattended::note(records, id, facts);
            note(&mut unreadable, is_unusable(records, id));
            note(&mut orphans, records.get(id).is_some_and(is_orphan));
            note(&mut ahead, is_ahead(records, id));
            None::<()>
        };
        paging.cursor = walk::walk(txn, &passes, &paging, look).await?.next;
        if paging.cursor.is_none() {
            (facts.unreadable, facts.orphans, facts.ahead) = (unreadable, orphans, ahead);
            return Ok(());
        }
    }
}
