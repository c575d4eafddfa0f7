use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use campanile::store::{
    Access, JobStore, Presence, StoreError, StoreResult, Transaction, Wake, async_trait,
};
use campanile::testing::TestKit;
use campanile::{Builder, Context, Job, JobResult, Outcome, Timestamp};
use campanile_store_ram::RamStore;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

pub const START: &str = "2027-03-01T00:00:00Z";
pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Work(pub u32);

impl Job for Work {
    const KIND: &str = "work";
}

pub async fn succeed<S>(_: Work, _: Context<S>) -> JobResult {
    Ok(())
}

pub async fn kit(set_up: impl FnOnce(Builder<()>) -> Builder<()>) -> TestKit {
    RamStore::test_kit(START, (), set_up).await.unwrap()
}

pub fn outcomes(kit: &TestKit) -> Vec<Outcome> {
    kit.runs().iter().map(|run| run.outcome).collect()
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn add(&self, line: impl ToString) {
        self.0.lock().push(line.to_string());
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().clone()
    }

    pub async fn shows(&self, line: &str) {
        until(line, || self.lines().iter().any(|known| known == line)).await;
    }
}

pub async fn until(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < 2 * MINUTE, "waited in vain for {what}");
        sleep(Duration::from_millis(10)).await;
    }
}

/// A store on tokio's clock, which tests pause.
pub fn store() -> RamStore {
    let (start, origin) = (START.parse::<Timestamp>().unwrap(), Instant::now());
    RamStore::new().with_clock(move || start + origin.elapsed())
}

/// One node's way to a store on another host, where liveness rests on leases.
#[derive(Clone)]
pub struct Line {
    store: RamStore,
    pub cut: Arc<AtomicBool>,
    /// Those that are not check-ins.
    pub transactions: Arc<AtomicUsize>,
}

impl Line {
    pub fn to(store: &RamStore) -> Self {
        Self { store: store.clone(), cut: Arc::default(), transactions: Arc::default() }
    }

    fn check(&self) -> StoreResult<()> {
        if self.cut.load(SeqCst) { Err(StoreError::Unavailable("cut".into())) } else { Ok(()) }
    }
}

#[async_trait]
impl JobStore for Line {
    async fn begin(&self, namespace: &str, access: Access) -> StoreResult<Box<dyn Transaction>> {
        self.check()?;
        self.transactions.fetch_add(1, SeqCst);
        self.store.begin(namespace, access).await
    }

    async fn attend(&self, namespace: &str, node: Uuid) -> StoreResult<Box<dyn Presence>> {
        Ok(Box::new(Remote(self.clone(), self.store.attend(namespace, node).await?)))
    }
}

struct Remote(Line, Box<dyn Presence>);

#[async_trait]
impl Presence for Remote {
    async fn begin(&self) -> StoreResult<Box<dyn Transaction>> {
        self.0.check()?;
        self.1.begin().await
    }

    fn is_exact(&self) -> bool {
        false
    }

    async fn attends(&self, node: Uuid) -> StoreResult<bool> {
        self.1.attends(node).await
    }

    async fn woken(&self) -> Wake {
        self.1.woken().await
    }
}
