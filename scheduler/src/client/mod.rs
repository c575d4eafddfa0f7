//! The one interface to a store for programs, the command line and the HTTP API.

mod control;
mod enqueue;
mod reset;
mod runs;
mod schedules;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub(crate) use control::{LONGEST_REASON, checked};
pub use control::{Pause, Reanchored};
pub use enqueue::{Enqueued, JobEnd};
pub use runs::{Backfill, Requested};
pub(crate) use schedules::orphaned;

use crate::error::{Error, Noun, Result};
use crate::model::key::{clip, namespace_fault};
use crate::model::{Action, RecordId, Space};
use crate::repository::{Attempt, Repository, Txn};
use crate::rules::ClusterState;
use crate::store::{JobStore, Lock};

/// How long an estimate of the store's clock is trusted without a reading.
const CLOCK_TRUST: Duration = Duration::from_secs(1);

/// Adds, enqueues, controls and lists the work of one namespace. It needs no running node, and is
/// cheap to clone.
///
/// Each call takes effect whole or not at all, unless it says otherwise. If its future is dropped,
/// it may still take effect.
///
/// ```
/// # use std::time::Duration;
/// # use campanile::{Client, Enqueue, Job, Pause, Scope, Trigger};
/// # #[derive(serde::Serialize, serde::Deserialize)]
/// # struct Email { to: String }
/// # impl Job for Email { const KIND: &str = "email"; }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> campanile::Result<()> {
/// # let store = campanile_store_ram::RamStore::new();
/// let client = Client::new(store);
/// let email = || Email { to: "ada@example.com".into() };
///
/// client.enqueue(Enqueue::new(email()).delay(Duration::from_mins(5))).await?;
/// client.add(Trigger::cron("digests/ada", "0 8 * * MON", email())).await?;
/// client.pause(Scope::group("digests"), Pause::new().reason("new template")).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Client {
    pub(crate) repository: Repository,
    operator: Option<Arc<str>>,
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("namespace", &self.namespace()).finish_non_exhaustive()
    }
}

impl Client {
    /// A client of the `default` namespace.
    pub fn new(store: impl JobStore) -> Self {
        Self::on(Repository::new(Arc::new(store), crate::DEFAULT_NAMESPACE, None))
    }

    /// A client of a named namespace.
    pub fn in_namespace(store: impl JobStore, namespace: &str) -> Result<Self> {
        check_namespace(namespace)?;
        Ok(Self::on(Repository::new(Arc::new(store), namespace, None)))
    }

    /// Draws every random choice from a seed, so that a simulation can be replayed.
    #[doc(hidden)]
    #[must_use]
    pub fn seeded(self, seed: u64) -> Self {
        Self {
            repository: Repository::new(
                self.repository.store.clone(),
                self.namespace(),
                Some(seed),
            ),
            ..self
        }
    }

    pub(crate) fn on(repository: Repository) -> Self {
        Self { repository, operator: None }
    }

    /// A client whose every change is recorded under this person's name.
    #[must_use]
    pub fn as_operator(&self, name: &str) -> Self {
        Self { repository: self.repository.clone(), operator: Some(clip(name, 200).into()) }
    }

    /// The namespace that it works in.
    pub fn namespace(&self) -> &str {
        &self.repository.namespace
    }

    /// The store's clock, which is the one that decides what is due.
    pub async fn now(&self) -> Result<jiff::Timestamp> {
        let mut txn = self.repository.read().await?;
        txn.get(&[], Lock::None).await?;
        Ok(txn.records.now.into())
    }

    /// The cached cluster state, unless the clock is due for a reading anyway.
    async fn recent_view(&self) -> Result<Arc<ClusterState>> {
        match self.repository.clock.age() < CLOCK_TRUST {
            true => Ok(self.repository.cluster()),
            false => self.repository.refresh().await,
        }
    }

    /// Makes a change exactly once, and records it. The record is how a try that follows a lost
    /// reply knows that the change has been made.
    pub(crate) async fn act<T, F>(
        &self,
        deed: Deed,
        change: impl Fn(Txn<'static>, Attempt) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<(Txn<'static>, T)>>,
    {
        self.repository.refresh().await?;
        let (id, action) = self.action(deed);
        let (outcome, change) = (Mutex::new(None), &change);
        let (id, action, outcome_slot) = (&id, &action, &outcome);
        let attempt = move |attempt: Attempt| async move {
            let mut txn = self.repository.write().await?;
            if attempt.in_doubt && !txn.get(std::slice::from_ref(id), Lock::None).await?.is_empty()
            {
                return Ok(());
            }
            let changed = change(txn, attempt).await;
            // A try that is in doubt may land while this one waits for its locks.
            if attempt.in_doubt && !matches!(changed, Err(Error::Store(_))) {
                let mut look = self.repository.read().await?;
                if !look.get(std::slice::from_ref(id), Lock::None).await?.is_empty() {
                    return Ok(());
                }
            }
            let (mut txn, value) = changed?;
            *outcome_slot.lock() = Some(value);
            txn.records.put(id, action.clone());
            txn.commit().await.map(drop)
        };
        self.repository.retry(attempt).await?;
        Ok(outcome.into_inner().expect("a commit was made after the outcome was set"))
    }

    /// The record of a change that is made now.
    fn action(&self, Deed { verb, subject, note }: Deed) -> (RecordId, Action) {
        let (at, serial) = (self.repository.clock.now(), self.repository.rng().u32(..));
        // Counting down puts the latest first in a scan.
        let key = format!("{:016x}{serial:08x}", i64::MAX - at.micros().max(0));
        let action = Action { at, by: self.operator.clone(), verb: verb.into(), subject, note };
        (RecordId::new(Space::ACTION, key), action)
    }

    /// Does the chores that a change left. If that fails, the change stands and a node does them.
    pub(crate) async fn see_through(&self, chores: impl IntoIterator<Item = RecordId>) {
        let chores: Vec<_> = chores.into_iter().collect();
        for chore in &chores {
            if let Err(error) = self.repository.complete(chore).await {
                tracing::debug!(%error, "leaving a chore to the nodes");
            }
        }
    }
}

/// A change, as the record of actions describes it.
pub(crate) struct Deed {
    verb: &'static str,
    subject: String,
    note: Option<String>,
}

impl Deed {
    fn new(verb: &'static str, what: Noun, key: impl std::fmt::Display) -> Self {
        Self { verb, subject: format!("{what} {:?}", clip(&key.to_string(), 250)), note: None }
    }

    pub(crate) fn of(verb: &'static str, subject: impl ToString) -> Self {
        Self { verb, subject: clip(&subject.to_string(), 300), note: None }
    }

    fn note(self, note: Option<String>) -> Self {
        Self { note, ..self }
    }
}

/// Refuses a name that no namespace can have: one is 1 to 64 ASCII letters, digits, `-`, `_` and `.`.
pub fn check_namespace(name: &str) -> Result<()> {
    namespace_fault(name).map_or(Ok(()), |fault| Err(Error::invalid(Noun::Namespace, name, fault)))
}

/// Text that no key can hold is not worth a query, and some would not survive one.
pub(crate) fn could_be_key(text: &str) -> bool {
    text.len() <= 400 && !text.contains(char::is_control)
}

/// A key to look for.
pub(crate) fn lookup(what: Noun, key: &str) -> Result<crate::model::Key> {
    match could_be_key(key) {
        true => Ok(key.into()),
        false => Err(Error::not_found(what, clip(key, 200))),
    }
}

/// The shortest lease that a job's `takeover_after` is held to.
pub(crate) fn lease(cluster: &ClusterState) -> Duration {
    cluster.nodes.iter().map(|node| node.lease).min().unwrap_or(2 * crate::DEFAULT_CHECK_IN)
}
