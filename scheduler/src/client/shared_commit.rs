//! Calls that arrive together share a commit.
//!
//! A call that finds a turn free makes its own commit at once. Those that find none form a group,
//! which takes the next. No task is spawned for that: any of the group's callers drives its commit,
//! which so goes on whichever of the others are dropped or left unpolled.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, Shared, WeakShared};
use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::sync::Semaphore;
use tokio::task::yield_now;
use tokio::time::timeout;

use crate::error::{Error, Result};
use crate::repository::{Attempt, Repository, Txn};
use crate::store::{StoreError, StoreResult, async_trait};

/// One commit can be in the store while the other is being put together.
const TURNS: usize = 2;
/// How long a group waits for commits that are slow or stuck, before it goes without a turn.
const PATIENCE: Duration = Duration::from_millis(1);
const LARGEST_GROUP: usize = 500;

/// What one call writes. It must wait for no lock, or it would hold up its whole group.
#[async_trait]
pub(super) trait Change: Send + Sync {
    async fn make(&self, txn: &mut Txn<'_>, attempt: Attempt) -> Result<()>;
}

pub(super) struct SharedCommits {
    turns: Semaphore,
    /// How many groups are committing without a turn.
    impatient: AtomicU32,
    next: Mutex<Option<Group>>,
}

type Commit = BoxFuture<'static, StoreResult<()>>;

/// The changes of a group, until it begins to commit. One whose call was dropped is left out.
type Members = Arc<Mutex<Option<Vec<Weak<dyn Change>>>>>;

struct Group {
    members: Members,
    commit: WeakShared<Commit>,
    /// The commit's timers are those of one runtime, which may stop before another does.
    runtime: runtime::Id,
}

/// Adds one to a count, until it is dropped.
struct Counted<'a>(&'a AtomicU32);

impl<'a> Counted<'a> {
    fn among(count: &'a AtomicU32) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl SharedCommits {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { turns: Semaphore::new(TURNS), impatient: 0.into(), next: Mutex::default() })
    }

    /// Commits a change. Only the first try is shared, so what goes wrong is each call's own.
    pub async fn commit(
        self: &Arc<Self>,
        repository: &Repository,
        change: Arc<dyn Change>,
    ) -> Result<()> {
        let change = &change;
        let attempt = |attempt: Attempt| async move {
            let turn = attempt.first.then(|| self.turns.try_acquire());
            if let (Some(Err(_)), Ok(runtime)) = (&turn, Handle::try_current()) {
                return Ok(self.join(repository, change, runtime.id()).await?);
            }
            commit(repository, std::slice::from_ref(change), attempt).await
        };
        repository.retry(attempt).await
    }

    fn join(
        self: &Arc<Self>,
        repository: &Repository,
        change: &Arc<dyn Change>,
        runtime: runtime::Id,
    ) -> Shared<Commit> {
        let (mut next, change) = (self.next.lock(), Arc::downgrade(change));
        if let Some(group) = next.as_ref().filter(|group| group.runtime == runtime)
            && let Some(members) = &mut *group.members.lock()
            && members.len() < LARGEST_GROUP
            && let Some(commit) = group.commit.upgrade()
        {
            members.push(change);
            return commit;
        }
        let members = Arc::new(Mutex::new(Some(vec![change])));
        let commit =
            self.clone().commit_group(repository.clone(), members.clone()).boxed().shared();
        *next = commit.downgrade().map(|commit| Group { members, commit, runtime });
        commit
    }

    async fn commit_group(
        self: Arc<Self>,
        repository: Repository,
        members: Members,
    ) -> StoreResult<()> {
        // A store that is slow for everyone gets larger groups, rather than ever more of them.
        let patience = PATIENCE * 4u32.pow(self.impatient.load(Relaxed).min(5));
        let turn = timeout(patience, self.turns.acquire()).await;
        let _turn = turn.map_err(|_| Counted::among(&self.impatient));
        // The callers of the last commit are ready to run, and many will call again at once.
        yield_now().await;
        let members = members.lock().take().unwrap_or_default();
        let changes = Vec::from_iter(members.iter().filter_map(Weak::upgrade));
        match commit(&repository, &changes, Attempt { first: true, in_doubt: false }).await {
            Ok(()) => Ok(()),
            Err(Error::Store(error @ (StoreError::InDoubt(_) | StoreError::Unavailable(_)))) => {
                Err(error)
            }
            // Nothing was written, and it may be one change's fault. Each is now tried by itself.
            Err(_) => Err(StoreError::Conflict),
        }
    }
}

async fn commit(
    repository: &Repository,
    changes: &[Arc<dyn Change>],
    attempt: Attempt,
) -> Result<()> {
    let mut txn = repository.write().await?;
    txn.records.reserve(changes.len());
    for change in changes {
        change.make(&mut txn, attempt).await?;
    }
    txn.commit().await.map(drop)
}
