//! Making a change exactly once, with an entry in the log of actions.

use parking_lot::Mutex;

use super::handle::Client;
use crate::error::{Error, Noun, Result};
use crate::model::key::clip;
use crate::model::{Action, RecordId, Space};
use crate::repository::{Attempt, Txn};
use crate::store::Lock;

/// A change, as the log of actions describes it.
pub(super) struct Operation {
    verb: &'static str,
    subject: String,
    note: Option<String>,
}

impl Operation {
    pub(super) fn new(verb: &'static str, what: Noun, key: impl std::fmt::Display) -> Self {
        Self { verb, subject: format!("{what} {:?}", clip(&key.to_string(), 250)), note: None }
    }

    pub(super) fn of(verb: &'static str, subject: impl ToString) -> Self {
        Self { verb, subject: clip(&subject.to_string(), 300), note: None }
    }

    pub(super) fn note(self, note: Option<String>) -> Self {
        Self { note, ..self }
    }
}

/// Whether the commit with this entry in the log has been made.
pub(super) async fn is_recorded(txn: &mut Txn<'_>, action: &RecordId) -> Result<bool> {
    Ok(!txn.get(std::slice::from_ref(action), Lock::None).await?.is_empty())
}

impl Client {
    /// Makes a change exactly once, and records it. The record is how a try that follows a lost
    /// reply knows that the change has been made.
    pub(super) async fn apply<T, F>(
        &self,
        operation: Operation,
        change: impl Fn(Txn<'static>, Attempt) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<(Txn<'static>, T)>>,
    {
        self.repository.refresh().await?;
        let (id, action) = self.action(operation);
        let (outcome, change) = (Mutex::new(None), &change);
        let (id, action, outcome_cell) = (&id, &action, &outcome);
        let attempt = move |attempt: Attempt| async move {
            let mut txn = self.repository.write().await?;
            if attempt.in_doubt && is_recorded(&mut txn, id).await? {
                return Ok(());
            }
            let changed = change(txn, attempt).await;
            // A try that is in doubt may land while this one waits for its locks.
            if attempt.in_doubt && !matches!(changed, Err(Error::Store(_))) {
                let mut look = self.repository.read().await?;
                if is_recorded(&mut look, id).await? {
                    return Ok(());
                }
            }
            let (mut txn, value) = changed?;
            *outcome_cell.lock() = Some(value);
            txn.records.put(id, action.clone());
            txn.commit().await.map(drop)
        };
        self.repository.retry(attempt).await?;
        Ok(outcome.into_inner().expect("a commit was made after the outcome was set"))
    }

    /// The record of a change that is made now.
    pub(super) fn action(
        &self,
        Operation { verb, subject, note }: Operation,
    ) -> (RecordId, Action) {
        let (at, serial) = (self.repository.clock.now(), self.repository.rng().u32(..));
        // Counting down puts the latest first in a scan.
        let key = format!("{:016x}{serial:08x}", i64::MAX - at.micros().max(0));
        let (by, unknown) = (self.operator.clone(), Default::default());
        let action = Action { at, by, verb: verb.into(), subject, note, unknown };
        (RecordId::new(Space::ACTION, key), action)
    }

    /// Does the chores that a change left. If that fails, the change stands and a node does them.
    pub(super) async fn complete_chores(&self, chores: impl IntoIterator<Item = RecordId>) {
        let chores: Vec<_> = chores.into_iter().collect();
        for chore in &chores {
            if let Err(error) = self.repository.complete(chore).await {
                tracing::debug!(%error, "leaving a chore to the nodes");
            }
        }
    }
}
