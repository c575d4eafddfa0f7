//! Pausing and resuming.

use std::time::Duration;

use jiff::Timestamp;

use super::handle::Client;
use super::keys::lookup;
use super::operation::Operation;
use crate::error::{Error, Noun, Result};
use crate::model::key::group_fault;
use crate::model::{self, Moment, RecordId, Scope, Space};
use crate::repository::Txn;
use crate::rules::{edit, pause, route, triggers};
use crate::schedule::{IntoInstant, ScheduleError};
use crate::store::Lock;

pub(super) const LONGEST_REASON: usize = 1000;

/// The terms of a pause.
#[derive(Clone, Debug, Default)]
pub struct Pause {
    reason: Option<String>,
    until: Option<Result<Timestamp, ScheduleError>>,
    lasting: Option<Duration>,
}

impl Pause {
    /// A pause that lasts until it is resumed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says why, for whoever finds it. At most 1,000 bytes.
    #[must_use]
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Ends it at an instant.
    #[must_use]
    pub fn until(self, instant: impl IntoInstant) -> Self {
        Self { until: Some(instant.into_instant()), lasting: None, ..self }
    }

    /// Ends it after a while.
    #[must_use]
    pub fn lasting(self, duration: Duration) -> Self {
        Self { until: None, lasting: Some(duration), ..self }
    }
}

impl Client {
    /// Stops a trigger, a job, a group or everything from starting. Runs in progress go on.
    pub async fn pause(&self, scope: Scope, terms: Pause) -> Result<()> {
        let (scope, terms) = (&check_scope(scope)?, &terms);
        let invalid = |message: String| match scope {
            Scope::All => Error::invalid(Noun::Namespace, self.namespace(), message),
            Scope::Group(name) => Error::invalid(Noun::Group, name, message),
            Scope::Job(key) => Error::invalid(Noun::Job, key, message),
            Scope::Trigger(key) => Error::invalid(Noun::Trigger, key, message),
        };
        if let Some(length) = terms.reason.as_ref().map(String::len).filter(|&n| n > LONGEST_REASON)
        {
            let message =
                format!("the reason is {length} bytes long, and the limit is {LONGEST_REASON}");
            return Err(invalid(message));
        }
        let date = terms.until.clone().transpose();
        let date = date.map_err(|why| invalid(format!("the end of the pause: {why}")))?;
        self.apply(
            Operation::of("pause", scope).note(terms.reason.clone()),
            |mut txn, _| async move {
                load_scope(&mut txn, scope).await?;
                let since = txn.records.now;
                let until = date.map(Moment::from).or(terms.lasting.map(|long| since + long));
                let (reason, by) = (terms.reason.clone(), self.operator.clone());
                let pause = model::StoredPause {
                    until,
                    dated: date.is_some(),
                    reason,
                    by,
                    ..model::StoredPause::new(since)
                };
                pause::begin(&mut txn.records, scope, pause, invalid)?;
                Ok((txn, ()))
            },
        )
        .await
    }

    /// Ends a pause, and says whether the scope had one of its own. Recurring triggers make up
    /// nothing; a one-shot that fell due does run. Pauses of other scopes stay.
    pub async fn resume(&self, scope: Scope) -> Result<bool> {
        let scope = &check_scope(scope)?;
        let resume = |mut txn, _| async move {
            load_scope(&mut txn, scope).await?;
            let chore = pause::end(&mut txn.records, scope)?;
            if let Scope::Trigger(key) = scope {
                let id = RecordId::job(key.clone());
                if triggers::drop_what_is_not_owed(&mut txn.records, &id) == Ok(true) {
                    route::place(&mut txn.records, &id);
                }
            }
            Ok((txn, chore))
        };
        let chore = self.apply(Operation::of("resume", scope), resume).await?;
        self.complete_chores(chore.clone()).await;
        Ok(chore.is_some())
    }
}

pub(super) fn check_scope(scope: Scope) -> Result<Scope> {
    match &scope {
        Scope::All => {}
        Scope::Group(name) => {
            if let Some(fault) = group_fault(name) {
                return Err(Error::invalid(Noun::Group, name, format!("the name {fault}")));
            }
        }
        Scope::Job(key) => _ = lookup(Noun::Job, key)?,
        Scope::Trigger(key) => _ = lookup(Noun::Trigger, key)?,
    }
    Ok(scope)
}

async fn load_scope(txn: &mut Txn<'_>, scope: &Scope) -> Result<()> {
    let id = pause::keeper(scope);
    match id.space {
        Space::SETTINGS => txn.refresh_cluster().await.map(drop),
        _ => txn.gather(Lock::Wait, |records, needed| edit::needs(records, &id, needed)).await,
    }
}
