use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::samples::{assert_same, ids, inserting};
use crate::store::{
    Access, Changes, JobStore, Lock, Page, PageQuery, Place, Presence, QueueRange, Record,
    RecordId, Scan, StoreError, StoreResult, Transaction,
};

/// The store under test, and the namespace that a case works in.
#[derive(Clone)]
pub struct Fixture {
    store: Arc<dyn JobStore>,
    peer: Arc<dyn JobStore>,
    pub(super) namespace: String,
}

impl From<Fixture> for super::behaviour::Rig {
    fn from(fixture: Fixture) -> Self {
        Self::new([fixture.store, fixture.peer])
    }
}

impl Fixture {
    /// Takes two handles on the same storage.
    pub fn new((store, peer): (impl JobStore, impl JobStore)) -> Self {
        let namespace = Uuid::new_v4().simple().to_string();
        Self { store: Arc::new(store), peer: Arc::new(peer), namespace }
    }

    /// The same namespace, as another process sees it.
    pub(super) fn peer(&self) -> Self {
        Self { store: self.peer.clone(), peer: self.store.clone(), ..self.clone() }
    }

    /// Several contenders, on both handles.
    pub(super) fn rivals(&self) -> [Self; 4] {
        [self.clone(), self.peer(), self.clone(), self.peer()]
    }

    pub(super) fn within(&self, namespace: String) -> Self {
        Self { namespace, ..self.clone() }
    }

    pub(super) async fn begin(&self, access: Access) -> StoreResult<Box<dyn Transaction>> {
        self.store.begin(&self.namespace, access).await
    }

    pub(super) async fn reader(&self) -> Box<dyn Transaction> {
        self.begin(Access::Read).await.expect("begin to read")
    }

    pub(super) async fn writer(&self) -> Box<dyn Transaction> {
        self.begin(Access::Write).await.expect("begin to write")
    }

    /// A transaction that has locked these records.
    pub(super) async fn holder(&self, records: &[Record]) -> Box<dyn Transaction> {
        let mut holder = self.writer().await;
        let locked = holder.get(&ids(records), Lock::Wait).await.expect("lock records");
        assert_eq!(locked.items.len(), records.len());
        holder
    }

    pub(super) async fn attend(&self, node: Uuid) -> Box<dyn Presence> {
        self.store.attend(&self.namespace, node).await.expect("attend")
    }

    pub(super) async fn attends(&self, node: Uuid) -> Option<bool> {
        self.store.attends(&self.namespace, node).await.expect("ask whether a node attends")
    }

    pub(super) async fn try_commit(&self, changes: &Changes) -> StoreResult<()> {
        self.begin(Access::Write).await?.commit(changes).await
    }

    pub(super) async fn commit(&self, changes: &Changes) {
        self.try_commit(changes).await.expect("commit");
    }

    /// Stores records and hands them back.
    pub(super) async fn insert<R: AsRef<[Record]>>(&self, records: R) -> R {
        self.commit(&inserting(records.as_ref())).await;
        records
    }

    /// In order of id.
    pub(super) async fn get(&self, ids: &[RecordId]) -> Vec<Record> {
        by_id(self.reader().await.get(ids, Lock::None).await.expect("get").items)
    }

    /// Reads in a transaction of its own, which then ends. In order of id.
    pub(super) async fn lock(&self, ids: &[RecordId], lock: Lock) -> StoreResult<Vec<Record>> {
        Ok(by_id(self.begin(Access::Write).await?.get(ids, lock).await?.items))
    }

    pub(super) async fn scan(&self, scan: &Scan, limit: usize) -> Vec<Record> {
        self.reader().await.scan(scan, limit).await.expect("scan").items
    }

    /// Also checks that locking reads and `queue_len` agree.
    pub(super) async fn queue(&self, range: &QueueRange) -> Vec<Record> {
        let found = self.reader().await.queue(range, Lock::None).await.expect("read a queue").items;
        let length = self.reader().await.queue_len(range).await.expect("measure a queue");
        assert_eq!(length, found.len() as u64, "queue_len of {range:?}");
        let mut writer = self.writer().await;
        for lock in [Lock::Wait, Lock::Skip] {
            let locked = writer.queue(range, lock).await.expect("lock a queue").items;
            assert_eq!(places(&locked), places(&found), "{range:?} with {lock:?}");
        }
        writer.commit(&Changes::default()).await.expect("commit nothing");
        found
    }

    /// In order of queue.
    pub(super) async fn heads(&self) -> Vec<Place> {
        let mut heads = self.reader().await.heads().await.expect("read heads").items;
        heads.sort_by(|a, b| a.queue.cmp(&b.queue));
        heads
    }

    pub(super) async fn pages(&self, query: &PageQuery) -> Vec<Page> {
        self.reader().await.pages(query).await.expect("read pages")
    }

    /// Checks through the other handle, which nothing uncommitted reaches.
    pub(super) async fn assert_holds(&self, records: &[Record]) {
        assert_same(&self.peer().get(&ids(records)).await, &by_id(records.to_vec()));
    }

    pub(super) async fn assert_lacks(&self, records: &[Record]) {
        assert_same(&self.peer().get(&ids(records)).await, &[]);
    }
}

pub(super) fn by_id(mut records: Vec<Record>) -> Vec<Record> {
    records.sort_by(|a, b| a.id.cmp(&b.id));
    records
}

fn places(records: &[Record]) -> Vec<Option<&Place>> {
    records.iter().map(|record| record.place.as_ref()).collect()
}

/// Gives another task the chance to go wrong. No case fails because it took longer.
pub(super) async fn linger() {
    tokio::time::sleep(Duration::from_millis(100)).await;
}

/// Whether a transaction went through. A conflict is the one failure allowed.
pub(super) fn won<T>(result: StoreResult<T>) -> Option<T> {
    match result {
        Ok(value) => Some(value),
        Err(StoreError::Conflict) => None,
        Err(error) => panic!("neither a success nor a conflict: {error:?}"),
    }
}

/// Tries a transaction again for as long as it conflicts.
pub(super) async fn persist<T, F: Future<Output = StoreResult<T>>>(attempt: impl Fn() -> F) -> T {
    loop {
        match won(attempt().await) {
            Some(value) => return value,
            None => tokio::task::yield_now().await,
        }
    }
}

/// Runs one task for each of the fixture's rivals, all at once.
pub(super) async fn race<F>(store: &Fixture, task: impl Fn(Fixture) -> F) -> Vec<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    store.rivals().map(task).into_iter().collect::<tokio::task::JoinSet<_>>().join_all().await
}
