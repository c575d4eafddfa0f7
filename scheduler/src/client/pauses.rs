//! Pausing and resuming.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::handle::Client;
use super::keys::lookup;
use super::operation::Operation;
use crate::error::{Error, Noun, Result};
use crate::model::key::{group_fault, word_fault};
use crate::model::{Moment, RecordId, Scope, Space, StoredPause};
use crate::repository::Txn;
use crate::rules::pause::{self, PauseChange};
use crate::rules::{edit, route, triggers};
use crate::schedule::{IntoInstant, ScheduleError};
use crate::store::Lock;

pub(super) const LONGEST_REASON: usize = 1000;

/// The terms of a pause.
#[derive(Clone, Debug, Default)]
pub struct Pause {
    reason: Option<String>,
    until: Option<Result<Timestamp, ScheduleError>>,
    lasting: Option<Duration>,
    replace: bool,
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

    /// Takes the place of a pause that the scope has already, even if this one ends sooner.
    #[must_use]
    pub fn replace(self) -> Self {
        Self { replace: true, ..self }
    }

    pub(super) fn operation(&self, scope: &Scope) -> Operation {
        Operation::of("pause", scope).note(self.reason.clone())
    }
}

/// A pause that holds.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct PauseInfo {
    /// What it covers.
    pub scope: Scope,
    /// When it began.
    pub since: Timestamp,
    /// When it expires.
    pub until: Option<Timestamp>,
    /// Why it was made.
    pub reason: Option<String>,
    /// Who made it.
    pub by: Option<String>,
}

impl PauseInfo {
    pub(crate) fn of(scope: Scope, pause: &StoredPause) -> Self {
        Self {
            scope,
            since: pause.since.into(),
            until: pause.until.map(Moment::timestamp),
            reason: pause.reason.clone(),
            by: pause.by.as_deref().map(String::from),
        }
    }
}

/// What [`Client::ensure_paused`] did.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Paused {
    /// The scope's pause as it now holds.
    pub pause: PauseInfo,
    /// How that came about.
    pub change: PauseChange,
}

impl Client {
    /// Stops a trigger, a job, a batch, a group, a kind or everything from starting. Runs in progress go on.
    ///
    /// A pause that the scope has already is extended if this one ends later. It is never
    /// shortened, and keeps its reason, unless the terms say [`replace`](Pause::replace).
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let terms = Pause::new().reason("new template").lasting(Duration::from_hours(2));
    /// client.pause(Scope::group("reports"), terms).await?;
    /// assert_eq!(client.trigger("reports/nightly", 0).await?.trigger.state, TriggerState::Paused);
    /// # Ok(()) });
    /// ```
    pub async fn pause(&self, scope: Scope, terms: Pause) -> Result<()> {
        self.ensure_paused(scope, terms).await.map(drop)
    }

    /// Like [`pause`](Self::pause), and says which pause holds afterwards.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.pause(Scope::All, Pause::new().reason("restoring a backup")).await?;
    ///
    /// let briefly = Pause::new().lasting(Duration::from_mins(5));
    /// let paused = client.ensure_paused(Scope::All, briefly).await?;
    /// assert_eq!((paused.change, paused.pause.until), (PauseChange::Kept, None));
    /// assert_eq!(paused.pause.reason.as_deref(), Some("restoring a backup"));
    /// # Ok(()) });
    /// ```
    pub async fn ensure_paused(&self, scope: Scope, terms: Pause) -> Result<Paused> {
        let (scope, terms) = (&check_scope(scope)?, &terms);
        self.apply(terms.operation(scope), |mut txn, _| async move {
            let paused = self.begin_pause(&mut txn, scope, terms).await?;
            Ok((txn, paused))
        })
        .await
    }

    pub(super) async fn begin_pause(
        &self,
        txn: &mut Txn<'_>,
        scope: &Scope,
        terms: &Pause,
    ) -> Result<Paused> {
        let invalid = |message| pause::invalid(self.namespace(), scope, message);
        if let Some(length) = terms.reason.as_ref().map(String::len).filter(|&n| n > LONGEST_REASON)
        {
            let message =
                format!("the reason is {length} bytes long, and the limit is {LONGEST_REASON}");
            return Err(invalid(message));
        }
        let date = terms.until.clone().transpose();
        let date = date.map_err(|why| invalid(format!("the end of the pause: {why}")))?;

        load_scope(txn, scope).await?;
        let since = txn.records.now;
        let until = date.map(Moment::from).or(terms.lasting.map(|long| since + long));
        let (reason, by) = (terms.reason.clone(), self.operator.clone());
        let pause =
            StoredPause { until, dated: date.is_some(), reason, by, ..StoredPause::new(since) };
        let (pause, change) =
            pause::begin(&mut txn.records, self.namespace(), scope, pause, terms.replace)?;
        Ok(Paused { pause: PauseInfo::of(scope.clone(), &pause), change })
    }

    /// Ends a pause, and says whether the scope had one of its own. Recurring triggers drop the
    /// occurrences that fell within it. What was due before it, and a one-shot that fell due
    /// meanwhile, is still owed. Pauses of other scopes stay.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.pause(Scope::job("reports/nightly"), Pause::new()).await?;
    /// assert!(client.resume(Scope::job("reports/nightly")).await?);
    /// assert!(!client.resume(Scope::All).await?);
    /// # Ok(()) });
    /// ```
    pub async fn resume(&self, scope: Scope) -> Result<bool> {
        let scope = &check_scope(scope)?;
        let resume = |mut txn, _| async move {
            let chore = end_pause(&mut txn, scope).await?;
            Ok((txn, chore))
        };
        let chore = self.apply(Operation::of("resume", scope), resume).await?;
        self.complete_chores(chore.clone()).await;
        Ok(chore.is_some())
    }
}

/// Returns the chore that lets the waiters go, or `None` if the scope had no pause of its own.
pub(super) async fn end_pause(txn: &mut Txn<'_>, scope: &Scope) -> Result<Option<RecordId>> {
    load_scope(txn, scope).await?;
    let chore = pause::end(&mut txn.records, scope)?;
    if let Scope::Trigger(key) = scope {
        let id = RecordId::job(key.clone());
        if triggers::drop_what_is_not_owed(&mut txn.records, &id) == Ok(true) {
            route::place(&mut txn.records, &id);
        }
    }
    Ok(chore)
}

pub(crate) fn check_scope(scope: Scope) -> Result<Scope> {
    match &scope {
        Scope::All => {}
        Scope::Group(name) => {
            if let Some(fault) = group_fault(name) {
                return Err(Error::invalid(Noun::Group, name, format!("the name {fault}")));
            }
        }
        Scope::Batch(name) => _ = lookup(Noun::Batch, name)?,
        Scope::Kind(name) => {
            if let Some(fault) = word_fault(name) {
                return Err(Error::invalid(Noun::Kind, name, format!("the name {fault}")));
            }
        }
        Scope::Job(key) => _ = lookup(Noun::Job, key)?,
        Scope::Trigger(key) => _ = lookup(Noun::Trigger, key)?,
    }
    Ok(scope)
}

async fn load_scope(txn: &mut Txn<'_>, scope: &Scope) -> Result<()> {
    let id = pause::keeper(scope);
    if let Scope::Batch(name) = scope
        && txn.get(&[RecordId::batch(name.clone())], Lock::None).await?.is_empty()
    {
        return Err(Error::not_found(Noun::Batch, name));
    }
    match id.space {
        Space::SETTINGS => txn.refresh_cluster().await.map(drop),
        _ => {
            txn.gather(Lock::Wait, |records, needed| edit::needs(records, &id, needed)).await?;
            let enqueued = [RecordId::enqueued(id.key.clone())];
            if txn.records.job(&id).is_none() && !txn.get(&enqueued, Lock::None).await?.is_empty() {
                let why = "an enqueued job has no pause of its own; pause its kind, group or batch";
                return Err(Error::invalid(Noun::Job, &id.key, why));
            }
            Ok(())
        }
    }
}
