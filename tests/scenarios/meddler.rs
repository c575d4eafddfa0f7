//! One node's way to a store, on which writes are slow, or check-ins or other work fail.

use std::sync::Arc;
use std::time::Duration;

use campanile::store::{
    Access, Changes, Flags, Found, JobStore, Lock, Page, PageQuery, Place, Presence, QueueRange,
    Record, RecordId, Scan, Space, StoreError, StoreResult, Transaction, Wake, async_trait,
};
use campanile::{DEFAULT_NAMESPACE, Timestamp};
use parking_lot::Mutex;
use tokio::time::sleep;
use uuid::Uuid;

/// Clones share their faults.
#[derive(Clone)]
pub struct Meddler {
    store: Arc<dyn JobStore>,
    is_remote: bool,
    faults: Arc<Mutex<Faults>>,
}

#[derive(Default)]
struct Faults {
    /// The range of a write's random wait, before its first read or before its commit.
    delay: (Duration, Duration),
    /// How long it takes to begin a read.
    read_delay: Duration,
    chance: fastrand::Rng,
    fails_check_ins: bool,
    fails_work: bool,
    loses_answer: bool,
    is_optimistic: bool,
    /// How long the next claim that takes no locks is on its way, long after its node has given up.
    late_claim: Option<Duration>,
    commits: usize,
}

impl Meddler {
    pub fn new(store: Arc<dyn JobStore>) -> Self {
        Self { store, is_remote: false, faults: Arc::default() }
    }

    /// As if the store were on another host, where liveness rests on leases.
    pub fn remote(store: Arc<dyn JobStore>, seed: u64) -> Self {
        let faults = Faults { chance: fastrand::Rng::with_seed(seed), ..Faults::default() };
        Self { store, is_remote: true, faults: Arc::new(faults.into()) }
    }

    pub fn delaying(self, least: Duration, most: Duration) -> Self {
        self.delay_writes(least, most);
        self
    }

    pub fn delay_writes(&self, least: Duration, most: Duration) {
        self.faults.lock().delay = (least, most);
    }

    pub fn delay_reads(&self, by: Duration) {
        self.faults.lock().read_delay = by;
    }

    pub fn fail_check_ins(&self, fails: bool) {
        self.faults.lock().fails_check_ins = fails;
    }

    pub fn fail_work(&self, fails: bool) {
        self.faults.lock().fails_work = fails;
    }

    pub fn cut(&self, fails: bool) {
        self.fail_check_ins(fails);
        self.fail_work(fails);
    }

    /// Cuts the line once the next commit has been made, and before its answer comes.
    pub fn cut_after_commit(&self) {
        self.faults.lock().loses_answer = true;
    }

    /// Has the node do without locks where it can, as on PostgreSQL.
    pub fn prefer_optimistic(&self) {
        self.faults.lock().is_optimistic = true;
    }

    /// Leaves the next claim that takes no locks unanswered, and delivers it so much later.
    pub fn hold_up_claim(&self, by: Duration) {
        self.faults.lock().late_claim = Some(by);
    }

    /// How many commits have gone through, not counting check-ins.
    pub fn commits(&self) -> usize {
        self.faults.lock().commits
    }

    fn unless(&self, fails: impl FnOnce(&Faults) -> bool) -> StoreResult<()> {
        match fails(&self.faults.lock()) {
            true => Err(StoreError::Unavailable("the test fails this call".into())),
            false => Ok(()),
        }
    }

    /// The waits before a write's first read and before its commit.
    fn waits(&self) -> (Duration, Duration) {
        let Faults { delay: (least, most), chance, .. } = &mut *self.faults.lock();
        let wait = *least + (*most - *least).mul_f64(chance.f64());
        if chance.bool() { (wait, Duration::ZERO) } else { (Duration::ZERO, wait) }
    }
}

#[async_trait]
impl JobStore for Meddler {
    async fn begin(&self, namespace: &str, access: Access) -> StoreResult<Box<dyn Transaction>> {
        let (first, last) = match access == Access::Write {
            true => self.waits(),
            false => (self.faults.lock().read_delay, Duration::ZERO),
        };
        if !first.is_zero() {
            sleep(first).await;
        }
        self.unless(|faults| faults.fails_work)?;
        Ok(Box::new(Hesitant(self.store.begin(namespace, access).await?, last, self.clone())))
    }

    async fn attend(&self, namespace: &str, node: Uuid) -> StoreResult<Box<dyn Presence>> {
        Ok(Box::new(Line(self.store.attend(namespace, node).await?, self.clone())))
    }

    fn prefers_optimistic(&self) -> bool {
        self.faults.lock().is_optimistic || self.store.prefers_optimistic()
    }
}

struct Line(Box<dyn Presence>, Meddler);

#[async_trait]
impl Presence for Line {
    async fn begin(&self) -> StoreResult<Box<dyn Transaction>> {
        self.1.unless(|faults| faults.fails_check_ins)?;
        self.0.begin().await
    }

    fn is_exact(&self) -> bool {
        !self.1.is_remote && self.0.is_exact()
    }

    async fn attends(&self, node: Uuid) -> StoreResult<bool> {
        self.0.attends(node).await
    }

    async fn woken(&self) -> Wake {
        self.0.woken().await
    }
}

/// A transaction that waits before it commits.
struct Hesitant(Box<dyn Transaction>, Duration, Meddler);

#[async_trait]
impl Transaction for Hesitant {
    async fn get(&mut self, ids: &[RecordId], lock: Lock) -> StoreResult<Found<Record>> {
        self.0.get(ids, lock).await
    }

    async fn scan(&mut self, scan: &Scan, limit: usize) -> StoreResult<Found<Record>> {
        self.0.scan(scan, limit).await
    }

    async fn count(&mut self, scan: &Scan) -> StoreResult<Vec<(Flags, u64)>> {
        self.0.count(scan).await
    }

    async fn queue(&mut self, range: &QueueRange, lock: Lock) -> StoreResult<Found<Record>> {
        self.0.queue(range, lock).await
    }

    async fn queue_len(&mut self, range: &QueueRange) -> StoreResult<u64> {
        self.0.queue_len(range).await
    }

    async fn heads(&mut self) -> StoreResult<Found<Place>> {
        self.0.heads().await
    }

    async fn pages(&mut self, query: &PageQuery) -> StoreResult<Vec<Page>> {
        self.0.pages(query).await
    }

    async fn history_sizes(&mut self, now: Timestamp) -> StoreResult<Vec<(i64, u64)>> {
        self.0.history_sizes(now).await
    }

    async fn commit(self: Box<Self>, changes: &Changes) -> StoreResult<()> {
        if !self.1.is_zero() {
            sleep(self.1).await;
        }
        self.2.unless(|faults| faults.fails_work)?;
        let claims =
            changes.impatient && changes.insert.iter().any(|it| it.id.space == Space::CLAIM);
        if let Some(by) = self.2.faults.lock().late_claim.take_if(|_| claims) {
            let (store, changes) = (self.2.store.clone(), changes.clone());
            tokio::spawn(async move {
                sleep(by).await;
                store.begin(DEFAULT_NAMESPACE, Access::Write).await?.commit(&changes).await
            });
            return Err(StoreError::InDoubt("the test holds this commit up".into()));
        }
        self.0.commit(changes).await?;
        self.2.faults.lock().commits += 1;
        if std::mem::take(&mut self.2.faults.lock().loses_answer) {
            self.2.cut(true);
            return Err(StoreError::InDoubt("the test drops this answer".into()));
        }
        Ok(())
    }
}
