//! A store that is slow to begin writing, or that fails check-ins.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use campanile::store::{
    Access, JobStore, Presence, StoreError, StoreResult, Transaction, Wake, async_trait,
};
use uuid::Uuid;

pub struct Meddler {
    store: Arc<dyn JobStore>,
    /// The range of the random wait between a node's reading of the queues and its claim.
    delay: (Duration, Duration),
    pub fails_check_ins: Arc<AtomicBool>,
}

impl Meddler {
    pub fn new(store: Arc<dyn JobStore>) -> Self {
        Self { store, delay: Default::default(), fails_check_ins: Arc::default() }
    }

    pub fn delaying(self, least: Duration, most: Duration) -> Self {
        Self { delay: (least, most), ..self }
    }
}

#[async_trait]
impl JobStore for Meddler {
    async fn begin(&self, namespace: &str, access: Access) -> StoreResult<Box<dyn Transaction>> {
        let (least, most) = self.delay;
        if access == Access::Write {
            tokio::time::sleep(least + (most - least).mul_f64(fastrand::f64())).await;
        }
        self.store.begin(namespace, access).await
    }

    async fn attend(&self, namespace: &str, node: Uuid) -> StoreResult<Box<dyn Presence>> {
        Ok(Box::new(Line(self.store.attend(namespace, node).await?, self.fails_check_ins.clone())))
    }
}

struct Line(Box<dyn Presence>, Arc<AtomicBool>);

#[async_trait]
impl Presence for Line {
    async fn begin(&self) -> StoreResult<Box<dyn Transaction>> {
        match self.1.load(SeqCst) {
            true => Err(StoreError::Unavailable("the test fails check-ins".into())),
            false => self.0.begin().await,
        }
    }

    fn is_exact(&self) -> bool {
        self.0.is_exact()
    }

    async fn attends(&self, node: Uuid) -> StoreResult<bool> {
        self.0.attends(node).await
    }

    async fn woken(&self) -> Wake {
        self.0.woken().await
    }
}
