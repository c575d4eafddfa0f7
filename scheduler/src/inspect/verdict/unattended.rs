//! Triggers and jobs that wait for a node that declares them.

use super::facts::Facts;
use super::names;
use crate::error::Result;
use crate::inspect::standing;
use crate::inspect::walk::MOST_JUDGED;
use crate::model::{Declared, RecordId};
use crate::repository::Txn;
use crate::rules::{WorkingSet, succession};
use crate::store::Lock;

/// Finds those that departed nodes left behind, also if they are not due yet.
pub(super) async fn find(txn: &mut Txn<'_>, facts: &mut Facts) -> Result<()> {
    let cluster = facts.cluster.clone();
    let awaited = succession::awaited(&cluster).into_iter();
    let awaited = awaited.flat_map(|(node, names)| names.into_iter().map(|name| (name, node.id)));
    let mut left = names::resolve(txn, awaited.collect()).await?;
    left.retain(|(what, ..)| *what != Declared::Calendar);
    facts.more_unattended = left.len() > MOST_JUDGED;
    left.truncate(MOST_JUDGED);
    txn.load(left.iter().map(|(_, key, _)| RecordId::job(key.clone())).collect(), Lock::None)
        .await?;
    for (_, key, node) in left {
        if note(&txn.records, &RecordId::job(key), facts) {
            facts.awaited_nodes.insert(node);
        }
    }
    Ok(())
}

/// Adds an entry to the facts if it is unattended, and says whether it is. A job that shares its
/// record with a trigger is listed through that.
pub(super) fn note(records: &WorkingSet, id: &RecordId, facts: &mut Facts) -> bool {
    let what = if records.trigger(id).is_some() { Declared::Trigger } else { Declared::Job };
    let is_unattended = standing::is_unattended(records, what, id);
    facts.unattended.extend(is_unattended.then(|| id.key.to_string()));
    is_unattended
}
