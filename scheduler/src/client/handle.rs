//! The client itself. Its methods are in the files beside this one, and in `inspect`.

use std::sync::Arc;
use std::time::Duration;

use super::keys::check_namespace;
use super::shared_commit::SharedCommits;
use crate::error::Result;
use crate::model::key::clip;
use crate::repository::Repository;
use crate::rules::ClusterState;
use crate::store::{JobStore, Lock};

/// How long an estimate of the store's clock is trusted without a reading.
pub(super) const CLOCK_TRUST: Duration = Duration::from_secs(1);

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
    pub(super) operator: Option<Arc<str>>,
    pub(super) commits: Arc<SharedCommits>,
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("namespace", &self.namespace()).finish_non_exhaustive()
    }
}

impl Client {
    /// A client of the `default` namespace.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |_, _| {
    /// let client = Client::new(RamStore::new());
    /// client.enqueue(Receipt { order: 7 }).await?;
    /// # Ok(()) });
    /// ```
    pub fn new(store: impl JobStore) -> Self {
        Self::on(Repository::new(Arc::new(store), crate::DEFAULT_NAMESPACE, None))
    }

    /// A client of a named namespace.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |_, _| {
    /// let billing = Client::in_namespace(RamStore::new(), "billing")?;
    /// billing.enqueue(Receipt { order: 7 }).await?;
    /// # Ok(()) });
    /// ```
    pub fn in_namespace(store: impl JobStore, namespace: &str) -> Result<Self> {
        check_namespace(namespace)?;
        Ok(Self::on(Repository::new(Arc::new(store), namespace, None)))
    }

    /// Draws every random choice from a seed, so that a simulation can be replayed.
    #[doc(hidden)]
    #[must_use]
    pub fn seeded(self, seed: u64) -> Self {
        let store = self.repository.store.clone();
        let seeded = Self::on(Repository::new(store, self.namespace(), Some(seed)));
        Self { operator: self.operator, ..seeded }
    }

    pub(crate) fn on(repository: Repository) -> Self {
        Self { repository, operator: None, commits: SharedCommits::new() }
    }

    /// A client whose every change is recorded under this person's name.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// client.as_operator("ada").run_now("reports/nightly").await?;
    /// let latest = client.actions(&Paging::first(1)).await?.items.remove(0);
    /// assert_eq!(latest.by.as_deref(), Some("ada"));
    /// # Ok(()) });
    /// ```
    #[must_use]
    pub fn as_operator(&self, name: &str) -> Self {
        Self { operator: Some(clip(name, 200).into()), ..self.clone() }
    }

    /// The namespace that it works in.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// assert_eq!(client.namespace(), "default");
    /// # Ok(()) });
    /// ```
    pub fn namespace(&self) -> &str {
        &self.repository.namespace
    }

    /// The store's clock, which is the one that decides what is due.
    ///
    /// ```
    /// # use campanile_doctest::*;
    /// # run(async |client, _| {
    /// let in_an_hour = client.now().await? + Duration::from_hours(1);
    /// client.enqueue(Enqueue::new(Receipt { order: 7 }).at(in_an_hour)).await?;
    /// # Ok(()) });
    /// ```
    pub async fn now(&self) -> Result<jiff::Timestamp> {
        let mut txn = self.repository.read().await?;
        txn.get(&[], Lock::None).await?;
        Ok(txn.records.now.into())
    }

    /// The cached cluster state, unless the clock is due for a reading anyway.
    pub(super) async fn recent_cluster(&self) -> Result<Arc<ClusterState>> {
        match self.repository.clock.age() < CLOCK_TRUST {
            true => Ok(self.repository.cluster()),
            false => self.repository.refresh().await,
        }
    }
}

/// The shortest lease that a job's `takeover_after` is held to.
pub(super) fn lease(cluster: &ClusterState) -> Duration {
    cluster.nodes.iter().map(|node| node.lease).min().unwrap_or(2 * crate::DEFAULT_CHECK_IN)
}
