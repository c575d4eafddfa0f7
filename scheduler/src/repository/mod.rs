//! Transactions on one namespace: reading records into a working set for the rules, and writing back
//! what they decided. Nodes and clients both work through it.

pub(crate) mod chores;
mod clock;
mod cluster;
mod declared;
pub(crate) mod define;
mod lines;
mod notices;
mod optimism;
pub(crate) mod pages;
mod pipelines;
pub(crate) mod retention;
mod shared;
mod ties;
mod txn;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use shared::Shared;
use txn::Unlocked;
pub(crate) use txn::{Committed, Txn};

use crate::error::{Error, Result};
use crate::rules::ClusterState;
use crate::store::{Access, Enlist, JobStore, StoreError, Transaction};

/// How long a transaction is tried again while others keep getting in its way.
const CONFLICT_PATIENCE: Duration = Duration::from_secs(30);
/// How long it is tried again to find out whether it was committed.
const DOUBT_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Repository(Arc<Shared>);

impl std::ops::Deref for Repository {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// What is known about earlier tries at a transaction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attempt {
    /// A first try may guess at records instead of reading them: the commit checks the guess.
    pub first: bool,
    /// Whether an earlier try may have been committed.
    pub in_doubt: bool,
}

impl Repository {
    pub fn new(store: Arc<dyn JobStore>, namespace: &str, seed: Option<u64>) -> Self {
        Self(Arc::new(Shared::new(store, namespace, seed)))
    }

    pub async fn read(&self) -> Result<Txn<'static>> {
        Ok(self.within(self.store.begin(&self.namespace, Access::Read).await?))
    }

    pub async fn write(&self) -> Result<Txn<'static>> {
        Ok(self.within(self.store.begin(&self.namespace, Access::Write).await?))
    }

    /// Like `write`, but [without locks](optimism) while that pays.
    pub async fn write_optimistically(&self) -> Result<Txn<'static>> {
        let unlocked = self.is_optimistic().then(Unlocked::new);
        Ok(Txn { unlocked, ..self.write().await? })
    }

    pub fn within<'a>(&self, tx: Box<dyn Transaction + 'a>) -> Txn<'a> {
        Txn::new(self.0.clone(), tx)
    }

    /// A transaction inside a caller's own.
    pub async fn enlist<'a>(&self, open: &'a mut (impl Enlist + ?Sized)) -> Result<Txn<'a>> {
        if !self.store.can_enlist() {
            let why = "this client or run is on a store in memory, such as the test kit's, which \
                       takes no part in a database's transaction; use one on that database";
            return Err(Error::Refused(why.into()));
        }
        Ok(Txn { enlisted: true, ..self.within(open.enlist(&self.namespace).await?) })
    }

    /// Reads the store's clock, and the cluster state if it has changed.
    pub async fn refresh(&self) -> Result<Arc<ClusterState>> {
        self.read().await?.refresh_cluster().await
    }

    /// Runs a transaction until no other gets in its way and its outcome is known.
    pub async fn retry<T, F>(&self, mut transaction: impl FnMut(Attempt) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (began, mut doubt, mut tries) = (Instant::now(), None, 0u32);
        loop {
            let attempt = Attempt { first: tries == 0, in_doubt: doubt.is_some() };
            let error = match transaction(attempt).await {
                Err(Error::Store(error)) => error,
                done => return done,
            };
            tries += 1;
            if matches!(error, StoreError::InDoubt(_)) {
                doubt.get_or_insert((Instant::now(), error.clone()));
            }
            let longest = match (&error, &doubt) {
                (StoreError::Conflict, _) if began.elapsed() < CONFLICT_PATIENCE => {
                    Duration::from_millis((1 << (tries - 1).min(6)) - 1)
                }
                (StoreError::InDoubt(_) | StoreError::Unavailable(_), Some((since, _)))
                    if since.elapsed() < DOUBT_PATIENCE =>
                {
                    Duration::from_millis(200)
                }
                _ => return Err(doubt.map_or(error, |(_, doubt)| doubt).into()),
            };
            if !longest.is_zero() {
                sleep(longest.mul_f64(self.rng().f64())).await;
            }
            // If this fails, so will the next try.
            let _ = self.refresh().await;
        }
    }
}
