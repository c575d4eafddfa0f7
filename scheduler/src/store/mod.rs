//! The seam between the engine and its storage.
//!
//! A store keeps two things for each namespace: versioned [`Record`]s, each of which may stand in
//! one time-ordered [`Queue`], and [`Page`]s of history. It locks them, hands them over and writes
//! [`Changes`] atomically. It never looks inside one, and knows no policy.
//!
//! Instants are whole microseconds. Keys and queue names are compared and ordered as bytes.
//!
//! What a store is asked to do is exhaustive on purpose. A store that ignored a new field would be
//! wrong, so adding one is a breaking change.

mod error;
mod inbox;
mod page;

use std::sync::Arc;

pub use async_trait::async_trait;
use jiff::Timestamp;
use uuid::Uuid;

use crate::model::Moment;
pub use crate::model::{Body, BodyDecoder, Flags, Place, Queue, Record, RecordId, Space, Version};
pub use error::{StoreError, StoreResult};
pub use inbox::InboxRow;
pub use page::{Fingerprint, Page, PageId, PageQuery};

/// Storage that nodes and clients share.
///
/// A namespace is 1 to 64 ASCII letters, digits, `-`, `_` and `.`. Every call must end by itself,
/// with an error if need be, and must leave the store usable if its future is dropped.
#[async_trait]
pub trait JobStore: Send + Sync + 'static {
    /// Opens a transaction, which sees nothing of other namespaces.
    async fn begin(&self, namespace: &str, access: Access) -> StoreResult<Box<dyn Transaction>>;

    /// Lets a node in, until the returned value is dropped.
    async fn attend(&self, namespace: &str, node: Uuid) -> StoreResult<Box<dyn Presence>>;

    /// What [`Presence::attends`] would say, for reports by those who are no node. `None` where
    /// liveness is not [exact](Presence::is_exact).
    async fn attends(&self, _namespace: &str, _node: Uuid) -> StoreResult<Option<bool>> {
        Ok(None)
    }

    /// Whether it is in a database on which callers can have [transactions](Enlist) of their own.
    fn can_enlist(&self) -> bool {
        true
    }

    /// The store itself, if its own crate has to find it again behind a [client](crate::Client::store_as).
    fn as_any(&self) -> Option<&dyn std::any::Any> {
        None
    }

    /// Whether other programs can put jobs into an [inbox](Transaction::inbox) of its.
    fn has_inbox(&self) -> bool {
        false
    }

    /// Whether a transaction is quicker without locks, because each of its reads and its commit then
    /// take one round trip. Only such a store is sent [impatient](Changes::impatient) changes.
    fn prefers_optimistic(&self) -> bool {
        false
    }
}

#[async_trait]
impl<S: JobStore + ?Sized> JobStore for Arc<S> {
    async fn begin(&self, namespace: &str, access: Access) -> StoreResult<Box<dyn Transaction>> {
        (**self).begin(namespace, access).await
    }

    async fn attend(&self, namespace: &str, node: Uuid) -> StoreResult<Box<dyn Presence>> {
        (**self).attend(namespace, node).await
    }

    async fn attends(&self, namespace: &str, node: Uuid) -> StoreResult<Option<bool>> {
        (**self).attends(namespace, node).await
    }

    fn can_enlist(&self) -> bool {
        (**self).can_enlist()
    }

    fn as_any(&self) -> Option<&dyn std::any::Any> {
        (**self).as_any()
    }

    fn has_inbox(&self) -> bool {
        (**self).has_inbox()
    }

    fn prefers_optimistic(&self) -> bool {
        (**self).prefers_optimistic()
    }
}

/// What a transaction is going to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reads with [`Lock::None`] only, and is then dropped. It should not wait for writers.
    Read,
    /// May lock and commit. One that only commits should cost a single round trip.
    Write,
}

/// How a read treats the records it returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Takes no lock and waits for none.
    None,
    /// Locks them until the transaction ends, waiting for other holders.
    Wait,
    /// Locks them until the transaction ends, leaving out those that others hold.
    Skip,
}

/// A short unit of work. Each read sees all that was committed before it began.
///
/// Dropping it releases its locks and writes nothing. After any error it is dropped.
#[async_trait]
pub trait Transaction: Send {
    /// The records that exist among `ids`, in any order. `ids` is sorted and free of repeats, and
    /// locks are taken in its order. It may be empty, to read the clock.
    async fn get(&mut self, ids: &[RecordId], lock: Lock) -> StoreResult<Found<Record>>;

    /// The first `limit` records that match, in key order. Takes no lock.
    async fn scan(&mut self, scan: &Scan, limit: usize) -> StoreResult<Found<Record>>;

    /// How many records match, for each combination of flags that occurs among them.
    async fn count(&mut self, scan: &Scan) -> StoreResult<Vec<(Flags, u64)>>;

    /// The first `range.limit` records of a stretch of one queue, earliest first.
    async fn queue(&mut self, range: &QueueRange, lock: Lock) -> StoreResult<Found<Record>>;

    /// The first `limit` records of each of these queues, in any order. Takes no lock.
    ///
    /// It is asked for up to thousands of queues, so a store with round trips should do better.
    async fn fronts(&mut self, queues: &[Queue], limit: usize) -> StoreResult<Vec<Record>> {
        let mut all = Vec::new();
        for queue in queues {
            all.extend(
                self.queue(&QueueRange::front(queue.clone(), limit), Lock::None).await?.items,
            );
        }
        Ok(all)
    }

    /// How many records [`queue`](Self::queue) would return without locking.
    async fn queue_len(&mut self, range: &QueueRange) -> StoreResult<u64>;

    /// The earliest place in each [ready](Queue::is_ready) queue that is not empty. Its cost
    /// follows the number of such queues, not their length.
    async fn heads(&mut self) -> StoreResult<Found<Place>>;

    /// Pages of history.
    async fn pages(&mut self, query: &PageQuery) -> StoreResult<Vec<Page>>;

    /// Each [`Page::source`] among the pages whose [`Page::held_until`] is at most `now`, with the
    /// sum of its [`Page::runs`] there, in any order.
    async fn history_sizes(&mut self, now: Timestamp) -> StoreResult<Vec<(i64, u64)>>;

    /// The sum of the [`history_sizes`](Self::history_sizes).
    async fn history_len(&mut self, now: Timestamp) -> StoreResult<u64> {
        Ok(self.history_sizes(now).await?.iter().map(|(_, runs)| runs).sum())
    }

    /// The first `limit` rows of the namespace's inbox, by id. Asked only of a store that
    /// [has one](JobStore::has_inbox).
    async fn inbox(&mut self, _limit: usize, _lock: Lock) -> StoreResult<Vec<InboxRow>> {
        Ok(Vec::new())
    }

    /// Applies all of `changes` durably, or none of them.
    ///
    /// Fails with [`StoreError::Conflict`] if a record or page is not as they expect.
    async fn commit(self: Box<Self>, changes: &Changes) -> StoreResult<()>;
}

/// One node's own line to the store.
#[async_trait]
pub trait Presence: Send + Sync {
    /// Opens a [writing](Access::Write) transaction that other work cannot starve.
    ///
    /// Unless liveness is [exact](Self::is_exact), it is called from a thread and a runtime of
    /// their own, one transaction at a time, and must need no other runtime to make progress.
    async fn begin(&self) -> StoreResult<Box<dyn Transaction>>;

    /// Whether all nodes share one host, so that [`attends`](Self::attends) is the truth.
    fn is_exact(&self) -> bool;

    /// Whether that node's `Presence` still exists. Asked only where liveness is exact.
    async fn attends(&self, node: Uuid) -> StoreResult<bool>;

    /// Waits for a reason to look at the queues. Called from one task, in a loop.
    ///
    /// The [`Changes::wake`] of every commit in the namespace must be followed by a return, also
    /// if it came between two calls. A store that cannot be sure of that returns [`Wake::Look`]
    /// every 250 ms.
    async fn woken(&self) -> Wake;
}

/// A caller's own open transaction, on the database that the store is in.
#[async_trait]
pub trait Enlist: Send {
    /// A store transaction that runs inside it. Its `commit` writes without committing, and leaves
    /// the caller's transaction usable after a conflict.
    async fn enlist<'a>(&'a mut self, namespace: &str) -> StoreResult<Box<dyn Transaction + 'a>>;
}

/// Why a node should look at the queues.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wake {
    /// Records were put at these places, and nothing else happened.
    At(Vec<Place>),
    /// Anything may have happened.
    Look,
}

/// What a read found.
#[derive(Clone, Debug)]
pub struct Found<T> {
    /// The store's clock, at some moment during the call.
    pub now: Timestamp,
    /// What was asked for.
    pub items: Vec<T>,
}

/// A selection of the records of one space.
#[derive(Clone, Debug)]
pub struct Scan {
    /// Where to look.
    pub space: Space,
    /// What keys start with.
    pub prefix: String,
    /// Only keys greater than this one.
    pub after: Option<Arc<str>>,
    /// What keys contain, exactly.
    pub containing: String,
    /// Flags that must all be set.
    pub with: Flags,
    /// Flags that must all be clear.
    pub without: Flags,
}

impl Scan {
    /// Every record of a space.
    pub fn of(space: Space) -> Self {
        Self {
            space,
            prefix: String::new(),
            after: None,
            containing: String::new(),
            with: Flags::empty(),
            without: Flags::empty(),
        }
    }
}

/// A stretch of one queue.
#[derive(Clone, Debug)]
pub struct QueueRange {
    /// The queue.
    pub queue: Queue,
    /// The earliest instant, inclusive.
    pub from: Timestamp,
    /// The latest instant, inclusive.
    pub until: Timestamp,
    /// The most records to return.
    pub limit: usize,
}

impl QueueRange {
    /// The first `limit` records of a queue, whatever their instants.
    pub fn front(queue: Queue, limit: usize) -> Self {
        Self { queue, from: Moment::MIN.into(), until: Moment::MAX.into(), limit }
    }
}

/// What one transaction writes. Each list of records is sorted by id, and no id comes twice.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// Records that must be at this version, or absent for `None`. The check takes no lock.
    pub expect: Vec<(RecordId, Option<Version>)>,
    /// Records that must not exist yet.
    pub insert: Vec<Record>,
    /// Records to replace, which the transaction may or may not have locked.
    pub update: Vec<Update>,
    /// Records to delete, each of which must be at this version.
    pub delete: Vec<(RecordId, Version)>,
    /// The ids of [rows of the inbox](Transaction::inbox) to delete, each of which must exist.
    pub remove_from_inbox: Vec<i64>,
    /// Pages to delete, each of which must exist. They go before `add_pages` come.
    pub remove_pages: Vec<PageId>,
    /// Pages to add, whose ids must not be taken.
    pub add_pages: Vec<Page>,
    /// Places that other nodes should hear of soon; see [`Presence::woken`].
    pub wake: Vec<Place>,
    /// Whether a record that another transaction holds is a conflict within a few milliseconds,
    /// instead of being waited for.
    pub impatient: bool,
}

/// The replacement of one record.
#[derive(Clone, Debug)]
pub struct Update {
    /// The version that the stored record must have.
    pub from: Version,
    /// What it becomes.
    pub record: Record,
    /// Whether [`Body::spec`] changed. If not, it need not be encoded or written.
    pub respecified: bool,
}
