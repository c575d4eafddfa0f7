use std::sync::Arc;

use campanile::store::{Access, Place, Presence, StoreResult, Transaction, Wake, async_trait};
use parking_lot::Mutex;
use tokio::sync::Notify;
use uuid::Uuid;

use crate::RamStore;
use crate::namespace::Namespace;
use crate::transaction::RamTransaction;

/// A node that falls further behind than this is told to look for itself.
const MOST_UNREAD_PLACES: usize = 1024;

/// The nodes that attend one namespace.
#[derive(Default)]
pub(crate) struct Attendance(Mutex<Vec<Arc<Inbox>>>);

struct Inbox {
    node: Uuid,
    unread: Mutex<Option<Wake>>,
    filled: Notify,
}

impl Attendance {
    pub(crate) fn includes(&self, node: Uuid) -> bool {
        self.0.lock().iter().any(|inbox| inbox.node == node)
    }

    pub(crate) fn announce(&self, places: &[Place]) {
        if places.is_empty() {
            return;
        }
        for inbox in &*self.0.lock() {
            match inbox.unread.lock().get_or_insert(Wake::At(Vec::new())) {
                Wake::At(unread) if unread.len() + places.len() <= MOST_UNREAD_PLACES => {
                    unread.extend_from_slice(places);
                }
                unread => *unread = Wake::Look,
            }
            inbox.filled.notify_one();
        }
    }
}

pub(crate) struct RamPresence {
    store: RamStore,
    namespace: Arc<Namespace>,
    inbox: Arc<Inbox>,
}

impl RamPresence {
    pub(crate) fn new(store: RamStore, namespace: Arc<Namespace>, node: Uuid) -> Self {
        let inbox = Arc::new(Inbox { node, unread: Mutex::new(None), filled: Notify::new() });
        namespace.attendance.0.lock().push(inbox.clone());
        Self { store, namespace, inbox }
    }
}

#[async_trait]
impl Presence for RamPresence {
    async fn begin(&self) -> StoreResult<Box<dyn Transaction>> {
        // Writers take turns in order of arrival, so none can be starved.
        Ok(Box::new(RamTransaction::new(self.store.clone(), self.namespace.clone(), Access::Write)))
    }

    fn is_exact(&self) -> bool {
        true
    }

    async fn attends(&self, node: Uuid) -> StoreResult<bool> {
        Ok(self.namespace.attendance.includes(node))
    }

    async fn woken(&self) -> Wake {
        loop {
            if let Some(wake) = self.inbox.unread.lock().take() {
                return wake;
            }
            self.inbox.filled.notified().await;
        }
    }
}

impl Drop for RamPresence {
    fn drop(&mut self) {
        self.namespace.attendance.0.lock().retain(|inbox| !Arc::ptr_eq(inbox, &self.inbox));
    }
}
